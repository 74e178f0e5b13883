#include <gmock/gmock.h>

#include "common/catalog/layout.h"
#include "common/delta/layout.h"
#include "controller/sweep_log_plan.h"
#include "tests/support/tables.h"

namespace tamp::controller {
namespace {

using test::March;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr int64_t kHead = 3455;

// Version N was published N minutes into March. Delta checkpoints are ten versions apart, and Tamp's own a hundred.
class LogPlanTest : public testing::Test {
 protected:
  static Instant TimeOf(int64_t version) { return March(1) + std::chrono::minutes(version); }
  static std::string OwnCheckpoint(int64_t version) { return layout::CheckpointFile(version, "0123456789abcdef"); }

  LogPlanTest() {
    for (int64_t version = 0; version <= kHead; ++version) {
      if (version > 0 && version % 10 == 0) Put(delta::CheckpointFile(version), version);
      if (version > 0 && version % 100 == 0) Put(OwnCheckpoint(version), version);
      Put(delta::EntryFile(version), version);
      Put(layout::CommitFile(version), version);
      survey.entry_times[version] = TimeOf(version);
    }
  }

  void Put(const std::string& path, int64_t version) {
    const size_t slash = path.rfind('/');
    survey.folders[path.substr(0, slash)].push_back({path.substr(slash + 1), 1, TimeOf(version)});
  }
  std::vector<int64_t> Going(std::string_view folder) const {
    std::vector<int64_t> versions;
    for (const SweptFile& file : PlanLogCleanUp(survey, limits)) {
      if (file.path.starts_with(folder))
        versions.push_back(*layout::VersionInName(file.path.substr(folder.size() + 1)));
    }
    EXPECT_TRUE(std::ranges::is_sorted(versions));
    return versions;
  }
  int64_t FirstKept(std::string_view folder) const {
    const std::vector<int64_t> going = Going(folder);
    return going.empty() ? 0 : going.back() + 1;
  }
  std::vector<int64_t> OwnCheckpointsKept() const {
    const std::vector<int64_t> going = Going(layout::kCheckpointFolder);
    std::vector<int64_t> kept;
    for (int64_t version = 100; version <= kHead; version += 100) {
      if (std::ranges::count(going, version) == 0) kept.push_back(version);
    }
    return kept;
  }

  Survey survey{.published = kHead, .all_dated = true, .last_checkpoint = 3450};
  LogLimits limits{.keep_since = March(20), .settled_before = March(20), .oldest_needed = kHead, .checkpoint = 3400};
};

TEST_F(LogPlanTest, VersionThatWasTheLatestWhenThePeriodBeganStaysReadable) {
  limits.keep_since = TimeOf(250);
  EXPECT_EQ(FirstKept(delta::kLogFolder), 240);
  EXPECT_EQ(Going(delta::kLogFolder).size(), 240 + 23);
  EXPECT_EQ(FirstKept(layout::kCommitFolder), 200);
  limits.keep_since = TimeOf(251);
  EXPECT_EQ(FirstKept(delta::kLogFolder), 250);
  limits.keep_since = TimeOf(9);
  EXPECT_THAT(Going(delta::kLogFolder), IsEmpty());
  EXPECT_THAT(Going(layout::kCommitFolder), IsEmpty());
}

TEST_F(LogPlanTest, DeltaLogIsKeptFromEitherPointer) {
  EXPECT_EQ(FirstKept(delta::kLogFolder), 3400);
  survey.last_checkpoint = 500;
  EXPECT_EQ(FirstKept(delta::kLogFolder), 500);
  survey.last_checkpoint.reset();
  EXPECT_THAT(Going(delta::kLogFolder), IsEmpty());
  survey.last_checkpoint = 3450;
  limits.checkpoint = -1;
  EXPECT_THAT(PlanLogCleanUp(survey, limits), IsEmpty());
}

TEST_F(LogPlanTest, CheckpointThatIsNewOrLacksItsEntryIsNoBase) {
  limits.settled_before = TimeOf(3400);
  EXPECT_EQ(FirstKept(delta::kLogFolder), 3390);
  survey.entry_times.erase(3390);
  EXPECT_EQ(FirstKept(delta::kLogFolder), 3380);
}

TEST_F(LogPlanTest, CheckpointBeforeTheMetastoresKeepsItsCommits) {
  EXPECT_THAT(OwnCheckpointsKept(), ElementsAre(3300, 3400));
  EXPECT_EQ(FirstKept(layout::kCommitFolder), 3300);
}

TEST_F(LogPlanTest, OwnCheckpointsAreThinned) {
  limits.keep_since = TimeOf(250);
  limits.checkpoint = 3300;
  EXPECT_THAT(OwnCheckpointsKept(), ElementsAre(200, 1000, 2000, 3000, 3200, 3300, 3400));
  limits.settled_before = TimeOf(2900);
  EXPECT_THAT(OwnCheckpointsKept(), ElementsAre(200, 1000, 2000, 2900, 3000, 3100, 3200, 3300, 3400));
}

TEST_F(LogPlanTest, OtherPeoplesFilesStay) {
  const size_t ours = PlanLogCleanUp(survey, limits).size();
  for (const std::string& path :
       {delta::EntryFile(5) + ".bak", std::string("_delta_log/00000000000000000005.crc"), layout::CommitFile(5) + "~",
        OwnCheckpoint(100) + ".copy", layout::CheckpointFile(100, "mine"), std::string(delta::kLastCheckpointFile)}) {
    Put(path, 5);
  }
  EXPECT_EQ(PlanLogCleanUp(survey, limits).size(), ours);
}

}  // namespace
}  // namespace tamp::controller
