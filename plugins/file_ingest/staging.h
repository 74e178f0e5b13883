#pragma once

#include <cstdint>
#include <fstream>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/columnar/batch.h"
#include "common/columnar/segment_writer.h"
#include "common/plugin/executor.h"

namespace tamp::file_ingest {

// Keeps a file's rows, by partition and in order, until the whole file has proved good. What passes the memory budget
// goes to one scratch file as finished row groups, so neither memory nor open files grow with the partitions.
// A table without partition columns has only partition 0.
class Staging {
 public:
  struct Partition {
    struct Extent {
      int64_t offset = 0;
      int64_t bytes = 0;
    };
    std::optional<TimeRange> time;
    std::vector<Extent> spilled;
    std::vector<BatchPtr> held;  // These rows come after the spilled ones.
  };

  Staging(const TableDefinition& table, const ExecutionContext& context);

  // `ids` has the partition of each row.
  Status Add(const BatchPtr& batch, std::span<const int32_t> ids);
  const std::map<int32_t, Partition>& partitions() const { return partitions_; }
  Status WriteTo(const Partition& partition, SegmentWriter& writer);

 private:
  Status Hold(int32_t id, const BatchPtr& rows);
  Status Spill();
  Result<std::shared_ptr<arrow::Buffer>> ReadBack(const Partition::Extent& extent);
  Status ScratchError(std::string_view action) const;

  const TableDefinition& table_;
  const ExecutionContext& context_;
  std::map<int32_t, Partition> partitions_;
  int64_t held_bytes_ = 0;
  std::string scratch_path_;
  std::fstream scratch_;
  int64_t scratch_bytes_ = 0;
};

Status CheckCancelled(const ExecutionContext& context);

}  // namespace tamp::file_ingest
