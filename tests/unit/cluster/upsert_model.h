#pragma once

#include <cstdlib>
#include <random>

#include "common/base/json.h"
#include "controller/follower.h"
#include "tests/cluster/orders.h"

// The steps of random histories of a whole cluster, and the std::map that they are held against.
// TAMP_MODEL_SEEDS=N runs the first N seeds.
namespace tamp::test {

inline constexpr int64_t kKeys = 24;
inline constexpr int64_t kTtl = 12;

struct Settings {
  bool dedup = false;
  bool partial = false;
  bool drop_late = false;
  bool ttl = false;
  bool compaction_drops_deletes = false;
};

inline Settings SettingsOf(int seed) {
  if (seed % 8 == 7) return {.dedup = true};
  return {.partial = seed % 2 == 1,
          .drop_late = seed % 5 == 2,
          .ttl = seed % 3 == 1,
          .compaction_drops_deletes = seed % 7 == 3};
}

inline std::string PatchFor(const Settings& settings) {
  Json patch = Must(ParseJson(RetentionOf("2")));
  if (settings.dedup) {
    patch.merge_patch(Must(ParseJson(R"({"dedupConfig": {"dedupEnabled": true}})")));
    patch["upsertConfig"] = patch["task"] = nullptr;
    return DumpJson(patch);
  }
  Json& upsert = patch["upsertConfig"] = {{"dropOutOfOrderRecord", settings.drop_late},
                                          {"deletedKeysTTL", settings.ttl ? kTtl : 0}};
  if (settings.partial) upsert.update({{"mode", "PARTIAL"}, {"partialUpsertStrategies", {{"amount", "INCREMENT"}}}});
  if (settings.compaction_drops_deletes)
    patch["task"]["taskTypeConfigsMap"][kCompaction]["validDocIdsType"] = "snapshot_with_delete";
  return DumpJson(patch);
}

// The winning row of each key, deletes included.
class Model {
 public:
  explicit Model(Settings settings) : settings_(settings) {}

  void Load(const Orders& rows) {
    std::set<int64_t> touched;
    for (const Order& row : rows) {
      touched.insert(row.id % kOrderPartitions);
      Take(row);
    }
    std::erase_if(winners_, [&](const auto& entry) {
      const Order& row = entry.second;
      const int64_t partition = row.id % kOrderPartitions;
      return settings_.ttl && row.gone && row.version && touched.contains(partition) &&
             *row.version < largest_[partition] - kTtl;
    });
  }

  // These rows have left the table with their segment. Gives the winners among them.
  Orders Lose(const Orders& rows) {
    Orders lost;
    for (const Order& row : rows) {
      const auto held = winners_.find(row.id);
      if (held != winners_.end() && held->second.serial == row.serial) lost.push_back(winners_.extract(held).mapped());
    }
    return lost;
  }

  void Regain(const Orders& rows) {
    for (const Order& row : rows) {
      const auto held = winners_.find(row.id);
      if (held != winners_.end() && (settings_.dedup || row.version <= held->second.version)) continue;
      winners_[row.id] = row;
      int64_t& largest = largest_[row.id % kOrderPartitions];
      largest = std::max(largest, row.version.value_or(0));
    }
  }

  void ForgetLargestVersion(int64_t partition) { largest_.erase(partition); }

  void ForgetDeletesNotAmong(const std::set<int64_t>& serials) {
    std::erase_if(winners_,
                  [&](const auto& entry) { return entry.second.gone && !serials.contains(entry.second.serial); });
  }

  Orders Visible() const {
    Orders rows;
    for (const auto& [id, row] : winners_) {
      if (settings_.dedup || !row.gone) rows.push_back(row);
    }
    return rows;
  }

 private:
  void Take(Order row) {
    const auto held = winners_.find(row.id);
    const bool loses = held != winners_.end() && (settings_.dedup || row.version < held->second.version);
    int64_t& largest = largest_[row.id % kOrderPartitions];
    if (!loses || !settings_.drop_late) largest = std::max(largest, row.version.value_or(0));
    if (loses) return;
    if (held != winners_.end() && settings_.partial && !row.gone && !held->second.gone)
      row.amount += held->second.amount;
    winners_[row.id] = row;
  }

  Settings settings_;
  std::map<int64_t, Order> winners_;
  std::map<int64_t, int64_t> largest_;
};

class UpsertModelTest : public OrdersTest, public testing::WithParamInterface<int> {
 protected:
  void Begin() {
    // Retention runs only as a step.
    Must(leader().admin.SetClusterConfig({{"controller.retention.frequencyPeriod", "0s"}}));
    Create(PatchFor(settings_));
    StartController();
    StartMinion();
    Settle();
  }

  Model& model() { return model_; }
  // It comes just before the commit that removes the segment.
  virtual void Lose(const Segment& segment) { model_.Lose(RowsIn(orders(), segment)); }
  virtual Millis KeepDeletedFor() const { return Millis(0); }

  int64_t Below(int64_t end) { return static_cast<int64_t>(random_() % end); }

  // Versions rise, but a fifth of the rows come late, ties are common, and a few rows are baselines.
  Orders RandomRows() {
    Orders rows;
    const Instant time = simulation.now() - std::chrono::hours(1 + Below(40));
    for (int64_t left = 1 + Below(12); left > 0; --left) {
      clock_ += Below(3) / 2;
      Order& row = rows.emplace_back(Order{Below(kKeys), clock_, 1 + Below(9), Below(5) == 0, ++serial_, time});
      if (Below(5) == 0) row.version = std::max<int64_t>(clock_ - Below(30), 0);
      if (Below(15) == 0) row.version.reset();
    }
    return rows;
  }

  MinionProcess& AnyMinion() { return *std::next(minions.begin(), Below(std::ssize(minions))); }
  const char* AnyCompaction() { return Below(2) == 0 ? kCompaction : kCompactMerge; }

  // Gives the minion that has finished the next attempt, frozen before its report.
  MinionProcess& FreezeNextWorker() {
    for (MinionProcess& minion : minions) FreezeAfterNextAttempt(minion);
    simulation.RunUntil([&] { return std::ranges::any_of(minions, &MinionProcess::frozen); });
    for (MinionProcess& minion : minions) minion.after_work = [](Result<Proposal>&) {};
    return *std::ranges::find(minions, true, &MinionProcess::frozen);
  }

  void Restart(const MinionProcess& minion, bool wipe) {
    const std::string name = minion.name;
    Kill(minion);
    if (wipe) std::filesystem::remove_all(WorkDir(name));
    StartMinion(name);
  }

  void PutRows() {
    const Orders rows = RandomRows();
    Put(rows);
    model_.Load(rows);
  }

  void Compact() {
    RunTask(AnyCompaction());
    NoteDroppedDeletes();
  }

  void NoteDroppedDeletes() {
    if (!settings_.compaction_drops_deletes) return;
    std::set<int64_t> serials;
    for (const auto& [name, segment] : orders().segments) {
      for (const Order& row : RowsIn(orders(), segment)) serials.insert(row.serial);
    }
    model_.ForgetDeletesNotAmong(serials);
  }

  void PutDuringCompaction() {
    const std::string task = Start(AnyCompaction());
    NoteDroppedDeletes();
    if (task.empty()) return;
    MinionProcess& compactor = FreezeNextWorker();
    simulation.RunUntil([&] { return leader().queue.Unfinished(orders().root).size() == 1; });
    NoteDroppedDeletes();
    Avoiding(compactor, [&] { PutRows(); });
    compactor.frozen = false;
    EXPECT_EQ(Finish(task), controller::TaskState::kCompleted);
    for (const Subtask* subtask : leader().queue.tasks().at(task).subtasks) EXPECT_EQ(subtask->attempts, 1);
    NoteDroppedDeletes();
  }

  void DeleteSegment() {
    if (orders().segments.empty()) return;
    const Segment victim = std::next(orders().segments.begin(), Below(std::ssize(orders().segments)))->second;
    Lose(victim);
    model_.ForgetLargestVersion(victim.partition.value_or(0));
    Must(leader().admin.DeleteSegments(orders(), {victim.name}, KeepDeletedFor()));
  }

  void DeleteDuringLoad() {
    const Orders rows = RandomRows();
    const PendingLoad load = StartPut(rows);
    MinionProcess& loader = FreezeNextWorker();
    DeleteSegment();
    loader.frozen = false;
    Must(Await(load));
    model_.Load(rows);
  }

  void PassTimeAndExpire() {
    simulation.Jump(std::chrono::hours(Below(6)));
    for (const auto& [name, segment] : orders().segments) {
      if (segment.time && simulation.now() - segment.time->end > std::chrono::hours(48)) Lose(segment);
    }
    leader().retention.Run({orders().root});
  }

  void KillLoaderBeforeItsReport() {
    const Orders rows = RandomRows();
    const PendingLoad load = StartPut(rows);
    Restart(FreezeNextWorker(), Below(2) == 0);
    Must(Await(load));
    model_.Load(rows);
  }

  // The sender never hears, and sends the file again.
  void KillLeaderDuringLoad() {
    const Orders rows = RandomRows();
    const std::string key = ids.Uuid();
    StartPut(rows, key);
    MinionProcess& loader = FreezeNextWorker();
    loader.frozen = false;
    if (Below(2) == 0) Settle();
    RestartLeader();
    Must(Await(StartPut(rows, key)));
    model_.Load(rows);
  }

  void RestartLeader() {
    Kill(*std::ranges::find_if(controllers, [](const auto& each) { return each.controller->leader() != nullptr; }));
    StartController();
    leader();
  }

  void AuditDuringLoad() {
    const std::string task = Start(kKeyCount);
    if (task.empty()) return;
    MinionProcess& auditor = FreezeNextWorker();
    Avoiding(auditor, [&] { PutRows(); });
    auditor.frozen = false;
    EXPECT_EQ(Finish(task), controller::TaskState::kCompleted);
    EXPECT_EQ(SubtaskOf(task).state, SubtaskState::kCompleted);
    EXPECT_EQ(orders().keys.audit.value_or(KeyAudit{.drift = 1}).drift, 0);
  }

  void Step() {
    switch (Below(16)) {
      case 0:
      case 1:
        return Compact();
      case 2:
        return PutDuringCompaction();
      case 3:
        return DeleteSegment();
      case 4:
        return DeleteDuringLoad();
      case 5:
        return PassTimeAndExpire();
      case 6:
        return KillLoaderBeforeItsReport();
      case 7:
        return KillLeaderDuringLoad();
      case 8:
        return Restart(AnyMinion(), Below(2) == 0);
      case 9:
        return AuditDuringLoad();
      default:
        return PutRows();
    }
  }

  void Check() {
    Settle();
    const Orders expected = model_.Visible();
    ASSERT_EQ(Visible(), expected);
    std::vector<TableState> copies{orders(), StoredTable(kOrders)};
    for (const ControllerProcess& process : controllers) {
      if (process.controller->follower() == nullptr) continue;
      for (const TableState* table : process.controller->follower()->Named()) {
        if (table->name() == kOrders) copies.push_back(*table);
      }
    }
    ASSERT_EQ(copies.size(), 3);
    for (const TableState& copy : copies) {
      ASSERT_EQ(CurrentSet(copy).KeyCount(*copy.definition), std::ssize(expected));
      for (int partition = 0; partition < kOrderPartitions; ++partition) {
        ASSERT_EQ(copy.keys.Of(partition).count,
                  std::ranges::count(expected, partition, [](const Order& row) { return row.id % kOrderPartitions; }));
      }
    }
  }

  const Settings settings_ = SettingsOf(GetParam());

 private:
  Model model_{settings_};
  std::mt19937_64 random_{static_cast<uint64_t>(GetParam())};
  int64_t clock_ = 0;
  int64_t serial_ = 0;
};

inline int Seeds() {
  const char* given = std::getenv("TAMP_MODEL_SEEDS");  // NOLINT(concurrency-mt-unsafe): no thread has started.
  return given == nullptr ? 12 : static_cast<int>(ParseInteger(given).value_or(0));
}

}  // namespace tamp::test
