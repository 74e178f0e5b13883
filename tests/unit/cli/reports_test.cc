#include "cli/reports.h"

#include "cli/output.h"
#include "cli/progress_bar.h"
#include "common/base/json.h"
#include "tests/support/results.h"

namespace tamp::cli {
namespace {

using testing::HasSubstr;

Json Parse(std::string_view text) { return test::Must(ParseJson(text)); }

TEST(OutputTest, AlignsCellsAndKeepsThemText) {
  EXPECT_EQ(FormatTable({{"NAME"}, {"ROWS", true}, {"NOTE"}}, {{"déjà", "5", ""}, {"a\nb", "12,000", "\x1b[2J"}}),
            "NAME      ROWS  NOTE\n"
            "déjà         5  -\n"
            "a\\x0ab  12,000  \\x1b[2J\n");
  EXPECT_EQ(WithCommas(-123456), "-123,456");
  EXPECT_EQ(Counted(1, "row"), "1 row");
  EXPECT_EQ(Counted(1000, "row"), "1,000 rows");
}

TEST(ProgressLineTest, NeverReachesTheLastColumn) {
  EXPECT_EQ(ProgressLine("Load\n", 1, 2, 40), "[#####.....]  50% Load\\x0a");
  EXPECT_EQ(ProgressLine("Load", 9, 2, 40), "[##########] 100% Load");
  EXPECT_EQ(ProgressLine("Load", 9, 0, 40), "Load 9");
  for (size_t columns = 1; columns < 40; ++columns) {
    EXPECT_LT(ProgressLine(std::string(50, 'x'), 1, 2, columns).size(), columns);
  }
}

TEST(ReportsTest, SumsATablesSegments) {
  const Json snapshot = Parse(R"({"segments": [
      {"liveRows": 1000, "bytes": 1024, "startTimeMs": 86400000, "endTimeMs": 86400500},
      {"liveRows": 1, "bytes": 0, "startTimeMs": null, "endTimeMs": null},
      {"liveRows": 200, "bytes": 1024, "startTimeMs": 0, "endTimeMs": 1}]})");
  EXPECT_EQ(FormatTableList(Json::array({SummarizeTable("t_OFFLINE", snapshot), SummarizeTable("u_OFFLINE", Json())})),
            "TABLE      SEGMENTS   ROWS     SIZE  FROM                  TO\n"
            "t_OFFLINE         3  1,201  2.0 KiB  1970-01-01T00:00:00Z  1970-01-02T00:00:00.500Z\n"
            "u_OFFLINE         0      0      0 B  -                     -\n");
}

TEST(ReportsTest, GroupsAPlansSkipsByReason) {
  const Json plan = Parse(R"({
      "subtasks": [{"taskType": "M", "segments": ["a", "b", "c", "d", "e"], "rows": 1500}],
      "skipped": [{"taskType": "M", "segment": "x", "reason": "WITHIN_BUFFER", "detail": "until noon"},
                  {"taskType": "M", "segment": "y", "reason": "CLAIMED", "detail": ""},
                  {"taskType": "M", "segment": "z", "reason": "WITHIN_BUFFER"}],
      "warnings": ["bad buffer"]})");
  EXPECT_EQ(FormatPlan(plan, false),
            "Subtask 1: M on 5 segments, 1,500 rows\n  a\n  b\n  c\n  and 2 more (--all lists them)\n"
            "\nM skips 1 segment as CLAIMED\n  y\n"
            "\nM skips 2 segments as WITHIN_BUFFER\n  x: until noon\n  z\n"
            "\nWarning: bad buffer\n");
  EXPECT_THAT(FormatPlan(plan, true), HasSubstr("  d\n  e\n"));
  EXPECT_EQ(FormatPlan(Json::object(), false), "Nothing would be scheduled.\n");
}

TEST(ReportsTest, APlanMayOnlyRemoveSpentSegments) {
  EXPECT_EQ(FormatPlan(Parse(R"({"spent": [{"taskType": "U", "segment": "a"}]})"), false),
            "No subtask would be scheduled.\n\nU removes 1 segment whose rows are all superseded\n  a\n");
}

TEST(ReportsTest, AFailedTaskGivesEachCauseOnce) {
  Json task = Parse(R"({"name": "T", "taskState": "FAILED", "subtaskCount": {"total": 3, "completed": 1, "error": 2},
      "subtaskInfos": [{"state": "COMPLETED", "info": "Succeeded"}, {"state": "TASK_ERROR", "info": "disk full"},
                       {"state": "TASK_ERROR", "info": "disk full"}]})");
  EXPECT_TRUE(HasEnded(task));
  EXPECT_EQ(FailureOf(task), "T ended FAILED: disk full");
  EXPECT_EQ(FormatSubtaskCounts(task), "1 completed, 2 failed");
  task["taskState"] = "COMPLETED";
  EXPECT_EQ(FailureOf(task), "");
}

TEST(ReportsTest, RunningSubtasksCountInPart) {
  const Json task = Parse(R"({"taskState": "IN_PROGRESS", "subtaskCount": {"total": 4, "running": 2, "waiting": 1},
      "subtaskInfos": [{"taskId": "T_1", "state": "RUNNING"}, {"taskId": "T_2", "state": "RUNNING"}]})");
  const Json progress = Parse(R"({"T_1": [{"done": 0, "total": 4}, {"done": 1, "total": 4}], "T_2": "no minion"})");
  EXPECT_FALSE(HasEnded(task));
  EXPECT_DOUBLE_EQ(SubtasksDone(task, progress), 1.25);
}

}  // namespace
}  // namespace tamp::cli
