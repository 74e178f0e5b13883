#include "controller/undelete_plan.h"
#include "tests/unit/undelete/fixture.h"

namespace tamp::test {
namespace {

using controller::CheckWorthwhile;
using controller::ParseSince;
using controller::UndeletePlan;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(ParseSinceTest, TakesTimesEpochMillisecondsAndPeriods) {
  const std::map<std::string, Instant> times{{"2026-03-09T08:30:00.250Z", March(9, 8, 30) + Millis(250)},
                                             {"2026-03-09T08:30:00Z", March(9, 8, 30)},
                                             {"2026-03-09T10:30:00+02:00", March(9, 8, 30)},
                                             {"2026-03-09 08:30", March(9, 8, 30)},
                                             {"2026-03-09T08:30Z", March(9, 8, 30)},
                                             {"2026-03-09", March(9)},
                                             {"1772323200000", March(1)},
                                             {"0", Instant()},
                                             {"1d2h", March(8, 22)}};
  for (const auto& [text, time] : times) EXPECT_EQ(Must(ParseSince(text, March(10))), time) << text;
  for (const char* text : {"", "yesterday", "1772323200", "20260309", "-2h", "2026-13-01"}) {
    EXPECT_THAT(ParseSince(text, March(10)), FailsWith(Code::kInvalid, "is not a time")) << text;
  }
  EXPECT_THAT(ParseSince("2026-03-11", March(10)), FailsWith(Code::kInvalid, "in the future"));
}

class UndeletePlanTest : public RemovalTest {
 protected:
  UndeletePlan Plan(Instant since = March(10), const controller::UndeleteLimits& limits = {}) const {
    return controller::PlanUndelete({table, since, files, being_loaded, {}, now}, limits);
  }

  StringMap Reasons() const {
    StringMap reasons;
    for (const Skip& skip : Plan().skipped) reasons[skip.segment] = skip.reason;
    return reasons;
  }

  controller::FileSizes files;
  std::set<std::string> being_loaded;
};

TEST_F(UndeletePlanTest, TakesWhatWasDeletedFromThatMomentOnInBoundedCommits) {
  for (const int day : {1, 2, 3, 4, 5}) Load(std::to_string(day), day);
  Delete({"1"});
  now = March(11);
  Delete({"2"});
  Delete({"3", "4"});
  Append({.operation = Operation::kRewrite, .removed = {"5"}});
  const UndeletePlan plan = Plan(March(11), {.segments_per_commit = 2});
  EXPECT_THAT(plan.commits, ElementsAre(Keys{"2", "3"}, Keys{"4"}));
  EXPECT_THAT(plan.loads, IsEmpty());
  EXPECT_THAT(plan.skipped, IsEmpty());
  EXPECT_THAT(plan.warnings, IsEmpty());
}

TEST_F(UndeletePlanTest, LoadsTheLatestRemovalFirstInBoundedLoads) {
  Define(kUpsert, {"page"});
  for (const char* name : {"a", "b", "c"}) Load(name);
  for (const char* name : {"b", "a", "c"}) Delete({name});
  EXPECT_THAT(Plan(now, {.segments_per_load = 2}).loads, ElementsAre(Keys{"c", "a"}, Keys{"b"}));
  EXPECT_THAT(Plan(now, {.rows_per_load = 5}).loads, ElementsAre(Keys{"c"}, Keys{"a"}, Keys{"b"}));
  EXPECT_THAT(Plan().commits, IsEmpty());
}

TEST_F(UndeletePlanTest, SaysWhyEachOtherStaysAway) {
  Define(RetentionOf("5"));
  for (const char* name : {"fine", "gone", "cut", "busy"}) Load(name);
  Load("old", 1);
  Load("replaced", 7);
  const std::string named = Upload("day", "day");
  Delete({"fine", "gone", "cut", "busy", "old", "replaced", "day"});
  Upload("day", "day");
  Stage("new", {}, 7);
  Switch("new");
  files = {{"fine.parquet", 0}, {"gone.parquet", std::nullopt}, {"cut.parquet", 1}};
  being_loaded = {"busy"};

  EXPECT_THAT(Plan().commits, ElementsAre(Keys{"fine"}));
  EXPECT_EQ(Reasons(), (StringMap{{"gone", "FILE_GONE"},
                                  {"cut", "FILE_DAMAGED"},
                                  {"busy", "IN_PROGRESS"},
                                  {"old", "PAST_RETENTION"},
                                  {"replaced", "REPLACED"},
                                  {named, "REPLACED"}}));
  EXPECT_THAT(CheckWorthwhile(table, Plan()), IsOk());
}

TEST_F(UndeletePlanTest, RecordOfAnEarlierFormatServesOnlyWhereNoRowWasHidden) {
  const RetiredSegment old{SegmentOf("a", now, now), Operation::kExpire, now};
  table.retired["a"] = old;
  EXPECT_THAT(Plan().commits, ElementsAre(Keys{"a"}));

  Define(kUpsert, {"page"});
  table.retired["a"] = old;
  EXPECT_EQ(Reasons(), (StringMap{{"a", "NOT_RECORDED"}}));
  Define();
  EXPECT_EQ(Reasons(), (StringMap{{"a", "TABLE_CHANGED"}}));
}

TEST_F(UndeletePlanTest, RetentionOrAStagedReplacementHasToBePutRightFirst) {
  Load("a");
  Delete({"a"});
  Define(RetentionOf("7", "HOURS"));
  EXPECT_THAT(CheckWorthwhile(table, Plan()), FailsWith(Code::kConflict, "correct the retention first"));
  Define(RetentionOf("7"));
  EXPECT_THAT(CheckWorthwhile(table, Plan()), IsOk());
  Stage("new", {}, 9);
  EXPECT_THAT(CheckWorthwhile(table, Plan()), FailsWith(Code::kConflict, "end or revert that first"));
}

TEST_F(UndeletePlanTest, WarnsOfSegmentsThatItCannotList) {
  Load("a");
  Delete({"a"});
  Append({.condemned = {"a"}});
  EXPECT_THAT(Plan(March(1)).warnings, ElementsAre(HasSubstr("kept for 7d"), HasSubstr("deleting 1 file")));
}

}  // namespace
}  // namespace tamp::test
