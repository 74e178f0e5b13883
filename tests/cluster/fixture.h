#pragma once

#include <list>
#include <tuple>

#include "common/columnar/batch.h"
#include "controller/controller.h"
#include "controller/leader.h"
#include "minion/runner.h"
#include "tests/cluster/simulated_kafka.h"
#include "tests/cluster/simulation.h"
#include "tests/support/files.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"
#include "tests/support/watched_store.h"

namespace tamp::test {

using Row = std::tuple<Instant, std::string, int64_t>;  // ts, page, n
using Rows = std::vector<Row>;

// It is filled if the reply arrives.
using PendingLoad = std::shared_ptr<std::optional<Result<controller::LoadResult>>>;

struct ControllerProcess : SimulatedProcess {
  using SimulatedProcess::SimulatedProcess;
  std::unique_ptr<controller::Controller> controller;
  Status fatal;
};

struct MinionProcess : SimulatedProcess {
  using SimulatedProcess::SimulatedProcess;
  std::string name;
  std::unique_ptr<minion::Minion> minion;
  // Runs when an attempt begins.
  std::function<void(const WorkOrder&)> before_work = [](const WorkOrder&) {};
  // Runs when an attempt's files are written, before its report is sent.
  std::function<void(Result<Proposal>&)> after_work = [](Result<Proposal>&) {};
  int attempts = 0;
  int64_t memory_in_use = 0;
};

// The real controller, minion and plugins, on one thread. It starts with a leader, a minion, and the table `clicks`,
// which is rolled up by day, at noon on 10 March.
class ClusterTest : public testing::Test {
 protected:
  ClusterTest();

  ControllerProcess& StartController();
  // One that takes the name of a minion that was killed finds its work folder.
  MinionProcess& StartMinion(const std::string& name = "", const std::string& tag = kUntaggedMinion, int slots = 1);
  std::filesystem::path WorkDir(const std::string& minion) const { return folder.path() / minion; }
  void Kill(const SimulatedProcess& process);

  // Waits for one that is not frozen.
  controller::Leader& leader();
  const TableState& table();
  void Configure(const StringMap& more_task_keys, const std::string& patch = "{}");

  PendingLoad StartLoad(const Rows& rows, const std::string& key = "");
  PendingLoad StartUpload(const TableState& into, const std::string& csv, const std::string& key = "");
  Result<controller::LoadResult> Await(const PendingLoad& load);
  std::string Load(const Rows& rows);
  // The task's name; empty if there was no work.
  std::string Schedule();
  const Subtask& SubtaskOf(const std::string& task);
  controller::TaskState Finish(const std::string& task);
  void MergeAll();
  // Schedules a merge, and freezes this minion between its upload and its report.
  std::string FreezeDuringMerge(MinionProcess& minion);
  static void FreezeAfterNextAttempt(MinionProcess& minion);
  // Keeps loads out of the spare slot of a minion that is frozen, while `act` runs.
  void Avoiding(const MinionProcess& minion, const std::function<void()>& act);
  void Settle() { simulation.RunFor(std::chrono::seconds(5)); }

  // The table as a new leader would find it in the stores.
  TableState StoredTable(const std::string& name = "clicks_OFFLINE");
  Rows StoredRows();
  bool Exists(const std::string& file) const { return deep_store->Open(file).ok(); }

  TempDir folder;
  Simulation simulation{March(10, 12)};
  std::shared_ptr<WatchedStore> deep_store = std::make_shared<WatchedStore>(
      Must(OpenDeepStore((folder.path() / "deep").string())), [this] { return simulation.now(); });
  std::shared_ptr<SimulatedKafka> kafka = std::make_shared<SimulatedKafka>();
  PluginSet plugins;
  Metrics metrics;
  minion::ProgressBoard progress;
  IdSource ids{7};
  std::list<ControllerProcess> controllers;
  std::list<MinionProcess> minions;
};

Rows ReadClicks(DeepStore& store, const TableState& table, const Segment& segment);

// A value as text; "null" for a null.
std::string Cell(const arrow::RecordBatch& batch, const std::string& column, int64_t row);

// Whether these ops write a node under this folder.
bool Touches(const std::vector<Op>& ops, std::string_view folder);

}  // namespace tamp::test
