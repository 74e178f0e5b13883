#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/columnar/batch.h"

namespace tamp {

// Rows that were put on a shelf. Their memory or disk space is given back when the last copy or slice of this goes.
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

// Keeps batches for later: in memory while they fit in its allowance, and otherwise in one scratch file. That file has
// no name, so even a killed process leaves nothing behind. Safe from any thread.
class Shelf {
 public:
  Shelf(std::string scratch_dir, int64_t memory_bytes);

  // Cuts the batch into parts that end before these ascending rows, the last of which is its length. Loading a part
  // reads no other.
  Result<std::vector<ShelvedRows>> Put(const BatchPtr& batch, std::span<const int64_t> ends);

  int64_t spilled_bytes() const;

 private:
  friend class ShelvedRows;
  class Space;

  Result<ShelvedRows> Spill(const arrow::RecordBatch& batch);

  std::shared_ptr<Space> space_;
};

}  // namespace tamp
