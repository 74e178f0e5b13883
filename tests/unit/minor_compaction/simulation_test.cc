#include <cmath>
#include <iostream>
#include <random>

#include "plugins/merge_rollup/plugin.h"
#include "plugins/minor_compaction/plugin.h"
#include "plugins/upsert_compaction/plugin.h"
#include "tests/unit/minor_compaction/stream_table.h"

namespace tamp::test {
namespace {

using namespace std::chrono_literals;

constexpr int kCommits = 3600;
constexpr Millis kCommitInterval = 10s;  // So a run lasts ten hours.
constexpr const char* kNeverReady = "2d";

enum class Sizes : uint8_t { kSteady, kBursty, kHeavyTailed };

struct Scenario {
  std::string name;
  std::vector<std::string> patches;
  int longest_compaction = 0;  // In commits.
  int late_one_in = 0;
  Millis latest{0};
  int others_every = 360;  // Commits between the runs of the table's other tasks.
};

void PrintTo(const Scenario& scenario, std::ostream* out) { *out << scenario.name; }

std::string Merges(const std::string& bucket, const std::string& buffer) {
  return TaskOf("MergeRollupTask", {{"a.bucketTimePeriod", bucket}, {"a.bufferTimePeriod", buffer}});
}

std::vector<Scenario> Scenarios() {
  const std::string compactions =
      TaskOf("UpsertCompactionTask", {{"bufferTimePeriod", "0s"}, {"invalidRecordsThresholdCount", "1"}});
  const std::string merges = TaskOf("UpsertCompactMergeTask", {{"bufferTimePeriod", "0s"}});
  return {
      {"Append", {}},
      {"AppendSlowly", {}, 8},
      {"Upsert", {kUpsert}},
      {"UpsertSlowly", {kUpsert}, 8, 100, 3h},
      {"UpsertWithRetention", {kUpsert, RetentionOf("6", "HOURS")}, 4, 100, 5min},
      {"UpsertWithItsOwnTasks", {kUpsert, compactions, merges}, 4, 0, 0s, 30},
      {"UpsertWithRestlessCompactions", {kUpsert, compactions}, 4, 0, 0s, 1},
      {"ShortRetention", {RetentionOf("2", "HOURS")}, 4, 100, 1min},
      {"RowsTooLateToJoin", {RetentionOf("1")}, 4, 600, 12h},
      {"HourlyMerges", {Merges("1h", "2h"), RetentionOf("7")}, 4, 100, 6h, 60},
      {"BucketsThatAreNeverReady", {Merges("1h", kNeverReady), RetentionOf("30")}, 4, 100, 6h},
      {"ManyShortBuckets", {Merges("5m", kNeverReady)}, 4, 100, 1h},
      {"MostCommitsStraddle", {Merges("1h", kNeverReady)}, 4, 2, 3h},
  };
}

class Simulation : public testing::TestWithParam<std::tuple<Scenario, Sizes>> {
 protected:
  int64_t Below(int64_t end) { return std::uniform_int_distribution<int64_t>(0, end - 1)(random_); }

  int64_t NextRows() {
    switch (std::get<Sizes>(GetParam())) {
      case Sizes::kSteady:
        return 1000 + Below(500);
      case Sizes::kBursty:
        if (Below(in_burst_ ? 10 : 100) == 0) in_burst_ = !in_burst_;
        return in_burst_ ? 10'000 + Below(30'000) : 1 + Below(50);
      case Sizes::kHeavyTailed:
        break;
    }
    // Pareto with a shape of 0.8, which has no mean. A commit is cut at 5,000,000 rows.
    return static_cast<int64_t>(20 * std::pow(static_cast<double>(1 + Below(1'000'000)) / 1e6, -1.25)) % 5'000'000 + 1;
  }

  Arrival NextArrival() {
    Arrival arrival{.rows = NextRows(), .late = kCommitInterval - 1ms};
    if (scenario_.late_one_in > 0 && Below(scenario_.late_one_in) == 0) {
      arrival.late += Millis(Below(scenario_.latest.count()));
    }
    // Updates go to recent rows and to rows of any age.
    if (const int64_t loaded = table_.rows_loaded; loaded > 0 && table_.state.config().upsert) {
      arrival.supersedes = RowIds::Range(loaded - 1 - Below(std::min(loaded, 4 * arrival.rows)), arrival.rows / 3) |
                           RowIds::Range(Below(loaded), arrival.rows / 3);
    }
    return arrival;
  }

  Millis Duration() { return kCommitInterval * Below(scenario_.longest_compaction + 1); }

  void RunOtherTasks() {
    for (const auto& plugin : others_) {
      if (table_.state.config().tasks.contains(plugin->type())) table_.Schedule(*plugin, Duration());
    }
    table_.Expire();
  }

  // Those that no other task has merged.
  int64_t Segments() const {
    return std::ranges::count_if(table_.state.segments, [](const auto& entry) { return !entry.second.merge_level; });
  }

  const Scenario& scenario_ = std::get<Scenario>(GetParam());
  // --gtest_shuffle tries other seeds.
  const int seed_ = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 1;
  std::mt19937_64 random_{static_cast<uint64_t>(seed_)};
  bool in_burst_ = false;
  StreamTable table_{scenario_.patches};
  const std::shared_ptr<const TaskPlugin> minor_ = minor_compaction::MakePlugin();
  const std::vector<std::shared_ptr<const TaskPlugin>> others_{
      merge_rollup::MakePlugin(), upsert_compaction::MakeCompactionPlugin(), upsert_compaction::MakeMergePlugin()};
};

TEST_P(Simulation, KeepsSegmentsAndRewritesFew) {
  SCOPED_TRACE(fmt::format("seed {}", seed_));
  int64_t most_segments = 0;
  for (int commit = 1; commit <= kCommits && !HasFailure(); ++commit) {
    table_.now += kCommitInterval;
    table_.Load(NextArrival());
    table_.Finish();
    if (commit % scenario_.others_every == 0) RunOtherTasks();
    table_.Schedule(*minor_, Duration());
    table_.Finish();
    most_segments = std::max(most_segments, Segments());
  }
  table_.now += kCommitInterval * scenario_.longest_compaction;
  table_.Finish();
  std::cout << fmt::format("{} segments, {} at the most; {} rewrites at the most, {:.2f} a row\n", Segments(),
                           most_segments, table_.rewritten.size(),
                           static_cast<double>(table_.rows_rewritten) / static_cast<double>(table_.rows_loaded));
  EXPECT_LT(Segments(), 50);

  for (int runs = 0; table_.Schedule(*minor_) > 0; table_.Finish()) ASSERT_LT(++runs, 10) << "plans must converge";
  EXPECT_LE(table_.rewritten.size(), 5);
  const TableConfig& config = table_.state.config();
  EXPECT_LE(table_.longest_span, config.retention.value_or(Millis::max()) / 10);
  for (const auto& [type, block] : config.tasks) {
    if (Lookup(block, "a.bufferTimePeriod") == kNeverReady) continue;
    EXPECT_GE(table_.commits_of[type], 5) << type << " was starved";
  }
}

std::string NameOf(const testing::TestParamInfo<Simulation::ParamType>& info) {
  constexpr std::array kNames{"Steady", "Bursty", "HeavyTailed"};
  return std::get<Scenario>(info.param).name + kNames.at(static_cast<size_t>(std::get<Sizes>(info.param)));
}

INSTANTIATE_TEST_SUITE_P(Of3600Commits, Simulation,
                         testing::Combine(testing::ValuesIn(Scenarios()),
                                          testing::Values(Sizes::kSteady, Sizes::kBursty, Sizes::kHeavyTailed)),
                         NameOf);

}  // namespace
}  // namespace tamp::test
