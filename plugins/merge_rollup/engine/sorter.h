#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "common/columnar/crew.h"
#include "common/columnar/shelf.h"
#include "plugins/merge_rollup/engine/layout.h"
#include "plugins/merge_rollup/engine/limits.h"

namespace tamp::merge_rollup {

// Sorts and combines any number of rows in bounded memory. Each stretch of the input that fits in one sort becomes a
// *run*, shelved in small blocks. Runs are merged a range of keys at a time, by the same sort: the ranges share no
// group, so they are independent work for all threads.
class Sorter {
 public:
  struct Block {
    ShelvedRows rows;
    std::string first_key;
    std::string last_key;
  };
  using Run = std::vector<Block>;

  Sorter(const Layout& layout, const Limits& limits, Crew& crew, Shelf& shelf)
      : layout_(layout), limits_(limits), crew_(crew), shelf_(shelf) {}

  // These two are steps of the crew, in input order.
  void Add(const BatchPtr& batch);
  void EndInput();

  // Hands all rows to `sink`, in order and as steps of the crew, then runs `last`.
  Status Drain(const std::function<Status(const BatchPtr&)>& sink, const Crew::Task& last,
               const std::function<void(int64_t done, int64_t total)>& report);

  int64_t folded_rows() const { return folded_rows_; }

 private:
  Result<BatchPtr> Sort(std::vector<BatchPtr> batches);
  Status AppendToRun(const BatchPtr& batch, Run& run);
  Status Merge(std::vector<Run> runs, bool is_final, const std::function<Status(const BatchPtr&)>& sink,
               const Crew::Task& last, const std::function<void(int64_t, int64_t)>& report);
  size_t MostRuns() const;
  int64_t BlockBytes() const;

  const Layout& layout_;
  const Limits& limits_;
  Crew& crew_;
  Shelf& shelf_;
  std::vector<BatchPtr> unsorted_;
  int64_t unsorted_bytes_ = 0;
  std::deque<Run> runs_;  // In input order.
  std::atomic<int64_t> folded_rows_ = 0;
};

}  // namespace tamp::merge_rollup
