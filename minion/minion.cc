#include "minion/minion.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/catalog/layout.h"
#include "common/catalog/stored_cluster.h"
#include "common/plugin/executor.h"

namespace tamp::minion {
namespace {

constexpr Millis kRetryDelay{200};
constexpr Millis kMemoryInterval{250};
constexpr Millis kSlotWait = std::chrono::seconds(10);
// A leader that takes longer to answer the last report is not waited for: the next one will find it.
constexpr Millis kReceiptWait = std::chrono::seconds(1);
constexpr size_t kMaxErrorBytes = 4000;

// A minion that cannot reach the deep store would fail all that it is given, so it stays out of the cluster.
// Gives null while there is no leader to say where that is.
Result<std::shared_ptr<DeepStore>> Register(const std::shared_ptr<Metastore>& meta,
                                            const DeepStoreOpener& open_deep_store, const std::string& session_id,
                                            const MinionRecord& self, const Watch& watch) {
  TAMP_ASSIGN(const std::optional<Node> seat, meta->Get(layout::kLeader, watch));
  if (!seat) return std::shared_ptr<DeepStore>();
  TAMP_ASSIGN(const auto leader, Decode<LeaderRecord>(seat->data).In(layout::kLeader));
  TAMP_ASSIGN(std::shared_ptr<DeepStore> deep_store, open_deep_store(leader.deep_store));
  TAMP_TRY(CheckDeepStore({meta, deep_store}));
  const Status created = meta->Multi({Op::CreateEphemeral(layout::MinionNode(session_id), Encode(self))});
  // The name is this session's own, so a conflict means that an earlier try went through.
  if (created.code() != Code::kConflict) TAMP_TRY(created);
  return deep_store;
}

std::string FailureReport(const Status& error, int64_t memory_bytes) {
  return Encode(Report{.error = std::string(Prefix(error.message(), kMaxErrorBytes)),
                       .bad_input = error.code() == Code::kInvalid,
                       .store_failed = error.code() == Code::kIo,
                       .memory_bytes = memory_bytes});
}

// Blocks for the whole attempt, and gives the data of its report node.
std::string Work(const Runner& run, const Result<WorkOrder>& order, DeepStore& store, const Signals& signals,
                 IdSource ids, const std::function<int64_t()>& memory_in_use) {
  const auto failure = [&](const Status& error) { return FailureReport(error, memory_in_use()); };
  if (!order.ok()) return failure(order.status());
  Result<Proposal> proposal = run(*order, store, signals);
  if (!proposal.ok()) return failure(proposal.status());
  std::string report = Encode(Report{.proposal = std::move(*proposal), .table_root = order->table_root});
  const Status stored = MoveOutIfLarge(store, ids, report);
  return stored.ok() ? report : failure(stored);
}

// `ops` has two for each report. A conflict means that the report has arrived or is no longer wanted. Either way the
// attempt's files stay: they may have been committed.
Status StoreReports(Metastore& meta, const std::vector<Op>& ops) {
  Status together = meta.Multi(ops);
  if (together.code() != Code::kConflict) return together;
  for (size_t first = 0; ops.size() > 2 && first < ops.size(); first += 2) {
    TAMP_TRY(StoreReports(meta, {ops[first], ops[first + 1]}));
  }
  return {};
}

}  // namespace

Minion::Minion(Environment environment)
    : environment_(std::move(environment)),
      scope_(environment_.loop),
      sessions_(environment_.loop, environment_.connect, [this](auto session) { OnSession(std::move(session)); }) {}

Minion::~Minion() { CancelAll(); }

void Minion::CancelAll() {
  for (const auto& [id, attempt] : attempts_) attempt.signals->cancelled = true;
  attempts_.clear();
  std::erase_if(occupants_, [](const auto& entry) { return !entry.second.launched; });
}

void Minion::OnSession(std::shared_ptr<Metastore> session) {
  CancelAll();
  inbox_.reset();
  vitals_.reset();
  awaits_leader_ = false;
  stores_ = {std::move(session), nullptr};
  if (draining_) return EndDrain();
  if (!stores_.meta) return;
  session_id_ = environment_.ids.Uuid();
  vitals_ = std::make_unique<VitalsWriter>(environment_.loop, stores_.meta, session_id_);
  inbox_ = std::make_unique<Watcher<Inbox>>(
      environment_.loop, [this] { return PrepareRead(); }, [this](Inbox inbox) { OnInbox(std::move(inbox)); },
      [this, logged = std::string()](const Status& error) mutable {
        awaits_leader_ = false;
        if (std::exchange(logged, error.message()) != error.message())
          LogWarning("cannot take work: {}", error.message());
      });
}

Watcher<Minion::Inbox>::Read Minion::PrepareRead() const {
  Knowledge known{session_id_, stores_, environment_.self};
  for (const auto& [id, attempt] : attempts_) known.attempts.insert(id);
  return [known, open = environment_.open_deep_store](const Watch& watch) { return ReadInbox(known, open, watch); };
}

Result<Minion::Inbox> Minion::ReadInbox(const Knowledge& known, const DeepStoreOpener& open_deep_store,
                                        const Watch& watch) {
  Metastore& meta = *known.stores.meta;
  Inbox inbox{known.stores.deep};
  if (!inbox.deep_store) {
    TAMP_ASSIGN(inbox.deep_store, Register(known.stores.meta, open_deep_store, known.session_id, known.self, watch));
    if (!inbox.deep_store) return inbox;
  }
  const std::string folder = layout::Inbox(known.session_id);
  TAMP_ASSIGN(inbox.attempts, meta.List(folder, watch));
  std::vector<std::string> unread = inbox.attempts;
  std::erase_if(unread, [&](const std::string& id) {
    return known.attempts.contains(id) || id.ends_with(layout::kWindDownSuffix);
  });
  TAMP_TRY(VisitChildren(meta, folder, unread, [&](const std::string& id, const std::string& data) {
    inbox.new_attempts.emplace(id, Attempt{ReadRecord<WorkOrder>(*inbox.deep_store, layout::Child(folder, id), data)});
    return Status();
  }));
  return inbox;
}

void Minion::OnInbox(Inbox inbox) {
  awaits_leader_ = !inbox.deep_store;
  if (awaits_leader_) return LogInfo("waiting for a controller to lead the cluster");
  if (!registered()) LogInfo("registered as {}", environment_.self.name);
  stores_.deep = std::move(inbox.deep_store);
  std::erase_if(attempts_, [&](const auto& entry) {
    const bool withdrawn = !std::ranges::binary_search(inbox.attempts, entry.first);
    if (withdrawn) entry.second.signals->cancelled = true;
    return withdrawn;
  });
  std::vector<std::string> arrivals;
  arrivals.reserve(inbox.new_attempts.size());
  for (const auto& [id, attempt] : inbox.new_attempts) arrivals.push_back(id);
  attempts_.merge(inbox.new_attempts);
  for (const auto& [id, attempt] : attempts_) {
    attempt.signals->winding_down =
        draining_ || std::ranges::binary_search(inbox.attempts, id + std::string(layout::kWindDownSuffix));
  }
  StartAttempts();
  for (const std::string& id : arrivals) {
    if (attempts_.at(id).taken_up) continue;
    scope_.Post([this, id] { Decline(id, "a cancelled subtask has not stopped, and holds its slot"); }, kSlotWait);
  }
  if (!occupants_.empty()) PublishNews();
  CheckDrained();
}

// An attempt is named in the vitals before it begins, so that a crash which it causes is laid to it.
void Minion::StartAttempts() {
  std::vector<std::string> admitted;
  // Ingestion comes last, as it alone can take the spare slot.
  for (const bool ingests : {false, true}) {
    for (auto& [id, attempt] : attempts_) {
      if (draining_) Decline(id, "it is shutting down");
      if (attempt.taken_up || (attempt.order.ok() && Ingests(*attempt.order)) != ingests) continue;
      const auto in_spare = std::ranges::count_if(occupants_, [](const auto& entry) { return entry.second.spare; });
      const bool full = running() - in_spare >= slots();
      if (full && (in_spare > 0 || !ingests)) continue;
      attempt.taken_up = true;
      attempt.signals->in_spare_slot = full;
      occupants_[id] = {.spare = full};
      admitted.push_back(id);
    }
  }
  if (admitted.empty()) return;
  vitals_->Publish(Vitals(), [this, admitted] {
    for (const std::string& id : admitted) Launch(id);
  });
}

void Minion::Launch(const std::string& attempt_id) {
  const auto found = attempts_.find(attempt_id);
  if (found == attempts_.end()) {
    occupants_.erase(attempt_id);
    return StartAttempts();
  }
  occupants_.at(attempt_id).launched = true;
  scope_.Await([run = environment_.run, order = std::move(found->second.order), deep = stores_.deep,
                signals = found->second.signals, ids = environment_.ids.Fork(),
                memory = environment_.memory_in_use] { return Work(run, order, *deep, *signals, ids, memory); },
               [this, attempt_id](std::string report) {
                 occupants_.erase(attempt_id);
                 SendReport(attempt_id, std::move(report));
                 StartAttempts();
               });
  if (!watching_memory_) WatchMemory();
}

void Minion::Decline(const std::string& attempt_id, std::string why) {
  const auto found = attempts_.find(attempt_id);
  if (found == attempts_.end() || std::exchange(found->second.taken_up, true)) return;
  SendReport(attempt_id, Encode(Report{.error = std::move(why), .declined = true}));
}

MinionVitals Minion::Vitals() const {
  MinionVitals vitals{.memory_bytes = environment_.memory_in_use()};
  if (gave_up_) return vitals;
  for (const auto& [id, occupant] : occupants_) {
    vitals.begun.push_back(id);
    if (occupant.launched && !attempts_.contains(id)) ++vitals.withdrawn;
  }
  return vitals;
}

void Minion::PublishNews() {
  if (!registered() || gave_up_) return;
  if (MinionVitals vitals = Vitals(); vitals_->IsNews(vitals)) vitals_->Publish(std::move(vitals));
}

void Minion::WatchMemory() {
  PublishNews();
  watching_memory_ = !occupants_.empty();
  if (watching_memory_) scope_.Post([this] { WatchMemory(); }, kMemoryInterval);
}

void Minion::SendReport(const std::string& attempt_id, std::string report) {
  outbox_[attempt_id] = std::move(report);
  if (!sending_) EmptyOutbox();
}

// A report is stored only while the assignment stands, and the leader deletes the two together, so sending it
// again after a lost reply cannot make it count twice. Those that gather during one write share the next.
void Minion::EmptyOutbox() {
  std::erase_if(outbox_, [&](const auto& entry) { return !attempts_.contains(entry.first); });
  sending_ = !outbox_.empty();
  if (!sending_) return;
  std::vector<std::string> sent;
  std::vector<Op> ops;
  size_t bytes = 0;
  for (const auto& [attempt_id, report] : outbox_) {
    if (bytes > kMaxInlineRecordBytes) break;
    ops.push_back(Op::Check(layout::Assignment(session_id_, attempt_id)));
    ops.push_back(Op::Create(layout::ReportNode(attempt_id), report));
    bytes += ops.back().bytes();
    sent.push_back(attempt_id);
  }
  scope_.Await([meta = stores_.meta, ops = std::move(ops)] { return StoreReports(*meta, ops); },
               [this, sent](const Status& stored) {
                 if (!stored.ok()) return scope_.Post([this] { EmptyOutbox(); }, kRetryDelay);
                 for (const std::string& id : sent) {
                   outbox_.erase(id);
                   if (const auto found = attempts_.find(id); found != attempts_.end()) found->second.reported = true;
                 }
                 EmptyOutbox();
                 CheckDrained();
               });
}

void Minion::Drain(Millis patience, Callback done) {
  draining_ = true;
  on_drained_ = std::move(done);
  if (!registered()) return EndDrain();
  // If this is lost, whatever else arrives is declined.
  scope_.Await(
      [meta = stores_.meta, op = Op::CreateEphemeral(layout::Leaving(session_id_), "")] { return meta->Multi({op}); },
      [](const Status&) {});
  for (const auto& [id, attempt] : attempts_) attempt.signals->winding_down = true;
  StartAttempts();
  CheckDrained();
  scope_.Post(
      [this] {
        if (!on_drained_) return;
        gave_up_ = true;
        inbox_.reset();
        CancelAll();
        vitals_->Publish(Vitals(), [this] { EndDrain(); });
        scope_.Post([this] { EndDrain(); }, kReceiptWait);
      },
      patience);
}

void Minion::CheckDrained() {
  if (!on_drained_ || gave_up_) return;
  if (attempts_.empty()) return EndDrain();
  if (std::ranges::all_of(attempts_, [](const auto& entry) { return entry.second.reported; }))
    scope_.Post([this] { EndDrain(); }, kReceiptWait);
}

void Minion::EndDrain() {
  if (on_drained_) std::exchange(on_drained_, nullptr)();
}

}  // namespace tamp::minion
