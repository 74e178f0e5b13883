#include "controller/retention_manager.h"

#include "common/base/log.h"
#include "common/model/key_ledger.h"
#include "controller/retention_plan.h"

namespace tamp::controller {
namespace {

// So that a cluster whose leader changes more often than the job's period still runs it.
constexpr Millis kFirstRunAfter = std::chrono::minutes(5);
constexpr const char* kRetentionAuthor = "RetentionManager";
constexpr Metric kExpired{"tamp_segments_expired_total", "Segments that retention removed."};

}  // namespace

RetentionManager::RetentionManager(Term& term, Tables& tables, TaskQueue& queue, Sweeper& sweeper)
    : term_(term), tables_(tables), queue_(queue), sweeper_(sweeper), started_(term.Now()) {}

void RetentionManager::Tick(const Settings& settings) {
  const Millis period = settings.retention_frequency;
  const Instant due = last_run_ ? *last_run_ + period : started_ + std::min(period, kFirstRunAfter);
  if (period > Millis(0) && term_.Now() >= due) {
    last_run_ = term_.Now();
    Run(tables_.Roots());
  } else {
    for (const std::string& root : std::exchange(deferred_, {})) {
      if (Expire(root)) sweeper_.Sweep(root, Sweeper::Reach::kRemoved);
    }
  }
}

void RetentionManager::Run(const std::vector<std::string>& table_roots) {
  for (const std::string& root : table_roots) {
    deferred_.erase(root);
    Expire(root);
    sweeper_.Sweep(root, Sweeper::Reach::kEverything);
  }
}

bool RetentionManager::Expire(const std::string& table_root) {
  const TableState* found = tables_.FindByRoot(table_root);
  if (found == nullptr) return false;
  const TableState& table = *found;
  if (!table.dropped && !table.config().retention_problem.empty()) {
    LogWarning(About{table.name()}, "retention keeps all of {}: {}", table.name(), table.config().retention_problem);
  }
  std::set<std::string_view> in_use;
  for (const Subtask* subtask : queue_.Running()) {
    if (subtask->table_root == table.root) in_use.insert(subtask->spec.segments.begin(), subtask->spec.segments.end());
  }
  const Expiry expiry = PlanExpiry(table, in_use, term_.config, term_.Now());
  if (expiry.deferred) deferred_.insert(table.root);
  if (expiry.segments.empty()) return false;

  LogInfo(About{table.name()}, "retention removes {} segment(s) of {}", expiry.segments.size(), table.name());
  term_.metrics.Count(kExpired, {{"table", table.name()}}, static_cast<double>(expiry.segments.size()));
  queue_.DropClaimants(table.root, expiry.segments, "passed retention");
  LogIfFailed(tables_.Append(table.root, {.operation = Operation::kExpire,
                                          .author = kRetentionAuthor,
                                          .removed = expiry.segments,
                                          .changes_rows = true,
                                          .keys = SignalsOfRemoval(table, expiry.segments)}));
  return true;
}

}  // namespace tamp::controller
