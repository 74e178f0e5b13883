#include "minion/minion.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/catalog/layout.h"
#include "common/catalog/stored_cluster.h"

namespace tamp::minion {
namespace {

constexpr Millis kRetryDelay{200};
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

std::string FailureReport(const Status& error) {
  return Encode(Report{.error = std::string(Prefix(error.message(), kMaxErrorBytes)),
                       .bad_input = error.code() == Code::kInvalid,
                       .store_failed = error.code() == Code::kIo});
}

// Blocks for the whole attempt, and gives the data of its report node.
std::string Work(const Runner& run, const Result<WorkOrder>& order, DeepStore& store, const Signals& signals,
                 IdSource ids) {
  if (!order.ok()) return FailureReport(order.status());
  Result<Proposal> proposal = run(*order, store, signals);
  if (!proposal.ok()) return FailureReport(proposal.status());
  std::string report = Encode(Report{.proposal = std::move(*proposal), .table_root = order->table_root});
  const Status stored = MoveOutIfLarge(store, ids, report);
  return stored.ok() ? report : FailureReport(stored);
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
}

void Minion::OnSession(std::shared_ptr<Metastore> session) {
  CancelAll();
  inbox_.reset();
  awaits_leader_ = false;
  stores_ = {std::move(session), nullptr};
  if (!stores_.meta) return;
  session_id_ = environment_.ids.Uuid();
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
  attempts_.merge(inbox.new_attempts);
  for (const auto& [id, attempt] : attempts_) {
    attempt.signals->winding_down =
        std::ranges::binary_search(inbox.attempts, id + std::string(layout::kWindDownSuffix));
  }
  StartAttempts();
}

void Minion::StartAttempts() {
  for (auto& [id, attempt] : attempts_) {
    if (running_ >= environment_.self.slots) return;
    if (std::exchange(attempt.started, true)) continue;
    ++running_;
    scope_.Await(
        [run = environment_.run, order = std::move(attempt.order), deep = stores_.deep, signals = attempt.signals,
         ids = environment_.ids.Fork()] { return Work(run, order, *deep, *signals, ids); },
        [this, attempt_id = id](const std::string& report) {
          --running_;
          SendReport(attempt_id, report);
          StartAttempts();
        });
  }
}

// The report is stored only while the assignment stands, and the leader deletes the two together, so sending it
// again after a lost reply cannot make it count twice. A conflict means that it has arrived or is no longer wanted.
// Either way the attempt's files stay: they may have been committed.
void Minion::SendReport(const std::string& attempt_id, const std::string& report) {
  if (!attempts_.contains(attempt_id)) return;
  const std::vector<Op> ops{Op::Check(layout::Assignment(session_id_, attempt_id)),
                            Op::Create(layout::ReportNode(attempt_id), report)};
  scope_.Await([meta = stores_.meta, ops] { return meta->Multi(ops); },
               [this, attempt_id, report](const Status& sent) {
                 if (sent.ok() || sent.code() == Code::kConflict) return;
                 scope_.Post([this, attempt_id, report] { SendReport(attempt_id, report); }, kRetryDelay);
               });
}

}  // namespace tamp::minion
