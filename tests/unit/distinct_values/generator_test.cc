#include "plugins/distinct_values/plugin.h"
#include "plugins/distinct_values/progress.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"

namespace tamp::distinct_values {
namespace {

using test::Must;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class FeedPlanTest : public testing::Test {
 protected:
  FeedPlanTest() { Must(Apply(table, {.operation = Operation::kDefine, .definition = test::ClicksTable({})})); }

  void Load(const std::string& name, int64_t rows = 10) {
    Commit load{.operation = Operation::kLoad, .added = {test::SegmentOf(name, test::March(1), test::March(2), rows)}};
    AssignRowIds(table, load);
    Must(Apply(table, load));
  }

  void Rewrite(const std::vector<std::string>& inputs, const std::string& name) {
    Segment output = test::SegmentOf(name, test::March(1), test::March(2));
    for (const std::string& input : inputs) output.kept_ids |= table.segments.at(input).ids();
    output.rows = output.kept_ids.size();
    Must(Apply(table, {.operation = Operation::kRewrite, .added = {output}, .removed = inputs}));
  }

  std::vector<SubtaskSpec> Subtasks() {
    return Must(MakePlugin()->Generate({table, block, unfinished, {}, test::March(3)})).subtasks;
  }

  // Gives what it viewed.
  std::vector<std::string> RunOne() {
    const SubtaskSpec spec = Subtasks().at(0);
    Must(Apply(table, {.task_type = kTaskType, .plugin_state = spec.plugin_state}));
    return spec.viewed;
  }

  int64_t FirstUnreadId(const std::string& segment) {
    return Must(ReadProgress(Subtasks().at(0).configs.at(ColumnKey("page"))))
        .cursor.NextRowId(table.segments.at(segment));
  }

  TableState table;
  StringMap block{{"broker.list", "fake.invalid:9092"}, {"topic", "values"}, {"columns", "page"}};
  std::vector<UnfinishedSubtask> unfinished;
};

TEST_F(FeedPlanTest, ARewriteIsReadOnlyForRowsThatWereNot) {
  Load("a");
  Load("b");
  EXPECT_THAT(RunOne(), ElementsAre("a", "b"));
  Rewrite({"a", "b"}, "ab");
  EXPECT_THAT(Subtasks(), IsEmpty());
  Load("c");
  Rewrite({"ab", "c"}, "abc");
  EXPECT_EQ(FirstUnreadId("abc"), 20);
  EXPECT_THAT(RunOne(), ElementsAre("abc"));
  EXPECT_THAT(Subtasks(), IsEmpty());
}

TEST_F(FeedPlanTest, ABacklogGoesOldestFirstInBoundedSubtasks) {
  for (const char* name : {"z", "y", "x"}) Load(name, 15'000'000);
  EXPECT_THAT(RunOne(), ElementsAre("z", "y"));
  EXPECT_THAT(RunOne(), ElementsAre("x"));
  EXPECT_THAT(Subtasks(), IsEmpty());
}

TEST_F(FeedPlanTest, RowIdsAreNotTrustedAcrossARedefinition) {
  Load("a");
  RunOne();
  Must(Apply(table, {.operation = Operation::kDefine, .definition = table.definition}));
  Load("b");
  EXPECT_EQ(FirstUnreadId("b"), 0);
  EXPECT_THAT(RunOne(), ElementsAre("b"));
}

TEST_F(FeedPlanTest, EachColumnAndTopicHasItsOwnProgress) {
  Load("a");
  RunOne();
  Load("b");
  block["columns"] = "page,n";
  const std::vector<SubtaskSpec> both = Subtasks();
  ASSERT_THAT(both, SizeIs(2));
  unfinished.push_back({"running", kTaskType, &both.front()});
  EXPECT_THAT(RunOne(), ElementsAre("b"));
  EXPECT_THAT(Subtasks(), IsEmpty());
  block["topic"] = "others";
  EXPECT_THAT(RunOne(), ElementsAre("a", "b"));
}

TEST(FeedProgressTest, KeepsItsFormat) {
  const ColumnProgress progress =
      Must(ReadProgress(R"({"formatVersion":1,"destination":"b:1/t","begunIn":3,"version":7,"nextRowIds":[[-1,20]]})"));
  EXPECT_THAT(progress, testing::FieldsAre("b:1/t", 3, Cursor{7, {{-1, 20}}}));
  EXPECT_EQ(ReadProgress(R"({"formatVersion":2})").status().code(), Code::kNewerFormat);
}

}  // namespace
}  // namespace tamp::distinct_values
