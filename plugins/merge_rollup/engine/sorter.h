#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include "common/columnar/crew.h"
#include "common/columnar/shared_texts.h"
#include "common/columnar/shelf.h"
#include "plugins/merge_rollup/engine/key_ranges.h"
#include "plugins/merge_rollup/engine/layout.h"
#include "plugins/merge_rollup/engine/limits.h"

namespace tamp::merge_rollup {

// Sorts and combines any number of rows in bounded memory. Each stretch of the input that fits in one sort becomes a
// *run*, shelved in small blocks of narrow codes. Runs are merged a range of keys at a time, by the same sort: the
// ranges share no group, so they are independent work for all threads.
class Sorter {
 public:
  using Report = std::function<void(int64_t done, int64_t total)>;

  Sorter(const Layout& layout, const Limits& limits, Crew& crew, Shelf& shelf)
      : layout_(layout), limits_(limits), crew_(crew), shelf_(shelf), texts_(limits.shared_text_bytes) {}

  // These two are steps of the crew, in input order.
  void Add(const BatchPtr& batch);
  void EndInput();

  // Hands all rows to `sink`, in order and as steps of the crew, then runs `last`.
  Status Drain(const std::function<Status(const BatchPtr&)>& sink, const Crew::Task& last, const Report& report);

  int64_t folded_rows() const { return folded_rows_; }

 private:
  // Takes the parts of a range of keys. Unless they overlap, they are in order already.
  using RangeWork = std::function<Status(size_t index, std::vector<NarrowRows> parts, bool overlapping)>;

  Result<NarrowRows> Sort(std::vector<NarrowRows> parts);
  Result<Run> Shelve(const NarrowRows& sorted);
  Result<Run> MergeIntoRun(std::vector<Run> runs, const Report& report);
  Status ForEachRange(std::vector<Run> runs, const RangeWork& work, const Crew::Task& last, const Report& report);
  size_t MostRuns() const;
  int64_t BlockBytes() const;

  const Layout& layout_;
  const Limits& limits_;
  Crew& crew_;
  Shelf& shelf_;
  SharedTexts texts_;
  std::vector<NarrowRows> unsorted_;
  int64_t unsorted_bytes_ = 0;
  std::deque<Run> runs_;  // In input order.
  std::atomic<int64_t> folded_rows_ = 0;
};

}  // namespace tamp::merge_rollup
