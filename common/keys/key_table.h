#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace tamp::keys {

class KeyRuns;

struct KeyRecord {
  std::string_view key;
  std::string_view payload;
  uint32_t key_number = 0;  // A group numbers its keys from 0, as they first occur.
};

// All the records of some keys, in the order of their arrival.
class KeyGroup {
 public:
  virtual ~KeyGroup() = default;
  // Empty after the last. The records are good until the next call.
  virtual Result<std::span<const KeyRecord>> Next() = 0;
};

// How a key table divides its memory. No value changes a result.
struct KeyTableLimits {
  // A visitor may keep this much for each record of its group, beside a copy of the payload.
  static constexpr int64_t kVisitorBytesPerRecord = 48;

  int64_t run_bytes = 0;    // The records that a writer gathers before it sorts them into buckets.
  int64_t held_bytes = 0;   // The runs that stay in memory. The rest is spilled.
  int64_t group_bytes = 0;  // The working memory for one group.

  // For a table that `threads` threads write, and then read.
  static KeyTableLimits Within(int64_t memory_bytes, int threads);
};

// How a job divides its memory between a key table and the readers of files that fill it.
struct KeyReadingPlan {
  static constexpr int64_t kSpelledOutBytes = int64_t{2} << 20;  // For SlicesToSpellOut.

  int threads = 1;         // Fewer than were offered, where the memory cannot feed them all.
  int64_t page_bytes = 0;  // For one reader's ReadRoom.
  KeyTableLimits table;

  static KeyReadingPlan Within(int64_t memory_bytes, int threads);
};

// Brings the records of each key together, however many there are. Records are spread over buckets by their keys'
// hashes, in memory while they fit and otherwise in a scratch file. A bucket is then read through a hash table that
// is small enough for the processor's cache, and that compares whole keys.
//
// A bucket that is too large yields its first key as a group alone, and its other records are spread again by another
// hash. So every round finishes a key, and a key with any number of records needs no more memory than one with few.
class KeyTable {
 public:
  static constexpr size_t kBuckets = 256;
  using Visitor = std::function<Status(KeyGroup& group)>;

  // For one thread at a time. Records arrive in the order of their writers' `source`, and then as they were added.
  class Writer {
   public:
    Writer(KeyTable& table, size_t source) : Writer(*table.runs_, source) {}
    Writer(KeyRuns& runs, size_t source) : runs_(runs), source_(source) {}

    // The payload may come in two parts, which are joined.
    Status Add(std::string_view key, std::string_view payload = {}, std::string_view rest = {});
    // Call it after the last record.
    Status Flush();

   private:
    KeyRuns& runs_;
    const size_t source_;
    std::vector<char> records_;
    size_t used_ = 0;
    std::vector<uint8_t> buckets_;  // Of each record.
  };

  KeyTable(std::string scratch_dir, const KeyTableLimits& limits, const std::atomic<bool>& cancelled);
  ~KeyTable();

  // Once every writer is flushed: passes on the bucket's groups, each of which the visitor reads to its end. Several
  // threads may read buckets at once.
  Status ReadBucket(size_t bucket, const Visitor& visit) const;

  int64_t spilled_bytes() const;

 private:
  std::unique_ptr<KeyRuns> runs_;
};

}  // namespace tamp::keys
