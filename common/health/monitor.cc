#include "common/health/monitor.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/health/flapping.h"
#include "common/health/prober.h"

namespace tamp::health {
namespace {

constexpr Metric kProbes{"tamp_health_probes_total", "Probes of targets that are unhealthy or new, by outcome."};
constexpr Metric kTransitions{"tamp_health_transitions_total", "Times that a target went down or came back."};
constexpr size_t kMostReasonBytes = 400;

// A reason may quote whatever a peer sent.
std::string Presentable(std::string_view reason) {
  const std::string printable = Printable(Prefix(reason, kMostReasonBytes + 4));
  const std::string_view shown = Prefix(printable, kMostReasonBytes);
  return fmt::format("{}{}", shown, shown.size() < printable.size() ? "..." : "");
}

std::string NameOf(const Target& target) { return fmt::format("{} {}", CategoryName(target.category), target.address); }

// What the monitor knows of a target besides its status.
struct Watch {
  Watch(EventLoop& loop, Prober::OnOutcome on_outcome) : prober(loop, std::move(on_outcome)) {}

  Prober prober;
  bool known_healthy = false;
  Flapping flapping;
  std::optional<Instant> passed;      // When the latest probe began, if it succeeded.
  std::optional<Instant> good_since;  // When the first probe began that has succeeded since the latest bad news.
  std::string bad_news;               // The latest.
};

}  // namespace

std::string_view CategoryName(Category category) {
  if (category == Category::kBroker) return "BROKER";
  return category == Category::kMetadataService ? "METADATA_SERVICE" : "DEEP_STORE";
}

// Listeners are told last, when every change is complete, so they may call back into the monitor.
class Monitor::Impl {
 public:
  Impl(EventLoop& loop, Metrics& metrics) : loop_(loop), metrics_(metrics) {}
  ~Impl() {
    for (const auto& provider : providers_) provider->on_signal = [](const Target&) {};
  }

  void Configure(const Settings& settings) {
    if (settings == settings_) return;
    const bool switched = std::exchange(settings_, settings).enabled != settings.enabled;
    TellProviders([&](SignalProvider& provider) { provider.OnSettings(settings); });
    for (auto& [target, watch] : watches_) {
      if (!switched) {
        watch.prober.SetInterval(settings.probe_interval);
        Judge(target, watch);
        continue;
      }
      Forget(target);
      Begin(target, watch);
    }
    Notify();
  }

  void AddProvider(std::shared_ptr<SignalProvider> provider) {
    if (std::ranges::count(providers_, provider) > 0) return;
    provider->on_signal = [this](const Target& target) { OnSignal(target); };
    provider->OnSettings(settings_);
    providers_.push_back(std::move(provider));
    for (auto& [target, watch] : watches_) Judge(target, watch);
    Notify();
  }

  void Track(std::map<Target, Tracking> targets) {
    std::erase_if(statuses, [&](const auto& entry) {
      if (targets.contains(entry.first)) return false;
      watches_.erase(entry.first);
      Forget(entry.first);
      return true;
    });
    for (auto& [target, tracking] : targets) {
      const auto [entry, is_new] = watches_.try_emplace(
          target, loop_,
          [this, probed = target](const Status& outcome, Instant began) { OnProbe(probed, outcome, began); });
      Watch& watch = entry->second;
      watch.prober.probe = std::move(tracking.probe);
      watch.known_healthy = tracking.known_healthy;
      if (!is_new) continue;
      statuses[target] = {FirstState(watch), loop_.Now()};
      Begin(target, watch);
    }
    Notify();
  }

  std::map<Target, TargetStatus> statuses;
  std::vector<Listener*> listeners;

 private:
  State FirstState(const Watch& watch) const {
    return watch.known_healthy || !settings_.enabled ? State::kHealthy : State::kUnprobed;
  }

  void Begin(const Target& target, Watch& watch) {
    watch.prober.Stop();
    watch.flapping = {};
    watch.passed = watch.good_since = std::nullopt;
    const State state = FirstState(watch);
    Move(target, state);
    if (state == State::kUnprobed) watch.prober.Start(settings_.probe_interval, Millis(0));
    Judge(target, watch);
  }

  void Forget(const Target& target) {
    TellProviders([&](SignalProvider& provider) { provider.OnForgotten(target); });
  }

  // Signals that they send in reply are left out, as the caller goes on to judge the targets concerned.
  void TellProviders(const std::function<void(SignalProvider&)>& tell) {
    telling_providers_ = true;
    for (const auto& provider : providers_) tell(*provider);
    telling_providers_ = false;
  }

  void OnSignal(const Target& target) {
    const auto found = watches_.find(target);
    if (found == watches_.end() || telling_providers_) return;
    Judge(found->first, found->second);
    Notify();
  }

  void OnProbe(const Target& target, const Status& outcome, Instant began) {
    Count(kProbes, target, {"outcome", outcome.ok() ? "success" : "failure"});
    Watch& watch = watches_.at(target);
    if (outcome.ok()) {
      TellProviders([&](SignalProvider& provider) { provider.OnProbeSucceeded(target, began); });
      watch.passed = began;
      watch.good_since = watch.good_since.value_or(began);
      Judge(target, watch);
    } else {
      watch.passed.reset();
      TakeBadNews(target, watch, outcome.message());
    }
    Notify();
  }

  std::optional<std::string> Objection(const Target& target) const {
    for (const auto& provider : providers_) {
      if (std::optional<std::string> objection = provider->Objection(target)) return objection;
    }
    return std::nullopt;
  }

  void Judge(const Target& target, Watch& watch) {
    if (!settings_.enabled) return;
    if (const std::optional<std::string> objection = Objection(target)) {
      return TakeBadNews(target, watch, *objection);
    }
    if (!watch.passed) return;
    TargetStatus& status = statuses.at(target);
    const Millis trial = watch.flapping.Trial(settings_.probe_interval);
    if (*watch.passed - watch.good_since.value_or(*watch.passed) < trial) {
      status.reason = Presentable(fmt::format("it is flapping, and has to stay up for {}; before that: {}",
                                              FormatPeriod(trial), watch.bad_news));
      return;
    }
    if (status.state == State::kUnhealthy) watch.flapping.OnRecovered(loop_.Now());
    watch.passed.reset();
    watch.prober.Stop();
    Move(target, State::kHealthy);
  }

  void TakeBadNews(const Target& target, Watch& watch, std::string_view news) {
    watch.bad_news = Presentable(news);
    watch.good_since.reset();
    if (statuses.at(target).state == State::kHealthy) {
      watch.flapping.OnDown(loop_.Now());
      watch.prober.Start(settings_.probe_interval, settings_.probe_interval);
    }
    Move(target, State::kUnhealthy, watch.bad_news);
  }

  void Move(const Target& target, State state, const std::string& reason = "") {
    TargetStatus& status = statuses.at(target);
    status.reason = reason;
    if (status.state == state) return;
    if (state == State::kUnhealthy) {
      LogWarning("{} is unhealthy: {}", NameOf(target), reason);
      Count(kTransitions, target, {"to", "UNHEALTHY"});
    } else if (status.state == State::kUnhealthy) {
      LogInfo("{} {}", NameOf(target),
              settings_.enabled ? "is healthy again" : "counts as healthy: the monitor is off");
      Count(kTransitions, target, {"to", "HEALTHY"});
    }
    status.state = state;
    status.since = loop_.Now();
    news_.emplace_back(target, status);
  }

  void Count(const Metric& counter, const Target& target, const Labels::value_type& label) {
    metrics_.Count(counter,
                   {{"category", std::string(CategoryName(target.category))}, {"address", target.address}, label});
  }

  // What a listener sets off waits its turn, so that all hear of transitions in the order that they happened.
  void Notify() {
    if (std::exchange(notifying_, true)) return;
    for (; !news_.empty(); news_.pop_front()) {
      for (Listener* listener : std::vector(listeners)) {
        if (std::ranges::count(listeners, listener) > 0)
          listener->OnTransition(news_.front().first, news_.front().second);
      }
    }
    notifying_ = false;
  }

  EventLoop& loop_;
  Metrics& metrics_;
  Settings settings_;
  std::vector<std::shared_ptr<SignalProvider>> providers_;
  std::map<Target, Watch> watches_;
  std::deque<std::pair<Target, TargetStatus>> news_;
  bool notifying_ = false;
  bool telling_providers_ = false;
};

Monitor::Monitor(EventLoop& loop, Metrics& metrics) : impl_(std::make_unique<Impl>(loop, metrics)) {}

Monitor::~Monitor() = default;

void Monitor::Configure(const Settings& settings) { impl_->Configure(settings); }

void Monitor::AddProvider(std::shared_ptr<SignalProvider> provider) { impl_->AddProvider(std::move(provider)); }

void Monitor::Track(std::map<Target, Tracking> targets) { impl_->Track(std::move(targets)); }

void Monitor::AddListener(Listener* listener) {
  if (std::ranges::count(impl_->listeners, listener) == 0) impl_->listeners.push_back(listener);
}

void Monitor::RemoveListener(Listener* listener) { std::erase(impl_->listeners, listener); }

const std::map<Target, TargetStatus>& Monitor::statuses() const { return impl_->statuses; }

}  // namespace tamp::health
