#include "common/plugin/retention_filter.h"

#include "common/model/retention.h"
#include "tests/unit/planning/fixture.h"

namespace tamp::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(ExpiryTest, EqualityKeepsTheSegment) {
  const RetentionPolicy week{std::chrono::days(7)};
  const Segment segment = SegmentOf("s", March(1), March(2));
  EXPECT_FALSE(IsPastRetention(segment, week, March(9)));
  EXPECT_TRUE(IsPastRetention(segment, week, March(9) + Millis(1)));
}

TEST(ExpiryTest, OfflineRefreshTableKeepsEverything) {
  const std::string patch =
      R"({"segmentsConfig": {"segmentPushType": "REFRESH", "retentionTimeUnit": "DAYS", "retentionTimeValue": "1"}})";
  EXPECT_FALSE(RetentionPolicyOf(ClicksConfig({}, patch), {}));
}

class RetentionFilterTest : public MergePlanTest {
 protected:
  RetentionFilterTest() {
    patch = RetentionOf("8");
    Add("a", March(2, 20), March(3) - Millis(1));
    Add("b", March(3), March(3));
  }
};

TEST_F(RetentionFilterTest, BufferShortensTheRetention) {
  task[kRetentionBufferKey] = "12h";
  EXPECT_EQ(Generate(), Subtasks{"b"});
  EXPECT_EQ(Watermark(), March(3));
  EXPECT_EQ(Reason("a"), "NEAR_RETENTION");
  EXPECT_THAT(plan.warnings, IsEmpty());
}

TEST_F(RetentionFilterTest, BufferAsLongAsTheRetentionFiltersNothing) {
  task[kRetentionBufferKey] = "8d";
  Add("expired", March(1), March(1));
  task["day.maxNumParallelBuckets"] = "2";
  EXPECT_EQ(Generate(), (Subtasks{"expired", "a"}));
  EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr(kRetentionBufferKey)));
  table.segments.erase("expired");
  task.erase("day.maxNumParallelBuckets");
  EXPECT_EQ(Generate(), Subtasks{"a"});
  EXPECT_EQ(Watermark(), March(2));
}

TEST_F(RetentionFilterTest, FilteredSegmentIsMergedOnceTheBufferIsCorrected) {
  task[kRetentionBufferKey] = "12h";
  Generate();
  Complete();
  EXPECT_EQ(Generate(), Subtasks{});
  task[kRetentionBufferKey] = "1h";
  EXPECT_EQ(Generate(), Subtasks{"a"});
}

TEST_F(RetentionFilterTest, BadBufferCountsAsZero) {
  Add("expired", March(1), March(1));
  for (const char* buffer : {"half a day", "-5d"}) {
    task[kRetentionBufferKey] = buffer;
    EXPECT_EQ(Generate(), Subtasks{"a"});
    EXPECT_EQ(Reason("expired"), "NEAR_RETENTION");
    EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr(buffer)));
  }
}

TEST_F(RetentionFilterTest, UnusableRetentionKeepsEverySegmentWithOneWarning) {
  task[kRetentionBufferKey] = "12h";
  for (const std::string& retention : {std::string("{}"), RetentionOf("eight"), RetentionOf("0"), RetentionOf("-3")}) {
    patch = retention;
    EXPECT_EQ(Generate(), Subtasks{"a"}) << retention;
    EXPECT_EQ(plan.warnings.size(), 1) << retention;
  }
}

TEST_F(RetentionFilterTest, InvalidEndTimeUsesCreationTimeOnlyIfTheClusterSaysSo) {
  table.segments.clear();
  Add("old", FromEpochMs(5), FromEpochMs(6)).created = March(1);
  Add("new", FromEpochMs(7), FromEpochMs(8)).created = March(9);
  for (const char* setting : {"false", "yes", ""}) {
    cluster[std::string(kCreationTimeFallbackKey)] = setting;
    EXPECT_EQ(Generate(), Subtasks{"old,new"});
    EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr("2 segment(s)")));
  }
  cluster[std::string(kCreationTimeFallbackKey)] = "TRUE";
  EXPECT_EQ(Generate(), Subtasks{"new"});
  EXPECT_EQ(Reason("old"), "NEAR_RETENTION");

  table.segments.at("old").created = FromEpochMs(0);
  EXPECT_EQ(Generate(), Subtasks{"old,new"});
}

}  // namespace
}  // namespace tamp::test
