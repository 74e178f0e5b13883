#include "controller/controller.h"

#include "common/base/log.h"
#include "common/catalog/layout.h"
#include "controller/follower.h"
#include "controller/leader.h"

namespace tamp::controller {

// Either another controller leads, or this one has won.
struct Controller::Standing {
  std::optional<std::string> other_leader_url;
  Fence fence;
  std::shared_ptr<StoredCluster> won;
};

namespace {

// From here on, every write of an earlier leader is refused.
Result<Fence> BeginEpoch(Metastore& store) {
  TAMP_ASSIGN(const std::optional<Node> node, store.Get(layout::kEpoch, nullptr));
  if (!node) return Corrupt("the metastore has lost {}", layout::kEpoch);
  TAMP_ASSIGN(const auto last, Decode<EpochRecord>(node->data).In(layout::kEpoch));
  const Status begun = store.Multi({Op::Set(layout::kEpoch, Encode(EpochRecord{last.epoch + 1, ""}), node->version)});
  if (begun.code() == Code::kConflict) return Unavailable("an earlier leader was still writing");
  TAMP_TRY(begun);
  return Fence{last.epoch + 1, static_cast<int32_t>(int64_t{node->version} + 1)};
}

}  // namespace

Controller::Controller(Environment environment)
    : environment_(std::move(environment)),
      scope_(environment_.loop),
      sessions_(std::make_unique<SessionKeeper>(environment_.loop, environment_.connect,
                                                [this](auto session) { OnSession(std::move(session)); })) {}

Controller::~Controller() = default;

// Safe to repeat after any error: the seat names the session that holds it, so a lost reply is found out by reading.
Result<Controller::Standing> Controller::Campaign(const Stores& stores, const LeaderRecord& self, IdSource ids,
                                                  const Watch& watch) {
  TAMP_TRY(JoinCluster(stores, ids));
  const Status seated = stores.meta->Multi({Op::CreateEphemeral(layout::kLeader, Encode(self))});
  if (seated.code() != Code::kConflict) TAMP_TRY(seated);
  TAMP_ASSIGN(const std::optional<Node> seat, stores.meta->Get(layout::kLeader, watch));
  if (!seat) return Unavailable("the leader has just left");
  TAMP_ASSIGN(const auto holder, Decode<LeaderRecord>(seat->data).In(layout::kLeader));
  if (holder.session != self.session) return Standing{.other_leader_url = holder.url};

  TAMP_ASSIGN(const Fence fence, BeginEpoch(*stores.meta));
  Result<StoredCluster> stored = LoadCluster(stores);
  // What looks like damage may be the work of a leader that took over while this one was loading.
  if (!stored.ok() && !stores.meta->Multi({Op::Check(layout::kEpoch, fence.version)}).ok()) {
    return Unavailable("the lead was lost while the cluster was loading");
  }
  TAMP_TRY(stored);
  return Standing{.fence = fence, .won = std::make_shared<StoredCluster>(std::move(*stored))};
}

void Controller::OnSession(std::shared_ptr<Metastore> session) {
  leader_.reset();
  follower_.reset();
  election_.reset();
  other_leader_url_.reset();
  if (!session) return;
  const Stores stores{std::move(session), environment_.deep_store};
  const std::string& announced = environment_.announced_store;
  const LeaderRecord self{environment_.ids.Uuid(), environment_.url,
                          announced.empty() ? stores.deep->Uri("") : announced};
  election_ = std::make_unique<Watcher<Standing>>(
      environment_.loop,
      [this, stores, self] {
        // The seat has changed, so whoever led before no longer does.
        leader_.reset();
        other_leader_url_.reset();
        return [stores, self, ids = environment_.ids.Fork()](const Watch& watch) {
          return Campaign(stores, self, ids, watch);
        };
      },
      [this, stores](Standing standing) { OnStanding(stores, std::move(standing)); },
      [this](const Status& error) { OnError(error); });
}

void Controller::OnStanding(const Stores& stores, Standing standing) {
  has_joined_ = true;
  last_error_.clear();
  if (!standing.won) {
    LogInfo("standing by; the leader is {}", standing.other_leader_url.value_or(""));
    // With our own address it is this controller's previous run, whose session has yet to expire.
    if (standing.other_leader_url != environment_.url) other_leader_url_ = std::move(standing.other_leader_url);
    if (!follower_) follower_ = std::make_unique<Follower>(environment_.loop, stores);
    return;
  }
  follower_.reset();
  LogInfo("leading in epoch {}, with {} table(s)", standing.fence.epoch, standing.won->tables.size());
  const Leader::Parts parts{environment_.loop,       stores,
                            environment_.plugins,    environment_.metrics,
                            environment_.ids.Fork(), environment_.outside};
  leader_ = std::make_unique<Leader>(parts, standing.fence, std::move(*standing.won), [this](const Status& why) {
    LogWarning("giving up the lead, as a write was refused: {}", why.message());
    if (sessions_) sessions_->Restart();
  });
}

void Controller::OnError(const Status& error) {
  // Stores that have worked may work again. Giving up the session lets another controller try meanwhile.
  if (error.code() == Code::kIo && (has_joined_ || environment_.is_outage(error))) {
    if (std::exchange(last_error_, error.message()) != error.message()) LogWarning("cannot lead: {}", error.message());
    if (sessions_) sessions_->Restart();
    return;
  }
  scope_.Post([this, error] {
    OnSession(nullptr);
    sessions_.reset();
    environment_.on_fatal(error);
  });
}

}  // namespace tamp::controller
