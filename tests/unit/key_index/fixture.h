#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "common/keys/index_store.h"
#include "common/model/table_state.h"
#include "tests/support/files.h"
#include "tests/unit/columnar/tables.h"

namespace tamp::test {

// As MakeTable, for a REALTIME table with null handling whose primary key is the column k.
DefinitionPtr KeyedTable(const Lines& columns, std::string_view config);

// A minion's work folder, with the key indexes in it.
class Worker {
 public:
  explicit Worker(int64_t stale_allowance = 1000) : stale_allowance_(stale_allowance) { Restart(); }

  void Restart();
  // Neither of these tells the running store.
  void Wipe() const;
  void Damage(std::string_view extension) const;

  keys::IndexStore& indexes() { return *indexes_; }
  std::filesystem::path folder() const { return root_.path() / "key-index"; }
  // Since the last call.
  keys::CatchUpCost TakeCost() { return std::exchange(cost_, {}); }

 private:
  TempDir root_;
  int64_t stale_allowance_;
  keys::CatchUpCost cost_;
  std::unique_ptr<keys::IndexStore> indexes_;
};

// A table whose loads go through the ingest plugin, and whose commits go through `Apply`.
class LoadedTable {
 public:
  explicit LoadedTable(const DefinitionPtr& definition, std::string root = "root");

  void Redefine(const DefinitionPtr& definition);
  WorkOrder Order(std::string_view csv);
  // With no worker, the index is a throw-away one.
  Result<Proposal> Attempt(const WorkOrder& order, Worker* worker);
  void Accept(const WorkOrder& order, const Proposal& proposal);
  Proposal Load(std::string_view csv, Worker* worker);

  void Remove(const Segment& segment);
  // Rewrites it without its superseded rows.
  void Compact(const Segment& segment);

  Lines StoredRows(const Segment& segment);
  Lines LiveRows();  // Sorted.
  int64_t KeyCount() const { return CurrentSet(state).KeyCount(*state.definition); }

  TableState state;
  int64_t memory_bytes = 64 << 20;
  std::atomic<bool> cancelled = false;
  std::function<void(std::string_view stage)> on_report = [](std::string_view /*stage*/) {};

 private:
  void Publish(Commit commit);

  TempDir folder_;
  std::shared_ptr<DeepStore> store_;
  std::atomic<int> serial_ = 0;
};

}  // namespace tamp::test
