#include "cli/export.h"

#include <fstream>

#include "common/base/json.h"
#include "common/columnar/segment_writer.h"
#include "common/model/row_ids.h"
#include "tests/support/files.h"
#include "tests/unit/columnar/tables.h"

namespace tamp::test {
namespace {

using cli::ExportSnapshot;

class ExportTest : public testing::Test {
 protected:
  // Written with a hidden column, as a merge may write it.
  void AddSegment(const std::string& name, const std::string& csv) {
    const Lines hidden{"__tamp_time"};
    const auto reader = Must(OpenInputFile({.file = FileOf(csv), .name = "in.csv", .hidden_columns = hidden}, table_));
    const auto writer = Must(SegmentWriter::Open(Must(store_->Create("t/" + name)), table_->schema, {hidden}));
    Must(writer->Write(Must(reader->Next())));
    const FileDigest digest = Must(writer->Finish());
    snapshot_["segments"].push_back({{"name", name},
                                     {"file", name},
                                     {"rows", writer->rows()},
                                     {"bytes", digest.bytes},
                                     {"checksum", std::to_string(digest.checksum)}});
  }

  auto FilesInOutputFolder() const { return std::distance(std::filesystem::directory_iterator(out_.path()), {}); }

  TempDir deep_store_;
  TempDir out_;
  std::string output_ = out_.path() / "rows.CSV";
  std::shared_ptr<DeepStore> store_ = Must(OpenDeepStore(deep_store_.path().string()));
  DefinitionPtr table_ = MakeTable({"s:STRING", "n:INT"});
  Json snapshot_{{"version", 4},
                 {"deepStore", deep_store_.path().string()},
                 {"root", "t"},
                 {"schema", Must(ParseJson(table_->schema.document))},
                 {"tableConfig", Must(ParseJson(table_->config.document))},
                 {"segments", Json::array()}};
};

TEST_F(ExportTest, WritesEverySegmentAndReplacesAnOlderExport) {
  EXPECT_EQ(Must(ExportSnapshot(snapshot_, {output_})).rows, 0);
  EXPECT_EQ(Contents(output_), "s,n\n");
  AddSegment("one", "s,n\na,1\nb,\n");
  AddSegment("two", "n\n3\n");
  EXPECT_EQ(Must(ExportSnapshot(snapshot_, {output_})).rows, 3);
  EXPECT_EQ(Contents(output_), "s,n\na,1\nb,\n,3\n");
  EXPECT_EQ(FilesInOutputFolder(), 1);
}

TEST_F(ExportTest, LeavesOutHiddenRowsAndChecksTheirNumber) {
  AddSegment("one", "n\n1\n2\n3\n4\n");
  Json& segment = snapshot_["segments"][0];
  segment["liveRows"] = 2;
  EXPECT_THAT(ExportSnapshot(snapshot_, {output_}), FailsWith(Code::kInvalid, "said to have 2 live"));
  segment["hiddenRows"] = RowIds::Range(3, 2).ToText();
  EXPECT_THAT(ExportSnapshot(snapshot_, {output_}), FailsWith(Code::kCorrupt, "the 2 live rows"));
  segment["hiddenRows"] = RowIds::Range(1, 2).ToText();
  EXPECT_EQ(Must(ExportSnapshot(snapshot_, {output_})).rows, 2);
  EXPECT_EQ(Contents(output_), "s,n\n,1\n,4\n");
}

TEST_F(ExportTest, AFailureLeavesTheOlderFileAsItWas) {
  std::ofstream(output_) << "older";
  AddSegment("one", "n\n1\n");
  AddSegment("two", "n\n2\n");
  const auto stop = [](int64_t done, int64_t /*total*/) { return done > 0 ? Cancelled("stop") : Status(); };
  EXPECT_THAT(ExportSnapshot(snapshot_, {.output = output_, .on_progress = stop}), FailsWith(Code::kCancelled, "stop"));
  snapshot_["segments"][1]["checksum"] = "1";
  EXPECT_THAT(ExportSnapshot(snapshot_, {output_}), FailsWith(Code::kCorrupt, "t/two"));
  Must(store_->Delete("t/two"));
  EXPECT_THAT(ExportSnapshot(snapshot_, {output_}), FailsWith(Code::kNotFound, "reads the deep store itself"));
  EXPECT_EQ(Contents(output_), "older");
  EXPECT_EQ(FilesInOutputFolder(), 1);
}

TEST_F(ExportTest, RefusesWhatItCannotDoSafely) {
  AddSegment("one.parquet", "n\n1\n");
  EXPECT_THAT(ExportSnapshot(snapshot_, {store_->Uri("t/one.parquet")}),
              FailsWith(Code::kInvalid, "table's own folder"));
  EXPECT_THAT(ExportSnapshot(snapshot_, {output_ + ".xlsx"}), FailsWith(Code::kInvalid, ".jsonl"));
  snapshot_.erase("root");
  EXPECT_THAT(ExportSnapshot(snapshot_, {output_}), FailsWith(Code::kInvalid, "'root'"));
}

}  // namespace
}  // namespace tamp::test
