#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/columnar/raw_vector.h"
#include "common/columnar/scratch_file.h"
#include "common/keys/key_table.h"

// Where a key table keeps its records. A *run* is what one writer gathered, sorted by bucket.
namespace tamp::keys {

// A record is the sizes of its key and its payload, seven bits to a byte, and then those two.
inline constexpr size_t kMaxRecordHeadBytes = 20;

inline char* WriteRecord(std::string_view key, std::string_view payload, std::string_view rest, char* out) {
  for (size_t size : {key.size(), payload.size() + rest.size()}) {
    for (; size >= 0x80; size >>= 7) *out++ = static_cast<char>(size | 0x80);
    *out++ = static_cast<char>(size);
  }
  for (const std::string_view part : {key, payload, rest}) out = std::copy(part.begin(), part.end(), out);
  return out;
}

// Moves `in` past the record.
inline KeyRecord ReadRecord(const char*& in) {
  const auto read_size = [&in] {
    size_t size = 0;
    for (int shift = 0;; shift += 7) {
      const auto byte = static_cast<uint8_t>(*in++);
      size |= size_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return size;
    }
  };
  const size_t key_size = read_size();
  const size_t payload_size = read_size();
  const KeyRecord record{{in, key_size}, {in + key_size, payload_size}};
  in += key_size + payload_size;
  return record;
}

// The runs of one round of spreading. Adding is safe from any thread, and so is reading once all are added.
class KeyRuns {
 public:
  // What the rounds of one table share.
  struct Room {
    std::string scratch_dir;
    KeyTableLimits limits;
    const std::atomic<bool>& cancelled;
    std::atomic<int64_t> held_bytes = 0;
    std::atomic<int64_t> spilled_bytes = 0;
  };
  struct BucketSize {
    int64_t records = 0;
    int64_t bytes = 0;
  };
  struct Run {
    RawVector<char> held;  // Empty if it is in the file.
    int64_t file_offset = 0;
  };
  using BySource = std::multimap<size_t, Run>;

  KeyRuns(std::shared_ptr<Room> room, uint64_t round) : room_(std::move(room)), round_(round) {}
  KeyRuns(const KeyRuns&) = delete;
  KeyRuns& operator=(const KeyRuns&) = delete;
  ~KeyRuns() { room_->held_bytes -= held_bytes_; }

  // `buckets` has the bucket of each of the records.
  Status Add(size_t source, const char* records, std::span<const uint8_t> buckets);
  // The run's records of that bucket, which may then lie in `buffer`.
  Result<std::string_view> Read(const Run& run, size_t bucket, std::vector<char>& buffer) const;

  const BySource& runs() const { return runs_; }
  const BucketSize& size(size_t bucket) const { return sizes_[bucket]; }
  const std::shared_ptr<Room>& room() const { return room_; }
  uint64_t round() const { return round_; }

 private:
  using Sizes = std::array<BucketSize, KeyTable::kBuckets>;

  Status Keep(size_t source, RawVector<char> bytes, const Sizes& sizes);

  const std::shared_ptr<Room> room_;
  const uint64_t round_;

  std::mutex mutex_;
  BySource runs_;
  Sizes sizes_{};
  int64_t held_bytes_ = 0;
  std::shared_ptr<ScratchFile> file_;
  int64_t file_bytes_ = 0;
};

}  // namespace tamp::keys
