#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "plugins/stream_join/config.h"

namespace tamp::stream_join {

inline constexpr int64_t kNoClock = -1;

// The part of the changelog's partition that gives the store.
struct ChangelogRange {
  std::string topic;  // Empty before the first subtask.
  OffsetRange offsets;
  std::string attempt;  // The last committed one that wrote to it. Empty if none has.
  int64_t records = 0;  // Those of committed attempts.

  bool operator==(const ChangelogRange&) const = default;
};

// One topic has been behind the other, which had reached `time`, and has had no record since then.
struct Lead {
  Side behind = Side::kLeft;
  int64_t time = 0;
  Instant since;

  bool operator==(const Lead&) const = default;
};

// One partition's entry in the task type's state. It is a stored format, and commits with the offsets and the rows.
struct JoinState {
  BySide<std::string> topics;
  int64_t partitions = 0;                      // Of each.
  BySide<int64_t> clocks{kNoClock, kNoClock};  // The largest timestamp that each has had.
  std::optional<Lead> lead;
  BySide<std::optional<int64_t>> oldest;  // The smallest timestamp that waits.
  Contents contents;
  ChangelogRange changelog;
  bool stopped_short = false;  // The latest subtask left some of its range unread.
  std::string minion;          // Which has the store.

  bool operator==(const JoinState&) const = default;
};

inline std::string StateKey(int32_t partition) { return "partition." + std::to_string(partition); }
// A subtask's configs.
inline constexpr const char* kStateConfig = "state";
inline constexpr const char* kPlannedAtConfig = "plannedAtMs";

std::string WriteState(const JoinState& state);
Result<JoinState> ReadState(std::string_view text);

// Whether a waiting record's window has closed under these clocks.
bool HasClosed(const JoinState& state, const BySide<int64_t>& clocks, const JoinRules& rules);
// The lead, if it has lasted for so long that its topic counts as idle.
std::optional<Lead> RipeLead(const JoinState& state, Millis idle_period, Instant now);
// After a subtask that was planned at `planned_at`, has brought the clocks to `clocks`, and has read these records.
std::optional<Lead> NextLead(const std::optional<Lead>& before, const BySide<int64_t>& clocks,
                             const BySide<int64_t>& records, Instant planned_at);

}  // namespace tamp::stream_join
