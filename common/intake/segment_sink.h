#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "common/columnar/segment_writer.h"
#include "common/plugin/executor.h"

namespace tamp::intake {

// The one segment of an attempt. Without Finish, or without rows, it leaves no file.
class SegmentSink {
 public:
  // The order and the context must outlive it.
  SegmentSink(const WorkOrder& order, const ExecutionContext& context, int32_t partition);

  // Before the first rows.
  void NameAfter(int64_t first_offset);
  Status Add(const BatchPtr& batch);
  Status Finish();

  bool empty() const { return !writer_; }
  const Segment& segment() const { return segment_; }

 private:
  const WorkOrder& order_;
  const ExecutionContext& context_;
  const TableDefinition& table_;
  Segment segment_;
  std::unique_ptr<SegmentWriter> writer_;
};

}  // namespace tamp::intake
