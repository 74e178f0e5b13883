#include "common/health/providers.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/health/prober.h"

namespace tamp::health {

void ErrorSignals::Report(const Target& target, const std::string& reason, Instant seen) {
  History& history = targets_[target];
  if (history.last_good_probe > seen) return;
  history.error_seen = history.error ? std::max(history.error_seen, seen) : seen;
  history.error = reason;
  on_signal(target);
}

std::optional<std::string> ErrorSignals::Objection(const Target& target) const {
  const auto found = targets_.find(target);
  return found == targets_.end() ? std::nullopt : found->second.error;
}

void ErrorSignals::OnProbeSucceeded(const Target& target, Instant began) {
  History& history = targets_[target];
  history.last_good_probe = began;
  if (began >= history.error_seen) history.error.reset();
}

void ErrorSignals::OnForgotten(const Target& target) { targets_.erase(target); }

class UrlSignals::Impl {
 public:
  Impl(UrlSignals& provider, EventLoop& loop, Check check)
      : provider_(provider), loop_(loop), check_(std::move(check)) {}

  void Poll(const std::set<std::string>& urls) {
    std::vector<std::string> dropped;
    for (const auto& [url, polled] : urls_) {
      if (!urls.contains(url)) dropped.push_back(url);
    }
    for (const std::string& url : dropped) urls_.erase(url);
    for (const std::string& url : urls) Add(url);
    for (const std::string& url : dropped) provider_.on_signal({Category::kBroker, url});
  }

  void Configure(const Settings& settings) {
    const bool switched = std::exchange(settings_, settings).enabled != settings.enabled;
    for (auto& [url, polled] : urls_) {
      if (switched) Restart(polled);
      polled.prober.SetInterval(settings.probe_interval);
    }
  }

  std::optional<std::string> Objection(const Target& target) const {
    const auto found = urls_.find(target.address);
    return target.category == Category::kBroker && found != urls_.end() ? found->second.failure : std::nullopt;
  }

  // Whether it is news. The monitor's probes get the same URL, so they count as polls.
  bool Take(const std::string& url, const Status& outcome, Instant began) {
    const auto found = urls_.find(url);
    if (found == urls_.end() || found->second.latest > began) return false;
    found->second.latest = began;
    found->second.failure = outcome.ok() ? std::nullopt : std::optional(outcome.message());
    return true;
  }

 private:
  struct Polled {
    Polled(EventLoop& loop, Prober::OnOutcome on_outcome) : prober(loop, std::move(on_outcome)) {}

    Prober prober;
    std::optional<Instant> latest;  // When the poll that `failure` comes from began.
    std::optional<std::string> failure;
  };

  void Add(const std::string& url) {
    const auto [entry, is_new] = urls_.try_emplace(url, loop_, [this, url](const Status& outcome, Instant began) {
      if (Take(url, outcome, began)) provider_.on_signal({Category::kBroker, url});
    });
    if (!is_new) return;
    entry->second.prober.probe = [check = check_, url](Millis deadline) { return check(url, deadline); };
    Restart(entry->second);
  }

  void Restart(Polled& polled) const {
    polled.prober.Stop();
    polled.failure.reset();
    if (settings_.enabled) polled.prober.Start(settings_.probe_interval, Millis(0));
  }

  UrlSignals& provider_;
  EventLoop& loop_;
  const Check check_;
  Settings settings_;
  std::map<std::string, Polled> urls_;
};

UrlSignals::UrlSignals(EventLoop& loop, Check check) : impl_(std::make_unique<Impl>(*this, loop, std::move(check))) {}

UrlSignals::~UrlSignals() = default;

void UrlSignals::Poll(const std::set<std::string>& urls) { impl_->Poll(urls); }

std::optional<std::string> UrlSignals::Objection(const Target& target) const { return impl_->Objection(target); }

void UrlSignals::OnProbeSucceeded(const Target& target, Instant began) {
  if (target.category == Category::kBroker) impl_->Take(target.address, Status(), began);
}

void UrlSignals::OnSettings(const Settings& settings) { impl_->Configure(settings); }

}  // namespace tamp::health
