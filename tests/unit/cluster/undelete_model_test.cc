// The upsert model's histories, with undeletes among their steps.

#include "tests/unit/cluster/undeleting.h"
#include "tests/unit/cluster/upsert_model.h"

namespace tamp::test {
namespace {

using std::chrono::hours;

constexpr int kMixedSteps = 40;

class UndeleteModelTest : public UpsertModelTest {
 protected:
  void MixedStep() {
    const int64_t choice = Below(10);
    if (choice < 2) return DeleteSegment();
    if (choice < 4) return UndeleteSome();
    choice == 4 ? PutRows() : Step();
  }

  void UndeleteAll() {
    Retain(kLongRetention);
    const Losses due = TakeLosses(Instant(), kLongRetention);
    Must(AwaitUndelete(simulation, StartUndelete(leader(), kOrders, Instant())));
    Regain(due);
  }

 private:
  static constexpr hours kRetention{48};
  static constexpr hours kLongRetention{480};

  struct Loss {
    Instant removed_at;
    Instant end;
    Orders winners;
  };
  using Losses = std::vector<Loss>;  // The latest first.

  void Lose(const Segment& segment) override {
    losses_.insert(losses_.begin(), {simulation.now(), segment.time->end, model().Lose(RowsIn(orders(), segment))});
  }

  Millis KeepDeletedFor() const override { return kLongRetention; }

  void Retain(hours retention) {
    Json patch = Must(ParseJson(PatchFor(settings_)));
    patch.merge_patch(Must(ParseJson(RetentionOf(std::to_string(retention.count()), "HOURS"))));
    Must(leader().admin.UpdateTable(OrdersTable(DumpJson(patch)), true));
  }

  Losses TakeLosses(Instant since, hours retention) {
    Losses due;
    for (const Loss& loss : std::exchange(losses_, {})) {
      (loss.removed_at >= since && simulation.now() - loss.end <= retention ? due : losses_).push_back(loss);
    }
    return due;
  }

  void Regain(const Losses& losses) {
    for (const Loss& loss : losses) model().Regain(loss.winners);
  }

  void UndeleteSome() {
    if (losses_.empty()) return PassTimeAndExpire();
    const hours retention = Below(2) == 0 ? kRetention : kLongRetention;
    Retain(retention);
    const Instant since = losses_[Below(std::ssize(losses_))].removed_at;
    const Losses due = TakeLosses(since, retention);
    const controller::UndeleteLimits limits{.segments_per_load = static_cast<size_t>(1 + Below(3))};
    const PendingUndelete undelete = StartUndelete(leader(), kOrders, since, limits);
    if (due.empty()) {
      EXPECT_THAT(AwaitUndelete(simulation, undelete), FailsWith(Code::kConflict, "correct the retention first"));
    } else if (Disturb(since)) {
      EXPECT_EQ(std::ranges::count(Must(AwaitUndelete(simulation, undelete)).segments, "",
                                   &controller::RemovedSegment::reason),
                due.size());
    }
    simulation.RunUntil([&] { return leader().queue.Unfinished(orders().root).empty(); });
    Regain(due);
    Retain(kRetention);
  }

  // Whether the undelete's reply will still arrive.
  bool Disturb(Instant since) {
    const int64_t choice = Below(6);
    if (choice == 0) Must(AwaitUndelete(simulation, StartUndelete(leader(), kOrders, since)));
    if (choice < 2) return true;
    MinionProcess& loader = FreezeNextWorker();
    if (choice == 2) {
      Restart(loader, Below(2) == 0);
      return true;
    }
    if (choice == 3) DeleteSegment();
    loader.frozen = false;
    if (choice == 4) RestartLeader();
    return choice != 4;
  }

  Losses losses_;
};

TEST_P(UndeleteModelTest, RowsAndCountsEqualTheModelsAfterEveryStep) {
  Begin();
  for (int step = 0; step < kMixedSteps; ++step) {
    SCOPED_TRACE(fmt::format("seed {}, step {}", GetParam(), step));
    MixedStep();
    ASSERT_NO_FATAL_FAILURE(Check());
  }
  UndeleteAll();
  Check();
}

INSTANTIATE_TEST_SUITE_P(Seed, UndeleteModelTest, testing::Range(0, Seeds()));

}  // namespace
}  // namespace tamp::test
