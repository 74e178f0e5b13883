#include "controller/retention_manager.h"

#include "common/base/log.h"
#include "common/catalog/layout.h"
#include "common/model/key_ledger.h"
#include "controller/retention_plan.h"
#include "controller/work_order.h"

namespace tamp::controller {
namespace {

// So that a cluster whose leader changes more often than the job's period still runs it.
constexpr Millis kFirstRunAfter = std::chrono::minutes(5);
constexpr const char* kAuthor = "RetentionManager";
constexpr Metric kExpired{"tamp_segments_expired_total", "Segments that retention removed."};
constexpr Metric kDeleted{"tamp_files_deleted_total", "Files of removed segments that were deleted."};

}  // namespace

RetentionManager::RetentionManager(Term& term, Tables& tables, TaskQueue& queue)
    : term_(term), tables_(tables), queue_(queue), scope_(term.loop), started_(term.Now()) {}

void RetentionManager::Tick(const Settings& settings) {
  const Millis period = settings.retention_frequency;
  const Instant due = last_run_ ? *last_run_ + period : started_ + std::min(period, kFirstRunAfter);
  if (period > Millis(0) && term_.Now() >= due) {
    last_run_ = term_.Now();
    Run(tables_.Roots());
  } else {
    Run({deferred_.begin(), deferred_.end()});
  }
}

void RetentionManager::Run(const std::vector<std::string>& table_roots) {
  for (const std::string& root : table_roots) {
    deferred_.erase(root);
    if (const TableState* table = tables_.FindByRoot(root)) Expire(*table, term_.config);
    Sweep(root);
  }
}

void RetentionManager::Expire(const TableState& table, const ClusterConfig& cluster) {
  if (!table.dropped && !table.config().retention_problem.empty()) {
    LogWarning("retention keeps all of {}: {}", table.name(), table.config().retention_problem);
  }
  std::set<std::string_view> in_use;
  for (const auto& [attempt, subtask] : queue_.running_by_attempt()) {
    if (subtask->table_root == table.root) in_use.insert(subtask->spec.segments.begin(), subtask->spec.segments.end());
  }
  const Expiry expiry = PlanExpiry(table, in_use, cluster, term_.Now());
  if (expiry.deferred) deferred_.insert(table.root);
  if (expiry.segments.empty()) return;

  LogInfo("retention removes {} segment(s) of {}", expiry.segments.size(), table.name());
  term_.metrics.Count(kExpired, {{"table", table.name()}}, static_cast<double>(expiry.segments.size()));
  queue_.DropClaimants(table.root, expiry.segments, "passed retention");
  LogIfFailed(tables_.Append(table.root, {.operation = Operation::kExpire,
                                          .author = kAuthor,
                                          .removed = expiry.segments,
                                          .changes_rows = true,
                                          .keys = SignalsOfRemoval(table, expiry.segments)}));
}

// Such a subtask claims nothing, so segments can leave the table under it.
std::optional<Instant> RetentionManager::OldestReader(const TableState& table) const {
  std::optional<Instant> oldest;
  for (const auto& [attempt, subtask] : queue_.running_by_attempt()) {
    if (subtask->table_root != table.root || !ReadsWholeSet(table, *subtask)) continue;
    if (!oldest || subtask->started < oldest) oldest = subtask->started;
  }
  return oldest;
}

void RetentionManager::Sweep(const std::string& table_root) {
  const TableState* table = tables_.FindByRoot(table_root);
  if (table == nullptr || sweeping_.contains(table_root)) return;
  std::vector<std::string> due = DueForDeletion(*table, term_.Now());
  const auto still_read = [&, since = OldestReader(*table)](const std::string& name) {
    return since && table->retired.at(name).removed_at >= *since;
  };
  if (std::erase_if(due, still_read) > 0) deferred_.insert(table_root);
  if (!due.empty()) LogIfFailed(tables_.Append(table_root, {.author = kAuthor, .condemned = std::move(due)}));
  if (table->condemned.empty()) return tables_.EraseIfSpent(table_root);
  sweeping_.insert(table_root);
  term_.journal.WhenDurable([this, table_root, files = table->condemned] { DeleteCondemned(table_root, files); });
}

void RetentionManager::DeleteCondemned(const std::string& table_root, const StringMap& files) {
  scope_.Await(
      [deep = term_.stores.deep, table_root, files] {
        std::vector<std::string> gone;
        Status first_error;
        for (const auto& [name, file] : files) {
          const Status deleted = deep->Delete(layout::Child(table_root, file));
          if (deleted.ok()) gone.push_back(name);
          if (first_error.ok()) first_error = deleted;
        }
        LogIfFailed(first_error);
        return gone;
      },
      [this, table_root](std::vector<std::string> gone) {
        sweeping_.erase(table_root);
        if (gone.empty()) return;
        term_.metrics.Count(kDeleted, {{"table", tables_.FindByRoot(table_root)->name()}},
                            static_cast<double>(gone.size()));
        LogIfFailed(tables_.Append(table_root, {.author = kAuthor, .purged = std::move(gone)}));
        Sweep(table_root);
      });
}

}  // namespace tamp::controller
