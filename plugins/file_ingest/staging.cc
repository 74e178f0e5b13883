#include "plugins/file_ingest/staging.h"

#include <arrow/buffer.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cerrno>
#include <numeric>
#include <system_error>

#include "common/columnar/array_tools.h"
#include "common/columnar/arrays.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/time_column.h"

namespace tamp::file_ingest {
namespace {

using BufferPtr = std::shared_ptr<arrow::Buffer>;

// About what Arrow's own records of one column of a slice take.
constexpr int64_t kSliceOverheadBytes = 512;

Status EncodeRowGroups(std::span<const BatchPtr> batches, const Schema& schema,
                       const std::function<Status(const BufferPtr&)>& consume) {
  while (!batches.empty()) {
    size_t count = 1;
    for (int64_t rows = batches[0]->num_rows(); count < batches.size(); ++count) {
      rows += batches[count]->num_rows();
      if (rows > kMaxRowGroupRows) break;
    }
    TAMP_ASSIGN(const BufferPtr row_group, EncodeRowGroup(batches.first(count), schema, {}));
    TAMP_TRY(consume(row_group));
    batches = batches.subspan(count);
  }
  return {};
}

}  // namespace

Status CheckCancelled(const ExecutionContext& context) {
  return context.cancelled ? Cancelled("the load was cancelled") : Status();
}

Staging::Staging(const TableDefinition& table, const ExecutionContext& context)
    : table_(table), context_(context), scratch_path_(context.scratch_dir + "/row-groups") {}

Status Staging::Add(const BatchPtr& batch, std::span<const int32_t> ids) {
  const bool partitioned = !table_.config.partition_columns.empty();
  if (partitioned) {
    std::vector<int32_t> order(ids.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int32_t row) { return int64_t{ids[row]} << 32 | row; });
    TAMP_ASSIGN(const BatchPtr sorted, TakeRows(batch, order));
    for (int64_t start = 0, end = 0; start < std::ssize(order); start = end) {
      while (end < std::ssize(order) && ids[order[end]] == ids[order[start]]) ++end;
      TAMP_TRY(Hold(ids[order[start]], sorted->Slice(start, end - start)));
    }
  } else {
    TAMP_TRY(Hold(0, batch));
  }
  held_bytes_ += ByteSize(*batch);
  // Reading and encoding need room too. One partition gains nothing from holding more than a row group.
  const int64_t limit = std::min(context_.memory_bytes / 6, int64_t{partitioned ? 256 : 48} << 20);
  return held_bytes_ >= limit ? Spill() : Status();
}

Status Staging::Hold(int32_t id, const BatchPtr& rows) {
  Partition& partition = partitions_[id];
  partition.held.push_back(rows);
  held_bytes_ += kSliceOverheadBytes * rows->num_columns();
  const FieldSpec* field = table_.time_field();
  if (field == nullptr) return {};
  TAMP_ASSIGN(const auto times, ToEpochMs(rows->column(static_cast<int>(field - table_.schema.fields.data())), *field));
  Widen(partition.time, RangeOf(*times));
  return {};
}

Status Staging::Spill() {
  if (!scratch_.is_open())
    scratch_.open(scratch_path_, std::ios::in | std::ios::out | std::ios::trunc | std::ios::binary);
  if (!scratch_) return ScratchError("create");
  for (auto& entry : partitions_) {
    Partition& partition = entry.second;
    TAMP_TRY(EncodeRowGroups(std::exchange(partition.held, {}), table_.schema, [&](const BufferPtr& row_group) {
      if (!scratch_.write(row_group->data_as<char>(), row_group->size())) return ScratchError("write");
      partition.spilled.push_back({scratch_bytes_, row_group->size()});
      scratch_bytes_ += row_group->size();
      return CheckCancelled(context_);
    }));
  }
  held_bytes_ = 0;
  return scratch_.flush() ? Status() : ScratchError("write");
}

Status Staging::WriteTo(const Partition& partition, SegmentWriter& writer) {
  const auto write = [&](const BufferPtr& row_group) {
    TAMP_TRY(CheckCancelled(context_));
    return writer.WriteEncoded(row_group);
  };
  for (const Partition::Extent& extent : partition.spilled) {
    TAMP_ASSIGN(const BufferPtr row_group, ReadBack(extent));
    TAMP_TRY(write(row_group));
  }
  return EncodeRowGroups(partition.held, table_.schema, write);
}

Result<BufferPtr> Staging::ReadBack(const Partition::Extent& extent) {
  TAMP_ASSIGN(BufferPtr buffer, FromArrow(arrow::AllocateBuffer(extent.bytes)));
  if (!scratch_.seekg(extent.offset).read(buffer->mutable_data_as<char>(), extent.bytes)) return ScratchError("read");
  return buffer;
}

Status Staging::ScratchError(std::string_view action) const {
  return IoError("cannot {} {}: {}", action, Printable(scratch_path_), std::generic_category().message(errno));
}

}  // namespace tamp::file_ingest
