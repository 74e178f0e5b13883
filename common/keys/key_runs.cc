#include "common/keys/key_runs.h"

#include <cstring>

namespace tamp::keys {
namespace {

// A run begins with where each bucket starts in it, and where the last ends. So a spilled run takes next to no memory.
using Starts = std::array<int64_t, KeyTable::kBuckets + 1>;

size_t RecordBytes(const char* record) {
  const char* end = record;
  ReadRecord(end);
  return end - record;
}

}  // namespace

Status KeyRuns::Add(size_t source, const char* records, std::span<const uint8_t> buckets) {
  Sizes sizes{};
  const char* record = records;
  for (const uint8_t bucket : buckets) {
    const size_t bytes = RecordBytes(record);
    ++sizes[bucket].records;
    sizes[bucket].bytes += static_cast<int64_t>(bytes);
    record += bytes;
  }
  Starts next{sizeof(Starts)};
  for (size_t bucket = 0; bucket < sizes.size(); ++bucket) next[bucket + 1] = next[bucket] + sizes[bucket].bytes;

  RawVector<char> run(next.back());
  std::memcpy(run.data(), next.data(), sizeof next);
  record = records;
  for (const uint8_t bucket : buckets) {
    const size_t bytes = RecordBytes(record);
    std::memcpy(run.data() + next[bucket], record, bytes);
    next[bucket] += static_cast<int64_t>(bytes);
    record += bytes;
  }
  return Keep(source, std::move(run), sizes);
}

Status KeyRuns::Keep(size_t source, RawVector<char> bytes, const Sizes& sizes) {
  const auto size = static_cast<int64_t>(bytes.size());
  std::unique_lock lock(mutex_);
  for (size_t bucket = 0; bucket < sizes.size(); ++bucket) {
    sizes_[bucket].records += sizes[bucket].records;
    sizes_[bucket].bytes += sizes[bucket].bytes;
  }
  if (room_->held_bytes.fetch_add(size) + size <= room_->limits.held_bytes) {
    held_bytes_ += size;
    runs_.emplace(source, Run{.held = std::move(bytes)});
    return {};
  }
  room_->held_bytes -= size;
  room_->spilled_bytes += size;
  if (!file_) {
    TAMP_ASSIGN(file_, ScratchFile::Create(room_->scratch_dir));
  }
  const int64_t offset = std::exchange(file_bytes_, file_bytes_ + size);
  runs_.emplace(source, Run{.file_offset = offset});
  lock.unlock();
  return file_->Write(offset, {bytes.data(), bytes.size()});
}

Result<std::string_view> KeyRuns::Read(const Run& run, size_t bucket, std::vector<char>& buffer) const {
  std::array<int64_t, 2> bounds{};
  const auto bounds_at = static_cast<int64_t>(bucket * sizeof(int64_t));
  if (run.held.size() > 0) {
    std::memcpy(bounds.data(), run.held.data() + bounds_at, sizeof bounds);
    return std::string_view(run.held.data() + bounds[0], run.held.data() + bounds[1]);
  }
  TAMP_TRY(file_->Read(run.file_offset + bounds_at, {reinterpret_cast<char*>(bounds.data()), sizeof bounds}));
  const auto bytes = static_cast<size_t>(bounds[1] - bounds[0]);
  if (buffer.size() < bytes) buffer.resize(bytes);
  TAMP_TRY(file_->Read(run.file_offset + bounds[0], {buffer.data(), bytes}));
  return std::string_view(buffer.data(), bytes);
}

}  // namespace tamp::keys
