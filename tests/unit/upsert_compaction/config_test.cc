#include "plugins/upsert_compaction/config.h"

#include "plugins/upsert_compaction/plugin.h"
#include "tests/support/tables.h"
#include "tests/unit/upsert_compaction/tables.h"

namespace tamp::test {
namespace {

using namespace upsert_compaction;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Settings = std::vector<std::pair<std::string, std::string>>;

constexpr const char* kNoSnapshots = R"("snapshot": "DISABLE", "deleteRecordColumn": "gone")";

Result<CompactionConfig> Compaction(StringMap block, const DefinitionPtr& table = Orders()) {
  block.emplace("invalidRecordsThresholdCount", "1");
  return ParseCompactionConfig(*table, block);
}

Result<MergeConfig> Merge(const StringMap& block, const DefinitionPtr& table = Orders()) {
  return ParseMergeConfig(*table, block);
}

TEST(UpsertTaskConfig, HasPinotsDefaults) {
  const CompactionConfig compaction = Must(ParseCompactionConfig(*Orders(), {{"invalidRecordsThresholdPercent", "0"}}));
  EXPECT_EQ(compaction.buffer, std::chrono::days(7));
  EXPECT_EQ(compaction.min_invalid_rows, 1);
  EXPECT_EQ(Must(Compaction({})).min_invalid_percent, 0);
  EXPECT_EQ(compaction.max_subtasks, kNoLimit);
  EXPECT_FALSE(compaction.rewrite.drops_deletes || compaction.rewrite.ignores_checksum);

  const MergeConfig merge = Must(Merge({}));
  EXPECT_EQ(merge.buffer, std::chrono::days(2));
  EXPECT_EQ(merge.max_subtasks, 1);
  EXPECT_EQ(merge.rewrite.max_rows_per_segment, 5'000'000);
  EXPECT_EQ(merge.rows_limit, 50'000'000);
  EXPECT_EQ(std::pair(merge.min_segments, merge.max_segments), std::pair(2L, 10L));
  EXPECT_EQ(merge.bytes_limit, kNoLimit);
}

TEST(UpsertTaskConfig, RefusesBadValuesByName) {
  for (const auto& [key, value] : Settings{{"bufferTimePeriod", "1w"},
                                           {"bufferTimePeriod", "-1d"},
                                           {"buffertimeperiod", "1d"},
                                           {"validDocIdsConsensusMode", "MAJORITY"},
                                           {"validDocIdsValidationMode", "LAX"},
                                           {"numSegmentsBatchPerServerRequest", "many"}}) {
    EXPECT_THAT(Compaction({{key, value}}), FailsWith(Code::kInvalid, key));
    EXPECT_THAT(Merge({{key, value}}), FailsWith(Code::kInvalid, key));
  }
  for (const auto& [key, value] : Settings{{"invalidRecordsThresholdPercent", "100.5"},
                                           {"invalidRecordsThresholdPercent", "-1"},
                                           {"invalidRecordsThresholdPercent", "NaN"},
                                           {"invalidRecordsThresholdPercent", "30%"},
                                           {"invalidRecordsThresholdCount", "0"},
                                           {"invalidRecordsThresholdCount", "1.5"},
                                           {"validDocIdsType", "on_disk"},
                                           {"ignoreCrcMismatch", "yes"}}) {
    EXPECT_THAT(Compaction({{key, value}}), FailsWith(Code::kInvalid, key)) << value;
  }
  for (const auto& [key, value] : Settings{{"maxNumRecordsPerSegment", "0"},
                                           {"maxNumRecordsPerTask", "1e6"},
                                           {"maxNumSegmentsPerTask", "ten"},
                                           {"minNumSegmentsPerTask", "two"},
                                           {"outputSegmentMaxSize", "large"},
                                           {"outputSegmentMaxSize", "0M"}}) {
    EXPECT_THAT(Merge({{key, value}}), FailsWith(Code::kInvalid, key)) << value;
  }
  EXPECT_THAT(ParseCompactionConfig(*Orders(), {}), FailsWith(Code::kInvalid, "invalidRecordsThresholdCount"));
}

TEST(UpsertTaskConfig, HasToFitTheTable) {
  const StringMap block{{"invalidRecordsThresholdCount", "1"}};
  for (const auto& plugin : {MakeCompactionPlugin(), MakeMergePlugin()}) {
    EXPECT_THAT(plugin->Validate(*Orders(), block), IsOk());
    EXPECT_THAT(plugin->Validate(*Orders(R"("tableType": "REALTIME")"), block), IsOk());
    EXPECT_THAT(plugin->Validate(*ClicksTable({}), block), FailsWith(Code::kInvalid, "upsertConfig"));
    EXPECT_THAT(plugin->Validate(*Orders("", kNoSnapshots), block), FailsWith(Code::kInvalid, "snapshot DISABLE"));
  }
  EXPECT_THAT(Compaction({{"validDocIdsType", "IN_MEMORY"}}, Orders("", kNoSnapshots)), IsOk());
  EXPECT_THAT(Compaction({{"validDocIdsType", "in_memory_with_delete"}}, Orders("", "")),
              FailsWith(Code::kInvalid, "deleteRecordColumn"));

  const StringMap lone{{"minNumSegmentsPerTask", "1"}};
  EXPECT_THAT(Merge(lone), IsOk());
  EXPECT_THAT(Merge(lone, Orders(R"("task": {"taskTypeConfigsMap": {"UpsertCompactionTask": {}}})")),
              FailsWith(Code::kInvalid, "minNumSegmentsPerTask"));
}

TEST(UpsertTaskConfig, TableMaxNumTasksFailsOpen) {
  EXPECT_EQ(Must(Merge({{"tableMaxNumTasks", "3"}})).max_subtasks, 3);
  EXPECT_EQ(Must(Merge({{"tableMaxNumTasks", "0"}})).max_subtasks, kNoLimit);
  EXPECT_EQ(Must(Merge({{"tableMaxNumTasks", "-1"}})).max_subtasks, kNoLimit);
  const MergeConfig unparsable = Must(Merge({{"tableMaxNumTasks", "few"}}));
  EXPECT_EQ(unparsable.max_subtasks, 1);
  EXPECT_THAT(unparsable.doubts, ElementsAre(HasSubstr("tableMaxNumTasks")));
}

TEST(UpsertTaskConfig, WarnsOnlyOfWhatIsProbablyAMistake) {
  EXPECT_THAT(Must(Merge({{"schedule", "0 * * * *"},
                          {"push.mode", "TAR"},
                          {"validDocIdsConsensusMode", "unsafe"},
                          {"validDocIdsValidationMode", "EXECUTOR_ONLY"},
                          {"retentionExpiryBufferPeriod", "1d"}}))
                  .doubts,
              IsEmpty());
  EXPECT_THAT(Must(Merge({{"validDocIdsType", "in_memory"}})).doubts, ElementsAre(HasSubstr("validDocIdsType")));
  EXPECT_THAT(Must(Merge({{"maxNumSegmentsPerTask", "1"}})).doubts, ElementsAre(HasSubstr("nothing is merged")));
}

}  // namespace
}  // namespace tamp::test
