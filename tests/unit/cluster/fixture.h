#pragma once

#include <list>
#include <tuple>

#include "controller/controller.h"
#include "controller/leader.h"
#include "minion/minion.h"
#include "tests/support/files.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"
#include "tests/unit/cluster/simulation.h"

namespace tamp::test {

using Row = std::tuple<Instant, std::string, int64_t>;  // ts, page, n
using Rows = std::vector<Row>;

struct ControllerProcess : SimulatedProcess {
  using SimulatedProcess::SimulatedProcess;
  std::unique_ptr<controller::Controller> controller;
  Status fatal;
};

struct MinionProcess : SimulatedProcess {
  using SimulatedProcess::SimulatedProcess;
  std::unique_ptr<minion::Minion> minion;
  // Runs when an attempt's files are written, before its report is sent.
  std::function<void(Result<Proposal>&)> after_work = [](Result<Proposal>&) {};
  int attempts = 0;
};

// The real controller, minion and plugins, on one thread. It starts with a leader, a minion, and the table `clicks`,
// which is rolled up by day, at noon on 10 March.
class ClusterTest : public testing::Test {
 protected:
  ClusterTest();

  ControllerProcess& StartController();
  MinionProcess& StartMinion();
  void Kill(const SimulatedProcess& process);

  // Waits for one that is not frozen.
  controller::Leader& leader();
  const TableState& table();
  void Configure(const StringMap& more_task_keys, const std::string& patch = "{}");

  // Starts a load; the slot is filled if its reply arrives.
  std::shared_ptr<std::optional<Result<controller::LoadResult>>> StartLoad(const Rows& rows,
                                                                           const std::string& key = "");
  std::string Load(const Rows& rows);
  // The task's name; empty if there was no work.
  std::string Schedule();
  const Subtask& SubtaskOf(const std::string& task);
  controller::TaskState Finish(const std::string& task);
  void MergeAll();
  // Schedules a merge, and freezes this minion between its upload and its report.
  std::string FreezeDuringMerge(MinionProcess& minion);
  void Settle() { simulation.RunFor(std::chrono::seconds(5)); }

  // The table as a new leader would find it in the stores.
  TableState StoredTable();
  Rows StoredRows();
  bool Exists(const std::string& file) const { return deep_store->Open(file).ok(); }

  TempDir folder;
  std::shared_ptr<DeepStore> deep_store = Must(OpenDeepStore((folder.path() / "deep").string()));
  Simulation simulation{March(10, 12)};
  PluginSet plugins;
  Metrics metrics;
  IdSource ids{7};
  std::list<ControllerProcess> controllers;
  std::list<MinionProcess> minions;
};

// Whether these ops write a node under this folder.
bool Touches(const std::vector<Op>& ops, std::string_view folder);

}  // namespace tamp::test
