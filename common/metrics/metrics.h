#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tamp {

struct Metric {
  const char* name;
  const char* help;
};

using Labels = std::map<std::string, std::string>;

// A figure that is worked out when metrics are read, so it cannot go stale.
struct GaugeReading {
  Metric metric;
  Labels labels;
  double value = 0;
};

// A process's counters and histograms. Safe from any thread.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void Count(const Metric& counter, const Labels& labels, double amount = 1);
  void Observe(const Metric& histogram, const Labels& labels, std::chrono::duration<double> took);
  // For a gauge that never changes.
  void Fix(const Metric& gauge, const Labels& labels, double value);

  // All of those and these gauges, in Prometheus's text format.
  std::string Render(const std::vector<GaugeReading>& gauges) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

inline constexpr const char* kMetricsContentType = "text/plain; version=0.0.4; charset=utf-8";

}  // namespace tamp
