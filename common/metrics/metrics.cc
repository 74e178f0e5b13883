#include "common/metrics/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace tamp {

struct Metrics::State {
  prometheus::Registry counters;
};

Metrics::Metrics() : state_(std::make_unique<State>()) {}
Metrics::~Metrics() = default;

void Metrics::Count(const Metric& counter, const Labels& labels, double amount) {
  prometheus::BuildCounter()
      .Name(counter.name)
      .Help(counter.help)
      .Register(state_->counters)
      .Add(labels)
      .Increment(amount);
}

std::string Metrics::Render(const std::vector<GaugeReading>& gauges) const {
  prometheus::Registry readings;
  for (const auto& [metric, labels, value] : gauges) {
    prometheus::BuildGauge().Name(metric.name).Help(metric.help).Register(readings).Add(labels).Set(value);
  }
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(readings.Collect()) + serializer.Serialize(state_->counters.Collect());
}

}  // namespace tamp
