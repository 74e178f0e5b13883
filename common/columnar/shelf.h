#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "common/columnar/batch.h"

namespace tamp {

class ScratchFile;

// Rows that were put on a shelf. Their room is given back when the last copy or slice of this goes.
class ShelvedRows {
 public:
  int64_t rows() const { return rows_; }
  // About the memory that they take once loaded.
  int64_t bytes() const { return bytes_; }

  ShelvedRows Slice(int64_t first, int64_t rows) const;
  Result<BatchPtr> Load() const;

 private:
  friend class Shelf;
  struct Place;

  std::shared_ptr<const Place> place_;
  int64_t first_ = 0;
  int64_t rows_ = 0;
  int64_t bytes_ = 0;
};

// Keeps batches for later: in memory while they fit in its allowance, and otherwise in a few scratch files. Those have
// no names, so even a killed process leaves nothing behind. Safe from any thread. It must outlive what it returns.
class Shelf {
 public:
  enum class Stay : uint8_t { kShort, kLong };

  // Short stays may use `passing_bytes` more, so that rows on their way through a full shelf need not touch the disk.
  Shelf(std::string scratch_dir, int64_t memory_bytes, int64_t passing_bytes);

  // Cuts the batch into parts that end before these ascending rows, the last of which is its length. Loading a part
  // reads no other.
  Result<std::vector<ShelvedRows>> Put(const BatchPtr& batch, std::span<const int64_t> ends, Stay stay);
  // Puts it in a scratch file, whatever room there is. Its columns may have any type.
  Result<ShelvedRows> Spill(const arrow::RecordBatch& batch);

  int64_t spilled_bytes() const { return spilled_bytes_; }

 private:
  friend class ShelvedRows;

  bool Reserve(int64_t bytes, Stay stay);

  const std::string scratch_dir_;
  const int64_t passing_bytes_;
  std::atomic<int64_t> free_bytes_;
  std::atomic<int64_t> spilled_bytes_ = 0;

  std::mutex mutex_;
  std::shared_ptr<ScratchFile> file_;  // The one that is being filled.
  int64_t file_bytes_ = 0;
};

}  // namespace tamp
