#include "minion/counters.h"

namespace tamp::minion {
namespace {

constexpr Metric kAttempts{"tamp_minion_attempts_total", "Attempts that this minion ran, by outcome."};
constexpr Metric kSeconds{"tamp_minion_attempt_seconds_total", "Time spent in attempts."};
constexpr Metric kRowsRead{"tamp_minion_rows_read_total", "Rows read by attempts that made a proposal."};
constexpr Metric kBytesWritten{"tamp_minion_bytes_written_total",
                               "Segment bytes written by attempts that made a proposal."};
constexpr Metric kIndexRebuilds{"tamp_minion_key_index_rebuilds_total",
                                "Partitions whose key index was built anew from their segments."};
constexpr Metric kIndexRowsRead{"tamp_minion_key_index_rows_read_total",
                                "Stored rows read to rebuild a key index or to catch it up."};
constexpr Metric kDuration{"tamp_minion_attempt_duration_seconds", "How long attempts took."};
constexpr Metric kErrors{"tamp_minion_attempt_errors_total", "Attempts that failed, by what was at fault."};
constexpr Metric kRowsCombined{"tamp_minion_rows_combined_total", "Rows that a rollup or a dedup folded into others."};
constexpr Metric kRowsDropped{"tamp_minion_rows_dropped_total", "Rows that were left out on purpose."};
constexpr Metric kBytesRead{"tamp_minion_bytes_read_total", "Bytes of the segments that attempts rewrote."};

double BytesOf(const std::vector<Segment>& segments) {
  int64_t bytes = 0;
  for (const Segment& segment : segments) bytes += segment.bytes;
  return static_cast<double>(bytes);
}

const char* CauseLabel(Code code) {
  if (code == Code::kInvalid) return "input";
  return code == Code::kIo || code == Code::kCorrupt ? "storage" : "other";
}

}  // namespace

void CountAttempt(Metrics& metrics, const WorkOrder& order, const Result<Proposal>& result,
                  std::chrono::duration<double> took) {
  const Labels labels{{"table", order.definition->config.name}, {"task_type", order.task_type}};
  const auto count_with = [&](const Metric& counter, const char* label, const char* value) {
    Labels more = labels;
    more[label] = value;
    metrics.Count(counter, more);
  };
  metrics.Count(kSeconds, labels, took.count());
  metrics.Observe(kDuration, {{"task_type", order.task_type}}, took);
  const Code code = result.status().code();
  count_with(kAttempts, "outcome", result.ok() ? "proposed" : code == Code::kCancelled ? "cancelled" : "failed");
  if (!result.ok()) {
    if (code != Code::kCancelled) count_with(kErrors, "cause", CauseLabel(code));
    return;
  }
  metrics.Count(kRowsRead, labels, static_cast<double>(result->rows.read));
  metrics.Count(kRowsCombined, labels, static_cast<double>(result->rows.combined));
  metrics.Count(kRowsDropped, labels, static_cast<double>(result->rows.dropped));
  metrics.Count(kBytesWritten, labels, BytesOf(result->added));
  if (!result->removed.empty()) metrics.Count(kBytesRead, labels, BytesOf(order.inputs));
}

void CountForPlugin(Metrics& metrics, const WorkOrder& order, const Metric& counter, int64_t amount) {
  metrics.Count(counter, {{"table", order.definition->config.name}, {"task_type", order.task_type}},
                static_cast<double>(amount));
}

void CountCatchUp(Metrics& metrics, const WorkOrder& order, const keys::CatchUpCost& cost) {
  const Labels labels{{"table", order.definition->config.name}};
  metrics.Count(kIndexRebuilds, labels, static_cast<double>(cost.rebuilt_partitions));
  metrics.Count(kIndexRowsRead, labels, static_cast<double>(cost.rows_read));
}

}  // namespace tamp::minion
