#include "plugins/upsert_compaction/screen.h"

#include "plugins/upsert_compaction/generator.h"

namespace tamp::upsert_compaction {

Screen::Screen(const PlanInput& input, std::string_view task_type, const TaskConfig& config)
    : input_(input), config_(config) {
  for (const UnfinishedSubtask& subtask : input.unfinished) {
    for (const std::string& name : subtask.spec->segments) claims_[name] = subtask.name;
    if (subtask.task_type == task_type && !subtask.parked) busy_with_ = subtask.name;
  }
}

std::optional<Candidate> Screen::Admit(const Segment& segment, Plan& plan) const {
  if (std::optional<Skip> skip = ReasonToWait(segment)) {
    plan.skipped.push_back(std::move(*skip));
    return std::nullopt;
  }
  const RowStanding rows = StandingOf(segment, input_.table.keys);
  const int64_t invalid = rows.superseded + (config_.rewrite.drops_deletes ? rows.deletes : 0);
  if (invalid == segment.rows) plan.spent.push_back(segment.name);
  return Candidate{&segment, segment.rows - invalid, invalid};
}

std::optional<Skip> Screen::ReasonToWait(const Segment& segment) const {
  if (const auto claim = claims_.find(segment.name); claim != claims_.end()) {
    return Skip{segment.name, kClaimed, fmt::format("by {}", claim->second)};
  }
  if (const Instant end = segment.time ? segment.time->end : segment.created; end > input_.now - config_.buffer) {
    // With the time check off a segment can hold any number. Keep the arithmetic in range.
    const Instant ready = std::min(end, FromEpochMs(int64_t{1} << 62)) + config_.buffer;
    return Skip{segment.name, kWithinBuffer, fmt::format("it is ready at {}", FormatIso(ready))};
  }
  if (!busy_with_.empty()) return Skip{segment.name, kTableBusy, fmt::format("the table waits for {}", busy_with_)};
  return std::nullopt;
}

}  // namespace tamp::upsert_compaction
