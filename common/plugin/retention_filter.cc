#include "common/plugin/retention_filter.h"

#include "common/model/retention.h"

namespace tamp {
namespace {

Millis ReadBuffer(const StringMap& task_config, std::vector<std::string>& warnings) {
  const std::string text = Lookup(task_config, kRetentionBufferKey).value_or("");
  const Result<Millis> buffer = ParsePeriod(text);
  if (buffer.ok() && *buffer >= Millis(0)) return *buffer;
  warnings.push_back(
      fmt::format("{} {} is not a period of zero or more, so it counts as 0", kRetentionBufferKey, Quoted(text)));
  return Millis(0);
}

// The table's policy, shortened by the buffer. Absent where nothing is to be filtered.
std::optional<RetentionPolicy> FilterPolicy(const PlanInput& input, std::vector<std::string>& warnings) {
  const TableConfig& config = input.table.config();
  std::optional<RetentionPolicy> policy = RetentionPolicyOf(config, input.cluster);
  if (!policy) {
    if (!config.retention_problem.empty()) {
      warnings.push_back(fmt::format("no segment is filtered by retention: {}", config.retention_problem));
    } else if (input.task_config.contains(kRetentionBufferKey)) {
      warnings.push_back(fmt::format("{} has no effect, as the table has no retention", kRetentionBufferKey));
    }
    return std::nullopt;
  }
  const Millis buffer = ReadBuffer(input.task_config, warnings);
  if (buffer >= policy->retention) {
    warnings.push_back(fmt::format("no segment is filtered by retention: {} {} is not shorter than the retention of {}",
                                   kRetentionBufferKey, FormatPeriod(buffer), FormatPeriod(policy->retention)));
    return std::nullopt;
  }
  policy->retention -= buffer;
  return policy;
}

}  // namespace

std::vector<const Segment*> SegmentsWithinRetention(const PlanInput& input, Plan& plan) {
  const std::optional<RetentionPolicy> policy = FilterPolicy(input, plan.warnings);
  std::vector<const Segment*> kept;
  size_t ageless = 0;
  for (const auto& [name, segment] : input.table.segments) {
    if (policy && IsPastRetention(segment, *policy, input.now)) {
      plan.skipped.push_back(
          {name, kNearRetention,
           fmt::format("older than {}, the retention less its buffer", FormatPeriod(policy->retention))});
      continue;
    }
    if (policy && !AgeBasis(segment, *policy)) ++ageless;
    kept.push_back(&segment);
  }
  if (ageless > 0) {
    plan.warnings.push_back(fmt::format(
        "{} segment(s) have no valid end time, so retention never applies to them; set {} to use their creation time",
        ageless, kCreationTimeFallbackKey));
  }
  return kept;
}

}  // namespace tamp
