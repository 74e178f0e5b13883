#include <filesystem>

#include "common/base/json.h"
#include "common/delta/layout.h"
#include "common/delta/log.h"
#include "common/delta/vector_file.h"
#include "tests/support/files.h"
#include "tests/support/tables.h"
#include "tests/unit/columnar/tables.h"

namespace tamp::test {
namespace {

RowIds Ids(const std::vector<int64_t>& ids) { return RowIds::Of(ids); }

struct SparkVector {
  std::string table;
  int64_t version = 0;
  std::string uuid;
  std::vector<int64_t> positions;
};

Json AddedVector(const std::string& entry) {
  const Json::json_pointer vector("/add/deletionVector");
  for (const std::string& line : Split(entry, '\n')) {
    if (const Result<Json> action = ParseJson(line); action.ok() && action->contains(vector)) return action->at(vector);
  }
  return {};
}

TEST(FormatTest, VectorsHaveTheBytesAndTheNamesThatSparkGivesThem) {
  const std::filesystem::path folder = PublicDataDir() / "delta";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "the public test files are absent: set TAMP_TEST_DATA";
  const std::vector<SparkVector> vectors{
      {"table-with-dv-small", 1, "61d16c75-6994-46b7-a15b-8b538852e50e", {0, 9}},
      {"log-replay-dv-key-cases", 1, "37d10da3-70a1-4730-bc58-3b44f9617505", {0}},
      {"log-replay-dv-key-cases", 2, "3d8a467a-2fbd-4d35-8e3a-775894a30576", {0, 7}},
      {"log-replay-dv-key-cases", 3, "d12e7d16-e46d-48c9-8a71-b222c26dfc3b", {0, 7, 14}},
  };
  for (const auto& [table, version, uuid, positions] : vectors) {
    SCOPED_TRACE(uuid);
    std::string file;
    const DeletionVector ours = delta::AppendVector(Ids(positions), version, file);
    EXPECT_EQ(file, Contents(folder / table / ("deletion_vector_" + uuid + ".bin")));
    const Json theirs = AddedVector(Contents(folder / table / delta::EntryFile(version)));
    EXPECT_EQ(theirs.at("pathOrInlineDv"), delta::UuidAsZ85(uuid));
    EXPECT_EQ(ours, (DeletionVector{version, theirs.at("offset"), theirs.at("sizeInBytes"), theirs.at("cardinality")}));
  }
}

TEST(FormatTest, AVectorsBytesDependOnItsPositionsAlone) {
  RowIds one_by_one;
  for (int64_t position = 10; position < 70'010; ++position) one_by_one.Add(position);
  std::string first;
  std::string second;
  delta::AppendVector(one_by_one, 1, first);
  const DeletionVector vector = delta::AppendVector(RowIds::Range(10, 70'000), 1, second);
  EXPECT_TRUE(first == second);
  EXPECT_EQ(vector.bytes, 4 + 8 + 4 + 8 + 2 * (8 + 8192));  // Two bitsets, and no run container.
}

// A later release has to find the files, and the places in them, that this one's log names.
TEST(FormatTest, NamesAreAStoredFormat) {
  EXPECT_EQ(delta::EntryFile(12), "_delta_log/00000000000000000012.json");
  EXPECT_EQ(delta::CheckpointFile(12), "_delta_log/00000000000000000012.checkpoint.parquet");
  EXPECT_EQ(delta::TableId("clicks-1"), "7d2a83ab-85e5-83b0-8700-000000000000");
  const std::string file = delta::VectorFile("clicks-1", 0x1234);
  EXPECT_EQ(file, "deletion_vector_7d2a83ab-85e5-83b0-8701-000000001234.bin");
  EXPECT_EQ(delta::VersionOfVectorFile("clicks-1", file), 0x1234);
  EXPECT_EQ(delta::VersionOfVectorFile("clicks-2", file), std::nullopt);
  EXPECT_EQ(delta::VersionOfVectorFile("clicks-1", "a.bin"), std::nullopt);
}

TEST(FormatTest, PlacesOfVectorsAreAStoredFormat) {
  Publication publication{{.root = "clicks-1"}};
  const auto load = [&](const std::string& name, const KeyChange& change) {
    Commit commit{.id = name,
                  .operation = Operation::kLoad,
                  .time = March(2),
                  .added = {SegmentOf(name, March(1), March(1), 4)},
                  .changes_rows = true,
                  .keys = {{0, change}}};
    commit.added[0].bytes = 100;
    AssignRowIds(publication.table, commit);
    return Must(delta::Advance(publication, commit));
  };
  const auto table = Must(DefineTable(ClicksSchema({"page"}), ClicksConfig({}, R"({"upsertConfig": {}})")));
  Must(delta::Advance(publication, {.operation = Operation::kDefine, .definition = table}));
  load("a", {.created = 4});
  const delta::Entry entry = load("b", {.created = 1, .superseded = Ids({0, 3, 5})});

  EXPECT_EQ(publication.delta.vectors.at("a.parquet"), (DeletionVector{2, 1, 36, 2}));
  EXPECT_EQ(publication.delta.vectors.at("b.parquet"), (DeletionVector{2, 45, 34, 1}));
  EXPECT_EQ(entry.vectors.size(), 87);
  EXPECT_EQ(AddedVector(entry.actions), Must(ParseJson(R"({"storageType": "u", "pathOrInlineDv": "Ejx(IH2)@>HxdwP00002",
                                                           "offset": 1, "sizeInBytes": 36, "cardinality": 2})")));
}

}  // namespace
}  // namespace tamp::test
