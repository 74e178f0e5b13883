#include "cli/stream_reports.h"

#include "cli/reports.h"
#include "common/base/json.h"
#include "tests/support/results.h"

namespace tamp::cli {
namespace {

using testing::FieldsAre;

Json Reply(std::string_view text) { return test::Must(ParseJson(text)); }

constexpr std::string_view kStatus = R"({
  "pauseFlag": false, "consumingSegments": ["a"], "comment": "", "timestamp": "", "errors": [],
  "partitions": [
    {"topic": "t", "partition": 0, "state": "CONSUMING", "nextOffset": 1000, "endOffset": 3000, "lag": 2000, "deadLetters": 2},
    {"topic": "t", "partition": 1, "state": "HALTED", "reasonCode": "OFFSETS_LOST", "reason": "gone\n", "nextOffset": 5,
     "endOffset": null, "lag": null, "lost": {"firstOffset": 5, "lastOffset": 9}},
    {"topic": "t", "partition": 2, "state": "PAUSED", "reasonCode": "OUTAGE", "reason": "no leader"}]})";

TEST(StreamReportsTest, ShowsEachPartitionAndWhyItStandsStill) {
  EXPECT_EQ(FormatStreamStatus(Reply(kStatus)),
            "Consumption  on\n"
            "Unfinished   1 subtask\n"
            "\n"
            "TOPIC  PARTITION  STATE      NEXT   END    LAG  LOST  DEAD LETTERS  REASON\n"
            "t              0  CONSUMING  1000  3000  2,000  -                2  -\n"
            "t              1  HALTED        5     -      -  5-9              0  OFFSETS_LOST: gone\\x0a\n"
            "t              2  PAUSED        -     -      -  -                0  OUTAGE: no leader\n");
}

TEST(StreamReportsTest, TellsAHaltFromAnOutage) {
  EXPECT_THAT(StandstillsOf(Reply(kStatus), {"t-0", "t-2"}),
              testing::ElementsAre(FieldsAre("t-2 is paused (OUTAGE: no leader)", false)));
  EXPECT_THAT(StandstillsOf(Reply(kStatus), {"t-1"}), testing::ElementsAre(FieldsAre(testing::_, true)));
}

TEST(StreamReportsTest, ATaskListSaysWhySubtasksAreHeld) {
  EXPECT_EQ(
      FormatTaskList(Reply(R"([{"name": "a", "subtaskCount": {"waiting": 2}, "subtaskInfos": [{}, {"held": "down"}]},
                                     {"name": "b", "subtaskCount": {"waiting": 1}}])")),
      "TASK  STATE  SCHEDULED  SUBTASKS            HELD BECAUSE\n"
      "a     -      -          2 waiting (1 held)  down\n"
      "b     -      -          1 waiting           -\n");
}

}  // namespace
}  // namespace tamp::cli
