#include "controller/attempts.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/catalog/layout.h"
#include "controller/blame.h"
#include "controller/committer.h"
#include "controller/stream_plan.h"

namespace tamp::controller {
namespace {

constexpr Metric kFailedAttempts{"tamp_attempts_failed_total", "Attempts that failed, timed out or lost their minion."};
constexpr Metric kStaleLoads{"tamp_loads_repeated_total", "Loads that ran again because keys changed under them."};
constexpr Metric kCrashes{"tamp_minions_lost_total", "Minions that were lost with attempts under way."};

About AboutAttempt(const Subtask& subtask) { return {subtask.table_name, subtask.name, subtask.attempt_id}; }

}  // namespace

Attempts::Attempts(Term& term, Tables& tables, TaskQueue& queue, HealthGate& gate, Streams& streams, Fleet& fleet,
                   Controls& controls)
    : term_(term),
      tables_(tables),
      queue_(queue),
      gate_(gate),
      streams_(streams),
      fleet_(fleet),
      controls_(controls),
      scope_(term.loop) {
  term_.metrics.Count(kCrashes, {}, 0);
  fleet_.on_report = [this](const ReceivedReport& received) { OnReport(received); };
  fleet_.on_lost = [this](const std::string& session, const MinionVitals& vitals) { OnLost(session, vitals); };
}

void Attempts::OnReport(const ReceivedReport& received) {
  Transaction together{Op::Delete(layout::ReportNode(received.attempt_id))};
  // This is the check of the attempt: a report of any but the subtask's current one changes nothing.
  const Subtask* subtask = queue_.FindRunning(received.attempt_id);
  if (subtask == nullptr) return term_.journal.Submit(std::move(together));
  const Report& report = received.report;
  if (report.proposal) return Commit(*subtask, *report.proposal, std::move(together));
  if (report.declined) {
    fleet_.NoteBlockedSlot(subtask->minion_session);
    return queue_.Requeue(subtask->id, report.error, std::move(together));
  }
  if (!report.store_failed) {
    if (!report.bad_input) gate_.SuspectDeepStore();
    return OnFailureReport(received, /*excused=*/false);
  }
  // The report's node stays until the verdict, so a leader that takes over meanwhile finds it.
  gate_.ConfirmDeepStoreOutage(subtask->started.value_or(term_.Now()),
                               [this, received](bool down) { OnFailureReport(received, down); });
}

void Attempts::OnFailureReport(const ReceivedReport& received, bool excused) {
  Transaction together{Op::Delete(layout::ReportNode(received.attempt_id))};
  const Subtask* subtask = queue_.FindRunning(received.attempt_id);
  if (subtask == nullptr) return term_.journal.Submit(std::move(together));
  const Report& report = received.report;
  if (excused) return queue_.Requeue(subtask->id, report.error, std::move(together));
  const Status error(report.bad_input ? Code::kInvalid : Code::kInternal, report.error);
  Fail(*subtask, {error, {.memory_bytes = report.memory_bytes}}, std::move(together));
}

void Attempts::OnLost(const std::string& session, const MinionVitals& vitals) {
  std::vector<const Subtask*> stranded = queue_.Running();
  std::erase_if(stranded, [&](const Subtask* subtask) { return subtask->minion_session != session; });
  const auto had_begun = [&](const Subtask* subtask) {
    return std::ranges::count(vitals.begun, subtask->attempt_id) > 0;
  };
  const auto under_way = static_cast<size_t>(std::ranges::count_if(stranded, had_begun) + vitals.withdrawn);
  if (under_way > 0) term_.metrics.Count(kCrashes, {});
  const Evidence evidence{.crashed = true, .memory_bytes = vitals.memory_bytes};
  for (const Subtask* subtask : stranded) {
    const Status error = Unavailable("{} left the cluster while it ran this subtask", subtask->minion_name);
    const Blame blame = BlameFor(*subtask, had_begun(subtask), under_way);
    if (blame == Blame::kNone) {
      queue_.Requeue(subtask->id, "");
    } else if (blame == Blame::kSuspected) {
      queue_.Requeue(subtask->id, fmt::format("{} and {} more", error.message(), under_way - 1), {}, evidence);
    } else {
      const TableState* table = tables_.FindByRoot(subtask->table_root);
      Fail(*subtask, {error, evidence});
      if (blame == Blame::kConvicted && table != nullptr) controls_.NoteCrash(*table);
    }
  }
}

void Attempts::Tick() {
  const Instant now = term_.Now();
  for (const Subtask* subtask : queue_.Running()) {
    if (now - subtask->started.value_or(now) <= subtask->task.timeout) continue;
    if (!overdue_.insert(subtask->attempt_id).second) continue;
    scope_.Await(
        [meta = term_.stores.meta, session = subtask->minion_session] { return Fleet::ReadVitals(*meta, session); },
        [this, attempt_id = subtask->attempt_id](const Result<MinionVitals>& vitals) { TimeOut(attempt_id, vitals); });
  }
}

void Attempts::TimeOut(const std::string& attempt_id, const Result<MinionVitals>& vitals) {
  overdue_.erase(attempt_id);
  const Subtask* subtask = queue_.FindRunning(attempt_id);
  if (subtask == nullptr) return;
  Fail(*subtask, {Internal("it ran for longer than {} ms", subtask->task.timeout.count()),
                  {.memory_bytes = vitals.ok() ? vitals->memory_bytes : 0},
                  SubtaskState::kTimedOut});
}

void Attempts::Commit(const Subtask& subtask, const Proposal& proposal, Transaction together) {
  const TableState* table = tables_.FindByRoot(subtask.table_root);
  if (table != nullptr && proposal.outage &&
      !streams_.Excuses(subtask, *proposal.outage, MadeProgress(subtask, proposal))) {
    Fail(subtask, {Unavailable("{}", proposal.outage->reason)}, std::move(together));
    return DiscardFiles(subtask, proposal);
  }
  const bool stale = table != nullptr && IsStale(*table, subtask, proposal);
  if (stale) term_.metrics.Count(kStaleLoads, {{"table", subtask.table_name}});
  if (stale || (table != nullptr && proposal.outage && !MadeProgress(subtask, proposal))) {
    queue_.Requeue(subtask.id, proposal.outage ? proposal.outage->reason : "", std::move(together));
    return DiscardFiles(subtask, proposal);
  }
  tamp::Commit commit;
  const Status staged = [&]() -> Status {
    if (table == nullptr) return Conflict("the table was deleted");
    const TableState* target = tables_.FindByRoot(subtask.written_root());
    TAMP_ASSIGN(commit, subtask.moves() ? CommitForMove(*table, target, subtask, proposal, term_.Now())
                                        : CommitFor(*table, subtask, proposal, term_.Now()));
    if (IsEmpty(commit)) return {};
    TAMP_ASSIGN(Transaction ops, tables_.Stage(subtask.written_root(), commit));
    std::ranges::move(ops, std::back_inserter(together));
    return {};
  }();
  if (staged.code() == Code::kConflict) {
    return queue_.Finish(subtask.id, {SubtaskState::kDropped, staged}, std::move(together));
  }
  if (!staged.ok()) return Fail(subtask, {staged}, std::move(together));
  if (!proposal.removed.empty()) {
    LogInfo(AboutAttempt(subtask), "{} replaces {} segment(s) of {} with {}", subtask.name, proposal.removed.size(),
            subtask.table_name, proposal.added.size());
  }
  if (commit.recount || commit.mark || !subtask.spec.imports.empty()) {
    for (const std::string& warning : proposal.warnings)
      LogWarning(AboutAttempt(subtask), "{}: {}", subtask.table_name, warning);
  }
  queue_.Finish(subtask.id, {SubtaskState::kCompleted, {}, &proposal, &commit}, std::move(together));
  if (!proposal.progress.empty()) streams_.OnCommitted(subtask, proposal);
  // An upload under a name that is in use removes segments without having claimed them.
  if (subtask.is_load() && commit.set.empty() && !commit.removed.empty()) {
    queue_.DropClaimants(subtask.table_root, commit.removed, "was uploaded again");
  }
}

// For an attempt that has just been ended without a commit.
void Attempts::DiscardFiles(const Subtask& subtask, const Proposal& proposal) {
  const auto discard = [&](const std::string& file) {
    if (file.find(subtask.attempt_id) != std::string::npos)
      term_.DeleteWhenDurable(layout::Child(subtask.written_root(), file));
  };
  for (const Segment& segment : proposal.added) discard(segment.file);
  for (const StreamProgress& progress : proposal.progress) discard(progress.dead_letter_file);
}

void Attempts::Fail(const Subtask& subtask, const Failure& failure, Transaction together) {
  const auto& [error, evidence, final_state] = failure;
  LogWarning(AboutAttempt(subtask), "attempt {} of {} on {} failed: {}", subtask.attempts, subtask.name,
             subtask.minion_name, error.message());
  term_.metrics.Count(kFailedAttempts, {{"table", subtask.table_name}, {"task_type", subtask.task.type}});
  if (error.code() != Code::kInvalid && !IsLastAttempt(subtask)) {
    return queue_.Retry(subtask.id, error, term_.Now() + BackOff(subtask.attempts), evidence, std::move(together));
  }
  const bool parks = Parks(subtask, error, evidence);
  if (parks)
    LogWarning(AboutAttempt(subtask), "{} of {} is parked until 'tamp task retry'", subtask.name, subtask.table_name);
  queue_.Finish(subtask.id, {.state = final_state, .error = error, .evidence = evidence, .parks = parks},
                std::move(together));
}

}  // namespace tamp::controller
