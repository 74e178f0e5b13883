#include "plugins/file_ingest/plugin.h"

#include "common/columnar/segment_reader.h"
#include "tests/support/files.h"
#include "tests/unit/columnar/tables.h"

namespace tamp::test {
namespace {

using testing::ElementsAre;

constexpr std::string_view kSevenPartitions = R"({"tableIndexConfig": {"segmentPartitionConfig": {
    "columnPartitionMap": {"n": {"functionName": "Modulo", "numPartitions": 7}}}}})";

class FileIngestTest : public testing::Test {
 protected:
  Result<Proposal> Ingest(const DefinitionPtr& table, std::string_view bytes) {
    table_ = table;
    Must(store_->Delete("root/uploads/u"));
    Must(store_->Write("root/uploads/u", bytes));
    const WorkOrder order{.attempt_id = "a1",
                          .table_root = "root",
                          .definition = table,
                          .configs = {{kUploadFileKey, "uploads/u"}, {kUploadNameKey, "day.csv"}}};
    return file_ingest::MakePlugin()->Execute(order, context_);
  }

  Lines Rows(const Segment& segment) { return Must(RowsOf(*Must(OpenSegment(*store_, "root", segment, table_)))); }

  int64_t FilesWritten() const {
    const std::filesystem::directory_iterator entries(folder_.path() / "root");
    return std::count_if(begin(entries), end(entries), [](const auto& entry) { return entry.is_regular_file(); });
  }

  TempDir folder_;
  TempDir scratch_;
  std::shared_ptr<DeepStore> store_ = Must(OpenDeepStore(folder_.path().string()));
  std::atomic<bool> cancelled_ = false;
  ExecutionContext context_{.store = *store_, .scratch_dir = scratch_.path(), .cancelled = cancelled_};
  DefinitionPtr table_;
};

std::string Counting(int rows) {
  std::string csv = "n\n";
  for (int n = 0; n < rows; ++n) csv += std::to_string(n) + "\n";
  return csv;
}

TEST_F(FileIngestTest, AFileBecomesOneSegmentInItsOwnOrder) {
  const DefinitionPtr table =
      MakeTable({"n:INT", "ts:INT:EPOCH|DAYS"}, R"({"ingestionConfig": {"continueOnError": true}})");
  const Proposal proposal = Must(Ingest(table, "ts,n\n20001,1\n19000,x\n20000,3\n"));
  ASSERT_EQ(proposal.added.size(), 1);
  const Segment& segment = proposal.added[0];
  EXPECT_EQ(segment.file, "t_1728000000000_1728086400000_a1_0.parquet");
  EXPECT_EQ(segment.time, (TimeRange{FromEpochMs(1'728'000'000'000), FromEpochMs(1'728'086'400'000)}));
  EXPECT_EQ(segment.partition, std::nullopt);
  EXPECT_EQ(segment.rows, 2);
  EXPECT_THAT(Rows(segment), ElementsAre("1,20001", "3,20000"));
  EXPECT_EQ(proposal.rows.read, 3);
  EXPECT_EQ(proposal.rows.dropped, 1);
  EXPECT_THAT(proposal.warnings, ElementsAre(testing::StartsWith("day.csv: continueOnError left out 1")));
}

TEST_F(FileIngestTest, AFileWithoutRowsGivesNoSegment) {
  EXPECT_TRUE(Must(Ingest(MakeTable({"n:INT"}), "n\n")).added.empty());
  EXPECT_EQ(FilesWritten(), 0);
}

TEST_F(FileIngestTest, PartitionsKeepTheirOrderWhenMemoryIsShort) {
  constexpr int kRows = 70'000;
  context_.memory_bytes = 256 << 10;
  const Proposal proposal = Must(Ingest(MakeTable({"n:INT"}, kSevenPartitions), Counting(kRows)));
  EXPECT_FALSE(is_empty(scratch_.path()));
  ASSERT_EQ(proposal.added.size(), 7);
  for (int partition = 0; partition < 7; ++partition) {
    Lines expected;
    for (int n = partition; n < kRows; n += 7) expected.push_back(std::to_string(n));
    EXPECT_EQ(proposal.added[partition].partition, partition);
    EXPECT_EQ(proposal.added[partition].partition_scheme, table_->config.PartitionScheme());
    EXPECT_EQ(Rows(proposal.added[partition]), expected);
  }
}

TEST_F(FileIngestTest, ABadLastRowLeavesNothing) {
  context_.memory_bytes = 1;
  EXPECT_THAT(Ingest(MakeTable({"n:INT"}), Counting(40'000) + "x\n"),
              FailsWith(Code::kInvalid, "day.csv: line 40002, column 'n'"));
  EXPECT_EQ(FilesWritten(), 0);
}

TEST_F(FileIngestTest, CancellingRemovesFinishedSegments) {
  context_.report = [&](std::string_view /*stage*/, int64_t /*done*/, int64_t /*total*/) {
    cancelled_ = FilesWritten() == 2;
  };
  EXPECT_THAT(Ingest(MakeTable({"n:INT"}, kSevenPartitions), Counting(20)), FailsWith(Code::kCancelled, "cancelled"));
  EXPECT_EQ(FilesWritten(), 0);
}

TEST_F(FileIngestTest, PinotsPartitionedSampleLandsWhereItsNamesSay) {
  const auto folder = PublicDataDir() / "pinot/userFactEvents";
  if (!exists(folder)) GTEST_SKIP() << folder << " is absent";
  const DefinitionPtr table =
      ReadTable(folder / "userFactEvents_schema.json", folder / "userFactEvents_offline_table_config.json");
  for (const int partition : {0, 1}) {
    const std::string csv = Contents(folder / fmt::format("p{}.csv", partition));
    const Proposal proposal = Must(Ingest(table, csv));
    ASSERT_EQ(proposal.added.size(), 1);
    EXPECT_EQ(proposal.added[0].partition, partition);
    EXPECT_EQ(Rows(proposal.added[0]).size(), Split(Trim(csv), '\n').size() - 1);
    Must(store_->Delete("root/" + proposal.added[0].file));
  }
}

}  // namespace
}  // namespace tamp::test
