#include "controller/dispatcher.h"

#include <algorithm>

#include "common/archive/parallel.h"
#include "common/base/log.h"
#include "common/catalog/layout.h"
#include "common/catalog/stored_cluster.h"
#include "controller/committer.h"
#include "controller/placement.h"
#include "controller/stream_plan.h"
#include "controller/work_order.h"

namespace tamp::controller {
namespace {

constexpr Metric kFailedAttempts{"tamp_attempts_failed_total", "Attempts that failed, timed out or lost their minion."};
constexpr Metric kStaleLoads{"tamp_loads_repeated_total", "Loads that ran again because keys changed under them."};

// 1 s after the first attempt, doubling up to about a minute.
Millis BackOff(int attempts) { return std::chrono::seconds(1 << std::clamp(attempts - 1, 0, 6)); }

std::vector<std::string> Unknown(const std::vector<std::string>& names, const std::set<std::string>& known) {
  std::vector<std::string> unknown;
  std::ranges::copy_if(names, std::back_inserter(unknown), [&](const auto& name) { return !known.contains(name); });
  return unknown;
}

// A minion whose path leads to a copy of the deep store would otherwise replace rows with files that nobody else has.
Result<Report> ReadReport(DeepStore& store, const std::string& attempt_id, const std::string& data) {
  TAMP_ASSIGN(Report report, ReadRecord<Report>(store, layout::ReportNode(attempt_id), data));
  if (!report.proposal) return report;
  const std::vector<Segment>& added = report.proposal->added;
  if (added.empty()) return report;
  TAMP_TRY(archive::CallSideBySide(added.size() + 1, [&](size_t index) -> Status {
    if (index == added.size()) return CheckMounted(store);
    const std::string path = layout::Child(report.table_root, added[index].file);
    TAMP_ASSIGN(const StoredFile file, store.Stat(path).In("the leader does not see what the minion wrote"));
    if (file.bytes == added[index].bytes) return {};
    return Corrupt("{} has {} bytes, but the minion wrote {}", store.Uri(path), file.bytes, added[index].bytes);
  }));
  return report;
}

}  // namespace

Dispatcher::Dispatcher(Term& term, Tables& tables, TaskQueue& queue, HealthGate& gate, Streams& streams,
                       const std::vector<std::string>& inboxes)
    : term_(term),
      tables_(tables),
      queue_(queue),
      gate_(gate),
      streams_(streams),
      scope_(term.loop),
      inboxes_(inboxes.begin(), inboxes.end()),
      watcher_(term.loop, [this] { return PrepareRead(); }, [this](FleetView view) { OnFleet(std::move(view)); }) {
  queue_.on_change = [this] { Wake(); };
}

std::map<std::string, int> Dispatcher::RunningByMinion() const {
  std::map<std::string, int> running;
  for (const auto& [session, minion] : minions_) running[session] = 0;
  for (const auto& [attempt, subtask] : queue_.running_by_attempt()) ++running[subtask->minion_session];
  return running;
}

Watcher<Dispatcher::FleetView>::Read Dispatcher::PrepareRead() const {
  std::set<std::string> sessions;
  for (const auto& [session, minion] : minions_) sessions.insert(session);
  return [stores = term_.stores, sessions, reports = handled_reports_](const Watch& watch) {
    return ReadFleet(stores, sessions, reports, watch);
  };
}

// Minions are listed before reports, so a minion that reported and then died is never seen as having only died.
Result<Dispatcher::FleetView> Dispatcher::ReadFleet(const Stores& stores, const std::set<std::string>& known_sessions,
                                                    const std::set<std::string>& known_reports, const Watch& watch) {
  FleetView view;
  TAMP_ASSIGN(const auto sessions, stores.meta->List(layout::kMinions, watch));
  view.sessions.insert(sessions.begin(), sessions.end());
  TAMP_TRY(VisitChildren(*stores.meta, layout::kMinions, Unknown(sessions, known_sessions),
                         [&](const std::string& session, const std::string& data) {
                           const Result<MinionRecord> minion = Decode<MinionRecord>(data);
                           LogIfFailed(minion.status().In("a minion will get no work"));
                           view.joined[session] = minion.ok() ? *minion : MinionRecord{.name = session, .slots = 0};
                           return Status();
                         }));

  TAMP_ASSIGN(const auto reported, stores.meta->List(layout::kReports, watch));
  view.reported.insert(reported.begin(), reported.end());
  TAMP_TRY(VisitChildren(*stores.meta, layout::kReports, Unknown(reported, known_reports),
                         [&](const std::string& attempt, const std::string& data) {
                           Result<Report> report = ReadReport(*stores.deep, attempt, data);
                           if (const Status error = report.status(); !error.ok()) {
                             report = Report{.error = error.message(), .store_failed = error.code() == Code::kIo};
                           }
                           view.new_reports.push_back({attempt, std::move(*report), AsReference(data)});
                           return Status();
                         }));
  return view;
}

void Dispatcher::OnFleet(FleetView view) {
  std::erase_if(handled_reports_, [&](const std::string& attempt) { return !view.reported.contains(attempt); });
  for (const ReceivedReport& received : view.new_reports) OnReport(received);
  RemoveLostMinions(view.sessions);
  for (auto& [session, minion] : view.joined) {
    LogInfo("{} is here, with {} slot(s)", minion.name, minion.slots);
    if (inboxes_.insert(session).second) term_.journal.Submit({Op::Create(layout::Inbox(session))});
    minions_[session] = std::move(minion);
  }
  Wake();
}

void Dispatcher::OnReport(const ReceivedReport& received) {
  handled_reports_.insert(received.attempt_id);
  const std::string node = layout::ReportNode(received.attempt_id);
  if (received.stored_in) term_.journal.AdoptLargeRecord(node, received.stored_in->file);
  Transaction together{Op::Delete(node)};

  const auto running = queue_.running_by_attempt().find(received.attempt_id);
  if (running == queue_.running_by_attempt().end()) return term_.journal.Submit(std::move(together));
  const Subtask& subtask = *running->second;
  const Report& report = received.report;
  if (report.proposal) return Commit(subtask, *report.proposal, std::move(together));
  if (!report.store_failed) {
    if (!report.bad_input) gate_.SuspectDeepStore();
    return OnFailure(received.attempt_id, report, /*excused=*/false);
  }
  // The report's node stays until the verdict, so a leader that takes over meanwhile finds it.
  gate_.ConfirmDeepStoreOutage(subtask.started.value_or(term_.Now()),
                               [this, received](bool down) { OnFailure(received.attempt_id, received.report, down); });
}

void Dispatcher::OnFailure(const std::string& attempt_id, const Report& report, bool excused) {
  Transaction together{Op::Delete(layout::ReportNode(attempt_id))};
  const auto running = queue_.running_by_attempt().find(attempt_id);
  if (running == queue_.running_by_attempt().end()) return term_.journal.Submit(std::move(together));
  const Subtask& subtask = *running->second;
  if (excused) return queue_.Requeue(subtask.id, report.error, std::move(together));
  const Status error(report.bad_input ? Code::kInvalid : Code::kInternal, report.error);
  FailAttempt(subtask, error, SubtaskState::kFailed, std::move(together));
}

void Dispatcher::Commit(const Subtask& subtask, const Proposal& proposal, Transaction together) {
  const TableState* table = tables_.FindByRoot(subtask.table_root);
  if (table != nullptr && proposal.outage &&
      !streams_.Excuses(subtask, *proposal.outage, MadeProgress(subtask, proposal))) {
    FailAttempt(subtask, Unavailable("{}", proposal.outage->reason), SubtaskState::kFailed, std::move(together));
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
    TAMP_ASSIGN(commit, CommitFor(*table, subtask, proposal, term_.Now()));
    if (IsEmpty(commit)) return {};
    TAMP_ASSIGN(Transaction ops, tables_.Stage(subtask.table_root, commit));
    std::ranges::move(ops, std::back_inserter(together));
    return {};
  }();
  if (staged.code() == Code::kConflict) {
    return queue_.Finish(subtask.id, {SubtaskState::kDropped, staged}, std::move(together));
  }
  if (!staged.ok()) return FailAttempt(subtask, staged, SubtaskState::kFailed, std::move(together));
  if (!proposal.removed.empty()) {
    LogInfo("{} replaces {} segment(s) of {} with {}", subtask.name, proposal.removed.size(), subtask.table_name,
            proposal.added.size());
  }
  if (commit.recount) {
    for (const std::string& warning : proposal.warnings) LogWarning("{}: {}", subtask.table_name, warning);
  }
  queue_.Finish(subtask.id, {SubtaskState::kCompleted, {}, &proposal, &commit}, std::move(together));
  if (!proposal.progress.empty()) streams_.OnCommitted(subtask, proposal);
  // An upload under a name that is in use removes segments without having claimed them.
  if (subtask.is_load() && commit.set.empty() && !commit.removed.empty()) {
    queue_.DropClaimants(subtask.table_root, commit.removed, "was uploaded again");
  }
}

// For an attempt that has just been ended without a commit.
void Dispatcher::DiscardFiles(const Subtask& subtask, const Proposal& proposal) {
  const auto discard = [&](const std::string& file) {
    if (file.find(subtask.attempt_id) != std::string::npos)
      term_.DeleteWhenDurable(layout::Child(subtask.table_root, file));
  };
  for (const Segment& segment : proposal.added) discard(segment.file);
  for (const StreamProgress& progress : proposal.progress) discard(progress.dead_letter_file);
}

void Dispatcher::FailAttempt(const Subtask& subtask, const Status& error, SubtaskState final_state,
                             Transaction together) {
  LogWarning("attempt {} of {} on {} failed: {}", subtask.attempts, subtask.name, subtask.minion_name, error.message());
  term_.metrics.Count(kFailedAttempts, {{"table", subtask.table_name}, {"task_type", subtask.task.type}});
  if (error.code() == Code::kInvalid || subtask.attempts >= subtask.task.max_attempts) {
    return queue_.Finish(subtask.id, {final_state, error}, std::move(together));
  }
  queue_.Retry(subtask.id, error, term_.Now() + BackOff(subtask.attempts), std::move(together));
}

void Dispatcher::RemoveLostMinions(const std::set<std::string>& live) {
  for (const std::string& session : Unknown({inboxes_.begin(), inboxes_.end()}, live)) {
    for (const auto& [attempt, subtask] : std::map(queue_.running_by_attempt())) {
      if (subtask->minion_session != session) continue;
      FailAttempt(*subtask, Unavailable("{} left the cluster", subtask->minion_name), SubtaskState::kFailed);
    }
    if (const auto lost = minions_.extract(session)) LogInfo("{} has left", lost.mapped().name);
    last_turn_.erase(session);
    inboxes_.erase(session);
    term_.journal.Submit({Op::Delete(layout::Inbox(session))});
  }
}

void Dispatcher::Tick() {
  const Instant now = term_.Now();
  if (!queue_.lanes().empty()) Wake();
  for (const auto& [attempt, subtask] : std::map(queue_.running_by_attempt())) {
    if (now - subtask->started.value_or(now) <= subtask->task.timeout) continue;
    FailAttempt(*subtask, Internal("it ran for longer than {} ms", subtask->task.timeout.count()),
                SubtaskState::kTimedOut);
  }
}

void Dispatcher::Wake() {
  if (!std::exchange(awake_, true)) scope_.Post([this] { Dispatch(); });
}

// Lanes take turns, so that no table's backlog holds up another table.
void Dispatcher::Dispatch() {
  awake_ = false;
  std::map<std::string, int> running = RunningByMinion();
  const auto& lanes = queue_.lanes();
  for (size_t passed = 0; passed < lanes.size();) {
    auto lane = lanes.upper_bound(last_lane_);
    if (lane == lanes.end()) lane = lanes.begin();
    last_lane_ = lane->first;
    passed = Serve(lane->second, running) ? 0 : passed + 1;
  }
}

std::optional<std::string> Dispatcher::HoldOn(const Subtask& subtask) const {
  const TableState* table = tables_.FindByRoot(subtask.table_root);
  if (table == nullptr || subtask.state != SubtaskState::kWaiting) return std::nullopt;
  if (const auto holds = gate_.HoldsOn(*table, subtask.task.type); !holds.empty()) return holds.front().reason;
  const Streams::Pause* pause = streams_.HoldOn(subtask);
  return pause == nullptr ? std::nullopt : std::optional("its partition is paused: " + pause->reason);
}

// Takes one subtask off the lane, if any can go. Only those that read streams may overtake, as each has its own
// partition.
bool Dispatcher::Serve(const std::set<SubtaskId>& lane, std::map<std::string, int>& running) {
  for (const SubtaskId id : lane) {
    const Subtask& subtask = *queue_.Find(id);
    const Fleet fleet{minions_, running, last_turn_};
    const TableState* table = tables_.FindByRoot(subtask.table_root);
    if (const std::string* session = HoldOn(subtask) ? nullptr : Place(subtask, table, queue_, fleet, term_.Now())) {
      if (Assign(subtask, *session)) ++running[*session];
      return true;
    }
    if (subtask.spec.reads.empty()) break;
  }
  return false;
}

// False if the subtask was dropped instead.
bool Dispatcher::Assign(const Subtask& subtask, const std::string& session) {
  const TableState* table = tables_.FindByRoot(subtask.table_root);
  const Result<WorkOrder> order =
      table == nullptr ? Conflict("the table was deleted") : OrderFor(*table, subtask, term_.ids.ShortId());
  if (table == nullptr || !order.ok()) {
    queue_.Finish(subtask.id, {SubtaskState::kDropped, order.status()});
    return false;
  }
  last_turn_[session] = ++turn_;
  queue_.Start(subtask.id, session, minions_.at(session).name, *order, table->version);
  return true;
}

}  // namespace tamp::controller
