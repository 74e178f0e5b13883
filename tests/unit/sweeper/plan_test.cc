#include "common/catalog/layout.h"
#include "common/catalog/strays.h"
#include "common/delta/layout.h"
#include "controller/settings.h"
#include "controller/sweep_plan.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"

namespace tamp::controller {
namespace {

using std::chrono::days;
using std::chrono::hours;
using std::chrono::seconds;
using test::FailsWith;
using test::March;
using test::Must;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr const char* kAttempt = "0123456789abcdef";
constexpr const char* kUpload = "0a1b2c3d-0000-4000-8000-00000000abcd";

// The table is at version 20. All versions were published on 1 March, and replaced files are kept for four hours.
class SweepPlanTest : public testing::Test {
 protected:
  SweepPlanTest() {
    for (int64_t version = 0; version <= table.version; ++version) survey.entry_times[version] = March(1);
  }

  void Periods(const std::string& json) {
    table.definition = test::ClicksTable({}, R"({"segmentsConfig": )" + json + "}");
  }
  RetiredSegment& Retire(const std::string& name, Operation by, int64_t version) {
    return table.retired[name] = {test::SegmentOf(name, March(1), March(1)), by, March(1), std::nullopt, version};
  }
  void Put(const std::string& folder, const std::string& name, Instant modified = March(1)) {
    survey.folders[folder].push_back({name, 7, modified});
    std::ranges::sort(survey.folders[folder], {}, &StoredFile::name);
  }
  std::string Vector(int64_t version) const { return delta::VectorFile(table.root, version); }

  SweepView ViewAt(Instant now) const { return {table, delta, in_use, table.version, seconds(10), now}; }
  SweepPlan PlanAt(Instant now) const { return Must(PlanSweep(ViewAt(now), survey)); }
  std::vector<std::string> GoingAt(Instant now) const {
    const SweepPlan plan = PlanAt(now);
    std::vector<std::string> paths;
    for (const auto* files : {&plan.condemned, &plan.segments, &plan.others, &plan.log}) {
      for (const SweptFile& file : *files) paths.push_back(file.path);
    }
    return paths;
  }
  KeptFile KeptAt(Instant now) const { return PlanAt(now).kept.listed.at(0); }

  TableState table{.root = "clicks-1", .version = 20, .definition = test::ClicksTable({})};
  DeltaState delta;
  FilesInUse in_use;
  Survey survey{.published = 20, .folders = {{"", {}}}, .all_dated = true};
};

TEST_F(SweepPlanTest, EachSegmentHasThePeriodOfItsRemoval) {
  Retire("replaced", Operation::kRewrite, 5);
  Retire("expired", Operation::kExpire, 6);
  Retire("asked", Operation::kDelete, 7).keep_for = days(1);
  EXPECT_THAT(GoingAt(March(1, 4)), IsEmpty());
  EXPECT_FALSE(PlanAt(March(1, 4)).revisit);
  EXPECT_THAT(GoingAt(March(1, 4, 1)), ElementsAre("replaced.parquet"));
  EXPECT_THAT(GoingAt(March(3)), ElementsAre("asked.parquet", "replaced.parquet"));
  EXPECT_EQ(KeptAt(March(3)).until, March(8));
  EXPECT_EQ(GoingAt(March(9)).size(), 3);
}

TEST_F(SweepPlanTest, GraceStartsAtTheLaterOfCommitAndPublication) {
  Retire("a", Operation::kRewrite, 5);
  survey.entry_times[5] = March(1, 3);
  EXPECT_THAT(GoingAt(March(1, 7)), IsEmpty());
  EXPECT_EQ(PlanAt(March(1, 5)).revisit->at, March(1, 7));
  EXPECT_THAT(GoingAt(March(1, 7, 1)), ElementsAre("a.parquet"));
  survey.entry_times[5] = March(1) - hours(3);  // The store's clock is behind.
  EXPECT_EQ(KeptAt(March(1, 2)).until, March(1, 4));
}

TEST_F(SweepPlanTest, RemovalWithNoEntryCountsFromItsCommit) {
  Retire("cleaned", Operation::kRewrite, 5);
  Retire("old_format", Operation::kRewrite, -1);
  survey.entry_times.erase(5);
  EXPECT_THAT(GoingAt(March(1, 5)), ElementsAre("cleaned.parquet", "old_format.parquet"));
  survey.all_dated = false;
  EXPECT_THAT(GoingAt(March(1, 5)), ElementsAre("old_format.parquet")) << "the store was not asked about the other";
  EXPECT_TRUE(PlanAt(March(1, 5)).revisit);
}

TEST_F(SweepPlanTest, UnpublishedRemovalIsKeptAndLookedAtAgain) {
  Retire("a", Operation::kRewrite, 20);
  survey.published = 19;
  EXPECT_THAT(GoingAt(March(20)), IsEmpty());
  EXPECT_EQ(KeptAt(March(20)).reason, KeepReason::kUnpublished);
  EXPECT_EQ(PlanAt(March(20)).revisit->at, March(20));
}

TEST_F(SweepPlanTest, NoPeriodIsShorterThanTheMinimum) {
  Retire("a", Operation::kDelete, 5).keep_for = Millis(-1);
  EXPECT_EQ(KeptAt(March(1) + seconds(10)).reason, KeepReason::kMinimumGrace);
  EXPECT_EQ(PlanAt(March(1)).revisit->at, March(1) + seconds(10));
  EXPECT_THAT(GoingAt(March(1) + seconds(11)), ElementsAre("a.parquet"));

  constexpr const char* kKey = "controller.sweeper.minGracePeriod";
  EXPECT_EQ(Must(ReadSettings({{kKey, "1s"}})).min_grace, seconds(1));
  for (const char* bad : {"0s", "-5s", "", "soon"}) {
    EXPECT_THAT(ReadSettings({{kKey, bad}}), FailsWith(Code::kInvalid, kKey));
    EXPECT_EQ(SettingsOrDefaults({{kKey, bad}}).min_grace, seconds(10));
  }
}

TEST_F(SweepPlanTest, WhatSubtasksMayReadIsKept) {
  Retire("before", Operation::kRewrite, 5);
  Retire("during", Operation::kRewrite, 6).removed_at = March(1, 2);
  Retire("returning", Operation::kExpire, 7);
  const Subtask count{
      .spec = {.reads_set = "set"}, .state = SubtaskState::kRunning, .attempt_id = kAttempt, .started = March(1, 1)};
  const Subtask undelete{.spec = {.undeletes = {"returning"}}};
  in_use = FilesInUseBy({&count, &undelete}, table);
  EXPECT_THAT(GoingAt(March(20)), ElementsAre("before.parquet"));
  EXPECT_EQ(KeptAt(March(20)).reason, KeepReason::kInUse);
  EXPECT_TRUE(PlanAt(March(20)).revisit);
}

TEST_F(SweepPlanTest, OnlyDueRemovalsAreDated) {
  Retire("due", Operation::kRewrite, 5);
  Retire("not_yet", Operation::kExpire, 6);
  Retire("unpublished", Operation::kRewrite, 20);
  delta.spent[3] = 8;
  EXPECT_THAT(VersionsToDate(ViewAt(March(2)), 19), ElementsAre(5));
  Periods(R"({"replacedSegmentsRetentionPeriod": "0s"})");
  EXPECT_THAT(VersionsToDate(ViewAt(March(2)), 19), ElementsAre(5, 8));
}

TEST_F(SweepPlanTest, VectorGoesOnlyOnceAPublishedVersionHasStoppedNamingIt) {
  survey.published = 18;
  for (const int64_t version : {2, 3, 4, 5, 19}) Put("", Vector(version));
  Put("", delta::VectorFile("another-table", 6));
  delta.vectors["live.parquet"] = {.version = 2, .bytes = 30};
  delta.spent = {{3, 9}, {4, 19}};
  survey.entry_times[9] = March(1, 2);
  EXPECT_THAT(GoingAt(March(1, 5)), ElementsAre(Vector(5))) << "which was written again after it was swept";
  EXPECT_THAT(GoingAt(March(1, 7)), ElementsAre(Vector(3), Vector(5)));

  survey.entry_times.erase(9);
  survey.entry_times[10] = March(1, 6);
  EXPECT_THAT(GoingAt(March(1, 7)), ElementsAre(Vector(5)));
}

TEST_F(SweepPlanTest, NamesOfEveryTaskTypeAreRecognisedAndNoOthers) {
  const StraySegments strays(table);
  for (const char* name : {"clicks_1_2_{}_0", "clicks_{}_12", "merged_day_clicks_86400000_{}_3", "clicks__0__500__{}",
                           "compacted__clicks__2__{}__0", "undeleted__clicks__0__{}__1", "clicks_-5_-1_{}_0"}) {
    EXPECT_TRUE(strays.Includes(fmt::format(fmt::runtime(name), kAttempt) + ".parquet")) << name;
  }
  for (const char* name : {"clicks_{}_0.parquet.bak", "clicks_{}_0 (copy).parquet", "copy_of_clicks_{}_0.parquet",
                           "clicks_{}_0_fixed.parquet", "views_{}_0.parquet", "clicks_{}0_0.parquet", "{}.parquet",
                           "clicks_{}_.parquet", "clicks_1.parquet", ".parquet", ""}) {
    EXPECT_FALSE(strays.Includes(fmt::format(fmt::runtime(name), kAttempt))) << name;
  }
  for (const char* name : {".0123456789abcdef.tmp", ".0123456789abcdef.a.json.tmp"}) EXPECT_TRUE(IsTemporaryName(name));
  for (const char* name :
       {".tmp", ".notes.tmp", "0123456789abcdef.tmp", ".0123456789abcdef0.tmp", ".0123456789abcdef.crc"}) {
    EXPECT_FALSE(IsTemporaryName(name)) << name;
  }
}

TEST_F(SweepPlanTest, SegmentFileThatAnySetNamesIsNotAbandoned) {
  const auto segment = [&](int number) {
    Segment made{.name = "uploaded", .file = fmt::format("clicks_{}_{}.parquet", kAttempt, number)};
    Put("", made.file);
    return made;
  };
  table.segments["uploaded"] = segment(0);
  table.replacements["staged"].segments["uploaded"] = segment(1);
  table.replacements["backup"] = {.state = ReplacementState::kCompleted, .segments = {{"uploaded", segment(2)}}};
  Retire("retired", Operation::kDelete, 5).segment = segment(3);
  table.condemned["condemned"] = segment(4).file;
  const std::string abandoned = segment(5).file;

  EXPECT_THAT(PlanAt(March(1, 4)).others, IsEmpty());
  ASSERT_EQ(PlanAt(March(2)).others.size(), 1);
  EXPECT_EQ(PlanAt(March(2)).others[0].path, abandoned);
  in_use.attempts.insert(kAttempt);
  EXPECT_THAT(PlanAt(March(2)).others, IsEmpty());
}

TEST_F(SweepPlanTest, TemporaryFilesAndUploadsGoUnlessSomebodyMayNeedThem) {
  Periods(R"({"replacedSegmentsRetentionPeriod": "0s"})");
  const std::string upload = layout::UploadFile(kUpload);
  Put("", fmt::format(".ffffffffffffffff.clicks_{}_0.parquet.tmp", kAttempt));
  Put("", "notes.tmp");
  Put(delta::kLogFolder, ".ffffffffffffffff.tmp");
  Put(layout::kUploadFolder, kUpload);
  Put(layout::kUploadFolder, "mine.csv");
  const Subtask load{
      .spec = {.configs = {{kUploadFileKey, upload}}}, .state = SubtaskState::kRunning, .attempt_id = kAttempt};
  in_use = FilesInUseBy({&load}, table);
  EXPECT_THAT(GoingAt(March(2)), ElementsAre("_delta_log/.ffffffffffffffff.tmp"));
  EXPECT_TRUE(PlanAt(March(1)).revisit->list);

  in_use = {};
  EXPECT_EQ(GoingAt(March(1, 0, 30)).size(), 2) << "the upload may be about to be queued";
  EXPECT_THAT(GoingAt(March(2)), testing::AllOf(testing::SizeIs(3), testing::Contains(upload)));
}

TEST_F(SweepPlanTest, EntryThatDatesAKeptFileStaysInTheLog) {
  Periods(R"({"logRetentionPeriod": "0s"})");
  for (const int64_t version : {0, 10, 20}) Put(delta::kLogFolder, fmt::format("{:020}.checkpoint.parquet", version));
  survey.last_checkpoint = 20;
  const auto checkpoints_going = [&] { return PlanAt(March(1, 3)).log.size(); };
  Retire("a", Operation::kExpire, 15);
  EXPECT_EQ(checkpoints_going(), 2);
  survey.entry_times[15] = March(1, 1);
  EXPECT_EQ(checkpoints_going(), 1);
  table.replacements["backup"] = {.state = ReplacementState::kCompleted, .time = March(1) - hours(1), .version = 5};
  EXPECT_EQ(checkpoints_going(), 0);
  table.replacements.clear();
  delta.spent[2] = 5;
  EXPECT_EQ(checkpoints_going(), 0);
}

TEST_F(SweepPlanTest, HoldKeepsEverything) {
  Retire("a", Operation::kDelete, 5).keep_for = Millis(0);
  table.condemned["b"] = "b.parquet";
  delta.spent[2] = 5;
  Put("", ".ffffffffffffffff.tmp");
  for (const int64_t version : {0, 10}) Put(delta::kLogFolder, fmt::format("{:020}.checkpoint.parquet", version));
  survey.last_checkpoint = 10;
  EXPECT_EQ(GoingAt(March(20)).size(), 5);
  table.hold.held = true;
  EXPECT_THAT(GoingAt(March(20)), IsEmpty());
  EXPECT_EQ(PlanAt(March(20)).kept.total.files, 5);
  EXPECT_EQ(KeptAt(March(20)).reason, KeepReason::kOnHold);
  EXPECT_FALSE(PlanAt(March(1)).revisit);
}

TEST_F(SweepPlanTest, DeletedTableGoesAfterItsFilesAndAMinimumAfterItsLastVersion) {
  table.dropped = true;
  Retire("a", Operation::kDrop, 20).keep_for = hours(1);
  delta.spent[2] = 20;
  EXPECT_THAT(GoingAt(March(1, 1)), IsEmpty());
  EXPECT_THAT(GoingAt(March(1, 2)), UnorderedElementsAre("a.parquet", Vector(2)));
  EXPECT_FALSE(PlanAt(March(1, 2)).erase_table);

  table.retired.clear();
  delta.spent.clear();
  EXPECT_FALSE(PlanAt(March(1) + seconds(10)).erase_table);
  EXPECT_TRUE(PlanAt(March(1) + seconds(11)).erase_table);
  survey.published = 19;
  EXPECT_FALSE(PlanAt(March(20)).erase_table);
}

TEST_F(SweepPlanTest, LogThatIsAheadOfTheTableStopsTheSweep) {
  survey.entry_times[21] = March(1);
  EXPECT_THAT(PlanSweep(ViewAt(March(20)), survey), FailsWith(Code::kConflict, "older than the deep store"));
}

TEST_F(SweepPlanTest, LongListsAreCutButTotalsAreWhole) {
  for (int i = 0; i < 1500; ++i) Retire(std::to_string(i), Operation::kExpire, 5).segment.bytes = 2;
  const SweepPlan plan = PlanAt(March(2));
  EXPECT_EQ(plan.kept.listed.size(), 1000);
  EXPECT_EQ(plan.kept.total.files, 1500);
  EXPECT_EQ(plan.kept.by_kind.at(FileKind::kSegment).bytes, 3000);
}

}  // namespace
}  // namespace tamp::controller
