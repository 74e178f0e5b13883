#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/model/stream_state.h"

// What passes between the leader and a task type that reads topics.
namespace tamp {

// One partition, as the leader last saw it. That may have been before an outage.
struct PartitionView {
  OffsetRange offsets;  // What a reader of the table's isolation level can have.
  bool urgent = false;  // What is unread is wanted now: someone forced a commit, or the partition is resuming.
};
// By topic and partition. It has only partitions that may be read: none that is paused by an operator, halted, or
// waiting for a seek. Each has a position in the table's state.
using StreamViews = std::map<std::string, std::map<int32_t, PartitionView>, std::less<>>;

// What a subtask is to read of one partition. The gate holds the subtask while the partition is paused.
struct StreamRead {
  std::string topic;
  int32_t partition = 0;
  OffsetRange offsets;  // It starts at the table's position. If the log ends before that, the range is empty.
  std::optional<RecordMark> last_record;
  bool doubtful = false;  // The topic counts as replaced unless `last_record` is found.
};

// How far a subtask got with one of its reads.
struct StreamProgress {
  std::string topic;
  int32_t partition = 0;
  int64_t next_offset = 0;
  std::optional<RecordMark> last_record;  // The read's own, if no record was read and the topic is the same.
  std::optional<Halt> halt;               // At `next_offset`.
  std::optional<OffsetRange> lost;
  bool restarted = false;  // The topic was replaced, and is read from its start: `next_offset` may be a lower one.

  int64_t records = 0;
  int64_t null_values = 0;
  int64_t dead_letters = 0;
  std::string dead_letter_file;                   // Relative to the table's root.
  std::map<std::string, int64_t> unknown_fields;  // Records that had each. At most 20 names, of up to 200 bytes.
};

// Why a subtask stopped early, through no fault of its own. What it had read by then is proposed as usual.
struct Outage {
  std::string address;  // Of the cluster that failed.
  std::string topic;    // Of one of its reads. Empty if it has none.
  int32_t partition = 0;
  bool whole_cluster = false;  // No broker answers. Otherwise only this partition cannot be read.
  std::string reason;
};

}  // namespace tamp
