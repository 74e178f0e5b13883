#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/time.h"
#include "common/model/stream_config.h"

// How far a table has read its topics. It changes in the same commits as the rows.
namespace tamp {

// A record that was read. Finding another in its place shows that the topic is no longer the same one.
struct RecordMark {
  int64_t offset = 0;
  uint64_t fingerprint = 0;

  bool operator==(const RecordMark&) const = default;
};

enum class HaltCause : uint8_t { kBadRecord, kUnknownField, kOffsetsLost, kTopicReplaced, kPartitionsChanged };
inline constexpr std::array<std::string_view, 5> kHaltCauseNames{"BAD_RECORD", "UNKNOWN_FIELD", "OFFSETS_LOST",
                                                                 "TOPIC_REPLACED", "PARTITIONS_CHANGED"};
inline std::string_view HaltCauseName(HaltCause cause) { return kHaltCauseNames.at(static_cast<size_t>(cause)); }

// Why a partition is not read until someone resumes it.
struct Halt {
  HaltCause cause = HaltCause::kBadRecord;
  std::string detail;  // For a person: the offsets and what is wrong. At most 1000 bytes.

  bool operator==(const Halt&) const = default;
};

// From `first` up to but not including `end`.
struct OffsetRange {
  int64_t first = 0;
  int64_t end = 0;

  bool operator==(const OffsetRange&) const = default;
};

struct StreamPosition {
  int64_t next_offset = 0;
  std::optional<RecordMark> last_record;
  Instant committed_at;
  std::optional<StreamSeek> seek;  // While it is set, the partition waits for the leader to look up its offset.
  std::optional<Halt> halt;
  bool absent = false;    // The topic has been re-created without this partition.
  bool doubtful = false;  // The partition was seen to be gone, so reading goes on only if its last record is found.

  std::optional<OffsetRange> lost;  // The latest offsets that Kafka removed before they were read.
  int64_t dead_letters = 0;
  int64_t null_values = 0;

  bool operator==(const StreamPosition&) const = default;
};

// By topic and partition. A topic with no partition is one that did not exist when it was first looked for.
using StreamPositions = std::map<std::string, std::map<int32_t, StreamPosition>, std::less<>>;

// What an operator last asked for.
struct ConsumptionPause {
  bool paused = false;
  std::string comment;
  Instant time;

  bool operator==(const ConsumptionPause&) const = default;
};

struct StreamState {
  StreamPositions positions;
  ConsumptionPause pause;
  Instant defined_at;  // When the table's topics or their starts last changed. A start is measured from it.

  // Null if the table has not met that partition.
  const StreamPosition* Find(std::string_view topic, int32_t partition) const;
  bool operator==(const StreamState&) const = default;
};

}  // namespace tamp
