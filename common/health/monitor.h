#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/event_loop.h"
#include "common/base/status.h"
#include "common/metrics/metrics.h"

namespace tamp::health {

enum class Category : uint8_t { kBroker, kMetadataService, kDeepStore };
// BROKER, METADATA_SERVICE or DEEP_STORE.
std::string_view CategoryName(Category category);

// Something that work depends on, and that can be down.
struct Target {
  Category category = Category::kBroker;
  std::string address;

  auto operator<=>(const Target&) const = default;
};

// Blocks, away from the loop, and owns all that it uses. It should return by the deadline.
using Probe = std::function<Status(Millis deadline)>;

struct Tracking {
  Probe probe;
  bool known_healthy = false;  // Otherwise a new target is probed at once, and is kUnprobed until then.
};

enum class State : uint8_t { kUnprobed, kHealthy, kUnhealthy };

struct TargetStatus {
  State state = State::kUnprobed;
  Instant since;
  std::string reason;  // Why it is unhealthy.
};

struct Settings {
  bool enabled = true;
  Millis probe_interval = std::chrono::seconds(5);

  bool operator==(const Settings&) const = default;
};

// A source of bad news about targets. It lives on the monitor's loop.
class SignalProvider {
 public:
  virtual ~SignalProvider() = default;

  // Why it takes the target to be down, if it does.
  virtual std::optional<std::string> Objection(const Target& target) const = 0;
  // A probe that began at this time has succeeded.
  virtual void OnProbeSucceeded(const Target& /*target*/, Instant /*began*/) {}
  virtual void OnForgotten(const Target& /*target*/) {}
  virtual void OnSettings(const Settings& /*settings*/) {}

  // The monitor sets it. The provider calls it when its view of a target may have changed.
  std::function<void(const Target&)> on_signal = [](const Target&) {};
};

class Listener {
 public:
  virtual ~Listener() = default;
  virtual void OnTransition(const Target& target, const TargetStatus& status) = 0;
};

// Knows which targets are up. One turns unhealthy when any provider objects or its first probe fails, and healthy when
// a probe has succeeded and no provider objects. It lives on its loop's thread.
class Monitor {
 public:
  Monitor(EventLoop& loop, Metrics& metrics);
  ~Monitor();

  // While it is off it probes nothing, and every target is healthy. Turned on again, it treats them all as new.
  void Configure(const Settings& settings);
  void AddProvider(std::shared_ptr<SignalProvider> provider);
  // The whole set. A target that it knows keeps its status and takes the new probe.
  void Track(std::map<Target, Tracking> targets);

  // A listener is told once however often it was added. Either call is safe from within a listener.
  void AddListener(Listener* listener);
  void RemoveListener(Listener* listener);

  const std::map<Target, TargetStatus>& statuses() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tamp::health
