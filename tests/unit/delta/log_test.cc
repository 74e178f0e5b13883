#include "common/delta/log.h"

#include <arrow/record_batch.h>

#include <cstring>

#include "common/base/json.h"
#include "common/catalog/checkpoint_file.h"
#include "common/columnar/parquet_reader.h"
#include "common/columnar/value_text.h"
#include "common/delta/checkpoint.h"
#include "common/delta/layout.h"
#include "common/delta/vector_file.h"
#include "tests/support/files.h"
#include "tests/support/results.h"
#include "tests/unit/delta/history.h"

namespace tamp::test {
namespace {

constexpr const char* kRoot = "clicks-1";
constexpr int kCommits = 60;

// Replays actions as the protocol says, and holds them to its rules.
class ModelReader {
 public:
  void Replay(const delta::Entry& entry) {
    if (!entry.vectors.empty())
      vector_files_[delta::UuidAsZ85(delta::VectorFileId(kRoot, entry.version))] = entry.vectors;
    std::map<std::string, std::vector<Json>> actions;
    for (const std::string& line : Split(Trim(entry.actions), '\n')) {
      const Json action = Must(ParseJson(line));
      actions[action.begin().key()].push_back(action.front());
    }
    std::map<std::string, Json> removed;
    for (const Json& remove : actions["remove"]) {
      const auto listed = files_.extract(remove.at("path"));
      ASSERT_TRUE(listed) << remove;
      EXPECT_EQ(VectorOf(listed.mapped()), VectorOf(remove));
      removed[listed.key()] = VectorOf(remove);
    }
    std::set<std::string> added;
    for (const Json& add : actions["add"]) {
      const std::string path = add.at("path");
      EXPECT_TRUE(added.insert(path).second) << add;
      EXPECT_TRUE(!removed.contains(path) || removed[path] != VectorOf(add)) << add;
      EXPECT_TRUE(!files_.contains(path) || VectorOf(files_[path]) == VectorOf(add)) << add;
      files_[path] = add;
    }
  }

  VisibleRows Visible() const {
    VisibleRows visible;
    for (const auto& [path, add] : files_) {
      const int64_t rows = Must(ParseJson(add.at("stats").get<std::string>())).at("numRecords");
      for (int64_t position = 0; position < rows; ++position) visible[path].insert(position);
      for (const uint16_t position : Hidden(VectorOf(add))) visible[path].erase(position);
    }
    return visible;
  }

  // Each listed file, with what a checkpoint has to say of it.
  std::map<std::string, Json> Listing() const {
    std::map<std::string, Json> listing;
    for (const auto& [path, add] : files_) listing[path] = Essentials(add);
    return listing;
  }

  static Json Essentials(const Json& add) { return {add.at("size"), add.at("stats"), VectorOf(add)}; }

 private:
  static Json VectorOf(const Json& action) { return action.value("deletionVector", Json()); }

  // A small vector ends in its positions.
  std::vector<uint16_t> Hidden(const Json& vector) const {
    if (vector.is_null()) return {};
    std::vector<uint16_t> positions(vector.at("cardinality").get<size_t>());
    const size_t bytes = positions.size() * sizeof(uint16_t);
    const size_t end = vector.at("offset").get<size_t>() + 4 + vector.at("sizeInBytes").get<size_t>();
    std::memcpy(positions.data(), &vector_files_.at(vector.at("pathOrInlineDv")).at(end - bytes), bytes);
    return positions;
  }

  std::map<std::string, Json> files_;
  std::map<std::string, std::string> vector_files_;
};

class LogTest : public testing::TestWithParam<unsigned> {
 protected:
  std::map<std::string, Json> ListingOfCheckpoint() {
    Must(delta::WriteCheckpoint(*store, publication));
    const auto file = Must(store->Open(fmt::format("{}/{}", kRoot, delta::CheckpointFile(publication.table.version))));
    const auto reader = Must(OpenParquet(file, [](const std::string& column) { return column == "add"; }));
    std::map<std::string, Json> listing;
    while (const BatchPtr batch = Must(reader->Next())) {
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        std::string text;
        AppendJson(*batch->column(0), row, text);
        if (const Json add = Must(ParseJson(text)); !add.is_null())
          listing[add.at("path")] = ModelReader::Essentials(add);
      }
    }
    return listing;
  }

  TempDir folder;
  std::shared_ptr<DeepStore> store = Must(OpenDeepStore(folder.path().string()));
  History history{GetParam()};
  Publication publication{{.root = kRoot}};
};

TEST_P(LogTest, ReadersSeeTheLiveRowsOfEveryVersion) {
  ModelReader reader;
  for (int version = 0; version < kCommits && !HasFailure(); ++version) {
    SCOPED_TRACE(version);
    reader.Replay(Must(delta::Advance(publication, history.Next(publication.table))));
    EXPECT_EQ(reader.Visible(), history.Visible());
    if (version % 15 == 14) {
      EXPECT_EQ(ListingOfCheckpoint(), reader.Listing());
    }
  }
}

TEST_P(LogTest, ALogThatBeginsLateStatesTheWholeTable) {
  for (int version = 0; version < kCommits / 2; ++version)
    Must(Apply(publication.table, history.Next(publication.table)));
  ModelReader reader;
  reader.Replay(delta::Begin(publication));
  for (int version = 0; version < 10 && !HasFailure(); ++version) {
    EXPECT_EQ(reader.Visible(), history.Visible());
    reader.Replay(Must(delta::Advance(publication, history.Next(publication.table))));
  }
}

TEST_P(LogTest, ALeaderThatStartsFromACheckpointWritesTheSameBytes) {
  Publication resumed = publication;
  for (int version = 0; version < kCommits && !HasFailure(); ++version) {
    SCOPED_TRACE(version);
    const Commit commit = history.Next(publication.table);
    const delta::Entry first = Must(delta::Advance(publication, commit));
    const delta::Entry second = Must(delta::Advance(resumed, Must(Decode<Commit>(Encode(commit)))));
    EXPECT_EQ(second.actions, first.actions);
    EXPECT_EQ(second.vectors, first.vectors);
    EXPECT_EQ(resumed.delta, publication.delta);
    if ((version + GetParam()) % 15 != 0) continue;
    const CheckpointRecord written = Must(WriteCheckpointFile(*store, publication, "id"));
    resumed = Must(ReadCheckpointFile(*store, written.state.file)).publication;
  }
}

INSTANTIATE_TEST_SUITE_P(Seed, LogTest, testing::Range(0U, 12U));

}  // namespace
}  // namespace tamp::test
