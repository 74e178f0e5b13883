#include "common/keys/key_table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "common/keys/key_runs.h"

namespace tamp::keys {
namespace {

constexpr size_t kRecordsAtOnce = 256;

// The top byte chooses the bucket, the low bits the slot, and those between are the slot's tag.
uint64_t Hash(std::string_view key, uint64_t round) { return XXH3_64bits_withSeed(key.data(), key.size(), round); }

// The records of one bucket, a few at a time.
class BucketReader {
 public:
  BucketReader(const KeyRuns& runs, size_t bucket) : runs_(runs), bucket_(bucket), next_run_(runs.runs().begin()) {}

  Result<std::span<KeyRecord>> Next() {
    while (rest_.empty() && next_run_ != runs_.runs().end()) {
      if (runs_.room()->cancelled) return Cancelled("the work on keys was cancelled");
      TAMP_ASSIGN(rest_, runs_.Read((next_run_++)->second, bucket_, buffer_));
    }
    const char* in = rest_.data();
    const char* const end = in + rest_.size();
    size_t count = 0;
    while (in != end && count < records_.size()) records_[count++] = ReadRecord(in);
    rest_ = {in, end};
    return std::span(records_.data(), count);
  }

 private:
  const KeyRuns& runs_;
  const size_t bucket_;
  KeyRuns::BySource::const_iterator next_run_;
  std::vector<char> buffer_;
  std::string_view rest_;
  std::array<KeyRecord, kRecordsAtOnce> records_;
};

// A whole bucket. Its table has room for every record to bring a new key, so it never grows.
class WholeBucket final : public KeyGroup {
 public:
  static int64_t BytesNeeded(const KeyRuns::BucketSize& size) {
    const auto slot_bytes = static_cast<int64_t>(SlotCount(size) * sizeof(Slot));
    return slot_bytes + size.bytes +
           size.records * (int64_t{sizeof(uint32_t)} + KeyTableLimits::kVisitorBytesPerRecord);
  }

  WholeBucket(const KeyRuns& runs, size_t bucket)
      : reader_(runs, bucket),
        round_(runs.round()),
        slots_(SlotCount(runs.size(bucket)), Slot{}),
        key_bytes_(runs.size(bucket).bytes),
        key_starts_(runs.size(bucket).records + 1) {
    key_starts_[0] = 0;
  }

  Result<std::span<const KeyRecord>> Next() override {
    TAMP_ASSIGN(const std::span<KeyRecord> records, reader_.Next());
    for (size_t i = 0; i < records.size(); ++i) {
      hashes_[i] = Hash(records[i].key, round_);
      __builtin_prefetch(&slots_[hashes_[i] & (slots_.size() - 1)]);
    }
    for (size_t i = 0; i < records.size(); ++i) records[i].key_number = NumberOf(records[i].key, hashes_[i]);
    return records;
  }

 private:
  struct Slot {
    uint32_t tag = 0;  // 0 where the slot is free.
    uint32_t key_number = 0;
  };

  static size_t SlotCount(const KeyRuns::BucketSize& size) {
    return std::bit_ceil(static_cast<size_t>(size.records + size.records / 2 + 1));
  }

  std::string_view Key(uint32_t number) const {
    return {key_bytes_.data() + key_starts_[number], key_bytes_.data() + key_starts_[number + 1]};
  }

  uint32_t NumberOf(std::string_view key, uint64_t hash) {
    const uint32_t tag = static_cast<uint32_t>(hash >> 24) | 1;
    for (size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.tag == tag && Key(slot.key_number) == key) return slot.key_number;
      if (slot.tag != 0) continue;
      slot = {tag, keys_};
      std::ranges::copy(key, key_bytes_.data() + key_starts_[keys_]);
      key_starts_[keys_ + 1] = key_starts_[keys_] + static_cast<uint32_t>(key.size());
      return keys_++;
    }
  }

  BucketReader reader_;
  const uint64_t round_;
  RawVector<Slot> slots_;
  RawVector<char> key_bytes_;
  RawVector<uint32_t> key_starts_;
  uint32_t keys_ = 0;
  std::array<uint64_t, kRecordsAtOnce> hashes_{};
};

// The first key of a bucket that is too large. Every other record goes on to the next round.
class FirstKey final : public KeyGroup {
 public:
  FirstKey(const KeyRuns& runs, size_t bucket, KeyRuns& next_round) : reader_(runs, bucket), others_(next_round, 0) {}

  Result<std::span<const KeyRecord>> Next() override {
    while (true) {
      TAMP_ASSIGN(const std::span<KeyRecord> records, reader_.Next());
      if (records.empty()) {
        TAMP_TRY(others_.Flush());
        return records;
      }
      if (!key_) key_ = records.front().key;
      size_t kept = 0;
      for (const KeyRecord& record : records) {
        if (record.key == *key_) {
          records[kept++] = record;
        } else {
          TAMP_TRY(others_.Add(record.key, record.payload));
        }
      }
      if (kept > 0) return records.first(kept);
    }
  }

 private:
  BucketReader reader_;
  KeyTable::Writer others_;
  std::optional<std::string> key_;
};

template <typename Group, typename... Arguments>
Status Visit(const KeyTable::Visitor& visit, Arguments&... arguments) {
  const auto group = std::make_unique<Group>(arguments...);
  return visit(*group);
}

Status ReadGroups(const KeyRuns& runs, size_t bucket, const KeyTable::Visitor& visit) {
  if (runs.size(bucket).records == 0) return {};
  const int64_t most_bytes = std::min<int64_t>(runs.room()->limits.group_bytes, UINT32_MAX);
  if (WholeBucket::BytesNeeded(runs.size(bucket)) <= most_bytes) return Visit<WholeBucket>(visit, runs, bucket);
  KeyRuns next_round(runs.room(), runs.round() + 1);
  TAMP_TRY(Visit<FirstKey>(visit, runs, bucket, next_round));
  for (size_t part = 0; part < KeyTable::kBuckets; ++part) TAMP_TRY(ReadGroups(next_round, part, visit));
  return {};
}

}  // namespace

KeyTableLimits KeyTableLimits::Within(int64_t memory_bytes, int threads) {
  constexpr int64_t kLeastRunBytes = int64_t{64} << 10;
  constexpr int64_t kMostRunBytes = int64_t{2} << 20;
  constexpr int64_t kMostGroupBytes = int64_t{64} << 20;
  const int64_t run_bytes = std::clamp(memory_bytes / threads / 32, kLeastRunBytes, kMostRunBytes);
  const int64_t group_bytes = std::clamp(memory_bytes / threads / 4, kLeastRunBytes, kMostGroupBytes);
  // A thread that spreads a bucket again has a run that it reads, one that it gathers and one that it sorts.
  const int64_t working_bytes = threads * (group_bytes + 3 * run_bytes);
  return {run_bytes, std::max<int64_t>(memory_bytes - working_bytes, 0), group_bytes};
}

KeyReadingPlan KeyReadingPlan::Within(int64_t memory_bytes, int threads) {
  // A reader's pages, its batch, and that batch as bytes.
  constexpr int64_t kReaderBytes = int64_t{24} << 20;
  const auto used = static_cast<int>(std::clamp<int64_t>(memory_bytes / (2 * kReaderBytes), 1, std::max(threads, 1)));
  // A quarter is left for memory that has been freed, but not yet used again.
  const int64_t table_bytes = std::max(memory_bytes - used * kReaderBytes, memory_bytes / 3) * 3 / 4;
  return {used, kReaderBytes / 2, KeyTableLimits::Within(table_bytes, used)};
}

Status KeyTable::Writer::Add(std::string_view key, std::string_view payload, std::string_view rest) {
  const size_t most_bytes = kMaxRecordHeadBytes + key.size() + payload.size() + rest.size();
  if (used_ + most_bytes > records_.size()) {
    const auto run_bytes = static_cast<size_t>(runs_.room()->limits.run_bytes);
    if (used_ + most_bytes > run_bytes) TAMP_TRY(Flush());
    // It grows by steps, as many writers have only a few records.
    records_.resize(std::max(used_ + most_bytes, std::min(records_.size() * 4, run_bytes)));
  }
  used_ = WriteRecord(key, payload, rest, records_.data() + used_) - records_.data();
  buckets_.push_back(static_cast<uint8_t>(Hash(key, runs_.round()) >> 56));
  return {};
}

Status KeyTable::Writer::Flush() {
  if (buckets_.empty()) return {};
  TAMP_TRY(runs_.Add(source_, records_.data(), buckets_));
  used_ = 0;
  buckets_.clear();
  return {};
}

KeyTable::KeyTable(std::string scratch_dir, const KeyTableLimits& limits, const std::atomic<bool>& cancelled)
    : runs_(std::make_unique<KeyRuns>(std::make_shared<KeyRuns::Room>(std::move(scratch_dir), limits, cancelled), 0)) {}

KeyTable::~KeyTable() = default;

Status KeyTable::ReadBucket(size_t bucket, const Visitor& visit) const { return ReadGroups(*runs_, bucket, visit); }

int64_t KeyTable::spilled_bytes() const { return runs_->room()->spilled_bytes; }

}  // namespace tamp::keys
