#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "common/plugin/generator.h"
#include "plugins/upsert_compaction/config.h"

namespace tamp::upsert_compaction {

// A segment that a subtask may take, if it has a valid row.
struct Candidate {
  const Segment* segment = nullptr;
  int64_t valid = 0;
  int64_t invalid = 0;
};

// The tests that both task types put a segment through first.
class Screen {
 public:
  Screen(const PlanInput& input, std::string_view task_type, const TaskConfig& config);

  // Absent for a segment that is passed over, which is added to the plan's skips. One with no valid row is added to
  // its spent segments.
  std::optional<Candidate> Admit(const Segment& segment, Plan& plan) const;

 private:
  std::optional<Skip> ReasonToWait(const Segment& segment) const;

  const PlanInput& input_;
  const TaskConfig& config_;
  std::unordered_map<std::string_view, std::string_view> claims_;  // From a segment to its subtask.
  std::string_view busy_with_;                                     // An unfinished subtask of the same type.
};

}  // namespace tamp::upsert_compaction
