#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "plugins/merge_rollup/engine/merge.h"

namespace tamp::merge_rollup {

// Segments of one table, read under its schema today.
class SegmentInputs final : public MergeInputs {
 public:
  SegmentInputs(DeepStore& store, std::string table_root, std::vector<Segment> segments, DefinitionPtr table)
      : store_(store), table_root_(std::move(table_root)), segments_(std::move(segments)), table_(std::move(table)) {
    for (const Segment& segment : segments_) rows_ += segment.rows;
  }

  size_t count() const override { return segments_.size(); }
  int64_t rows() const override { return rows_; }
  bool may_keep_times() const override;
  Status Read(size_t index, const std::vector<std::string>& hidden_columns, const ReadRoom& room,
              const Consumer& consume) override;
  Result<std::optional<Copyable>> OpenToCopy(size_t index, const CopyRules& rules) override;

  // Whether the schema gave any row that was read another value than its file holds.
  bool altered_rows() const { return altered_rows_; }

 private:
  DeepStore& store_;
  std::string table_root_;
  std::vector<Segment> segments_;
  DefinitionPtr table_;
  int64_t rows_ = 0;
  std::atomic<bool> altered_rows_ = false;
};

}  // namespace tamp::merge_rollup
