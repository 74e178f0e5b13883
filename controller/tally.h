#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "common/catalog/records.h"

namespace tamp::controller {

enum class TaskState : uint8_t { kNotStarted, kInProgress, kCompleted, kFailed, kAborted };

// Sums up some subtasks, so that nobody has to walk through a backlog to say how it stands.
class Tally {
 public:
  void Add(const Subtask& subtask);
  // Before the subtask changes. The times stay as they are.
  void Remove(const Subtask& subtask);
  void Merge(const Tally& other);

  int64_t In(SubtaskState state) const { return by_state_.at(static_cast<size_t>(state)); }
  int64_t total() const { return total_; }
  int64_t parked() const { return parked_; }
  int64_t unfinished() const { return In(SubtaskState::kWaiting) + In(SubtaskState::kRunning); }
  // Nothing runs, waits or holds a claim.
  bool settled() const { return unfinished() == 0 && parked_ == 0; }

  TaskState state() const;
  std::optional<Instant> first_start() const { return first_start_; }
  // When the last subtask ended, if all have.
  std::optional<Instant> finish_time() const { return unfinished() == 0 ? last_finish_ : std::nullopt; }

 private:
  void Count(const Subtask& subtask, int64_t step);
  void Span(std::optional<Instant> started, std::optional<Instant> finished);

  std::array<int64_t, static_cast<size_t>(SubtaskState::kAborted) + 1> by_state_{};
  int64_t total_ = 0;
  int64_t parked_ = 0;
  int64_t untouched_ = 0;
  std::optional<Instant> first_start_;
  std::optional<Instant> last_finish_;
};

}  // namespace tamp::controller
