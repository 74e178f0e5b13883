#include "controller/tally.h"

#include <algorithm>

namespace tamp::controller {

void Tally::Add(const Subtask& subtask) {
  Count(subtask, 1);
  Span(subtask.started, subtask.finished);
}

void Tally::Remove(const Subtask& subtask) { Count(subtask, -1); }

void Tally::Merge(const Tally& other) {
  for (size_t state = 0; state < by_state_.size(); ++state) by_state_.at(state) += other.by_state_.at(state);
  total_ += other.total_;
  parked_ += other.parked_;
  untouched_ += other.untouched_;
  Span(other.first_start_, other.last_finish_);
}

TaskState Tally::state() const {
  if (unfinished() > 0) return untouched_ == total_ ? TaskState::kNotStarted : TaskState::kInProgress;
  if (In(SubtaskState::kFailed) + In(SubtaskState::kTimedOut) > 0) return TaskState::kFailed;
  return In(SubtaskState::kAborted) > 0 ? TaskState::kAborted : TaskState::kCompleted;
}

void Tally::Count(const Subtask& subtask, int64_t step) {
  by_state_.at(static_cast<size_t>(subtask.state)) += step;
  total_ += step;
  if (subtask.parked) parked_ += step;
  if (subtask.state == SubtaskState::kWaiting && subtask.attempts == 0) untouched_ += step;
}

void Tally::Span(std::optional<Instant> started, std::optional<Instant> finished) {
  if (started && (!first_start_ || started < first_start_)) first_start_ = started;
  last_finish_ = std::max(last_finish_, finished);
}

}  // namespace tamp::controller
