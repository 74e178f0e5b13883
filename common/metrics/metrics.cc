#include "common/metrics/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace tamp {

struct Metrics::State {
  prometheus::Registry kept;
};

Metrics::Metrics() : state_(std::make_unique<State>()) {}
Metrics::~Metrics() = default;

void Metrics::Count(const Metric& counter, const Labels& labels, double amount) {
  prometheus::BuildCounter().Name(counter.name).Help(counter.help).Register(state_->kept).Add(labels).Increment(amount);
}

void Metrics::Observe(const Metric& histogram, const Labels& labels, std::chrono::duration<double> took) {
  const prometheus::Histogram::BucketBoundaries seconds{0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3600};
  prometheus::BuildHistogram()
      .Name(histogram.name)
      .Help(histogram.help)
      .Register(state_->kept)
      .Add(labels, seconds)
      .Observe(took.count());
}

void Metrics::Fix(const Metric& gauge, const Labels& labels, double value) {
  prometheus::BuildGauge().Name(gauge.name).Help(gauge.help).Register(state_->kept).Add(labels).Set(value);
}

std::string Metrics::Render(const std::vector<GaugeReading>& gauges) const {
  prometheus::Registry readings;
  for (const auto& [metric, labels, value] : gauges) {
    prometheus::BuildGauge().Name(metric.name).Help(metric.help).Register(readings).Add(labels).Set(value);
  }
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(readings.Collect()) + serializer.Serialize(state_->kept.Collect());
}

}  // namespace tamp
