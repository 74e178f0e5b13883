#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "common/health/monitor.h"

namespace tamp::health {

// Objects to a target from an error until a probe that began after that error succeeds.
class ErrorSignals final : public SignalProvider {
 public:
  // For an outage alone, never for bad data or settings. `seen` is when the call that failed began: an error from
  // before the latest successful probe is old news, and is ignored.
  void Report(const Target& target, const std::string& reason, Instant seen);

  std::optional<std::string> Objection(const Target& target) const override;
  void OnProbeSucceeded(const Target& target, Instant began) override;
  void OnForgotten(const Target& target) override;

 private:
  struct History {
    std::optional<std::string> error;
    Instant error_seen;
    std::optional<Instant> last_good_probe;
  };
  std::map<Target, History> targets_;
};

// Gets a URL, blocking. Anything but a 2xx reply within the deadline is Unavailable.
Status CheckUrl(const std::string& url, Millis deadline);

// Polls URLs at the probe interval, and objects to the BROKER target of that address while its latest poll has failed.
class UrlSignals final : public SignalProvider {
 public:
  using Check = std::function<Status(const std::string& url, Millis deadline)>;

  UrlSignals(EventLoop& loop, Check check);
  ~UrlSignals() override;

  // The whole set.
  void Poll(const std::set<std::string>& urls);

  std::optional<std::string> Objection(const Target& target) const override;
  void OnProbeSucceeded(const Target& target, Instant began) override;
  void OnSettings(const Settings& settings) override;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// The URLs in a comma list. An error quotes the one that is not http or https, or that holds a user name or password.
Result<std::set<std::string>> ParseHealthUrls(std::string_view list);

}  // namespace tamp::health
