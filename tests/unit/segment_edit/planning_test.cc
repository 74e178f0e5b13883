#include "plugins/segment_edit/plugins.h"
#include "plugins/segment_edit/round.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"

namespace tamp::test {
namespace {

using std::chrono::days;
using testing::ElementsAre;

class RoundTest : public testing::Test {
 protected:
  void Add(const std::string& name, const char* task_type = nullptr, const std::string& note = "", days age = {}) {
    Segment& segment = table.segments[name] = SegmentOf(name, March(1), March(2));
    if (task_type != nullptr) segment.marks[task_type] = {note, now - age};
  }

  std::vector<std::string> Planned(const TaskPlugin& plugin, const StringMap& block) {
    plan = Must(plugin.Generate({table, block, {}, {}, now}));
    std::vector<std::string> subtasks;
    subtasks.reserve(plan.subtasks.size());
    for (const SubtaskSpec& spec : plan.subtasks) subtasks.push_back(Join(spec.segments, ","));
    return subtasks;
  }

  Instant now = March(30);
  TableState table{.definition = ClicksTable({})};
  Plan plan;
};

TEST_F(RoundTest, APurgeTakesTheNeverPurgedAndThenTheLongestAgoAndRemovesAnEmptySegment) {
  const std::string filter = "page = 'cart'";
  const std::string note = segment_edit::NoteFor(filter);
  Add("w", "PurgeTask", note, days(14));
  Add("v", "PurgeTask", note, days(20));
  Add("x", "PurgeTask", note, days(13));
  Add("u");
  Add("z");
  table.segments["z"].rows = 0;
  const auto purge = segment_edit::MakePurgePlugin();

  EXPECT_THAT(Planned(*purge, {{"purgeFilter", filter}}), ElementsAre("u", "v", "w"));
  EXPECT_THAT(plan.spent, ElementsAre("z"));
  EXPECT_THAT(Planned(*purge, {{"purgeFilter", filter}, {"tableMaxNumTasks", "2"}}), ElementsAre("u", "v"));
  EXPECT_THAT(Planned(*purge, {{"purgeFilter", "page = 'home'"}}), ElementsAre("u", "v", "w", "x"));
}

TEST_F(RoundTest, ARefreshTakesTwentySegmentsUnlessToldOtherwise) {
  for (int number = 0; number < 25; ++number) Add(std::to_string(number));
  const auto refresh = segment_edit::MakeRefreshPlugin();
  EXPECT_EQ(Planned(*refresh, {}).size(), 20);
  EXPECT_EQ(plan.skipped.size(), 5);
  EXPECT_EQ(Planned(*refresh, {{"tableMaxNumTasks", "0"}}).size(), 25);
}

}  // namespace
}  // namespace tamp::test
