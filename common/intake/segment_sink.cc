#include "common/intake/segment_sink.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "common/columnar/time_column.h"

namespace tamp::intake {
namespace {

// Nothing shows that a producer's partitions are those of the table's function, so a merge must not take them for it.
constexpr const char* kStreamScheme = "stream";
constexpr int64_t kMaxBufferBytes = int64_t{96} << 20;

}  // namespace

SegmentSink::SegmentSink(const WorkOrder& order, const ExecutionContext& context, int32_t partition)
    : order_(order),
      context_(context),
      table_(*order.definition),
      segment_{.partition = partition,
               .partition_scheme = table_.config.indexes_keys() ? table_.config.PartitionScheme() : kStreamScheme} {}

void SegmentSink::NameAfter(int64_t first_offset) {
  segment_.name = fmt::format("{}__{}__{}__{}", FileNamePart(table_.config.raw_name), segment_.partition.value_or(0),
                              first_offset, order_.attempt_id);
  segment_.file = segment_.name + ".parquet";
}

Status SegmentSink::Add(const BatchPtr& batch) {
  if (!writer_) {
    TAMP_ASSIGN(auto file, context_.store.Create(order_.PathOf(segment_.file)));
    const SegmentWriter::Options options{.buffer_bytes = std::min(context_.memory_bytes / 10, kMaxBufferBytes)};
    TAMP_ASSIGN(writer_, SegmentWriter::Open(std::move(file), table_.schema, options));
  }
  if (const FieldSpec* field = table_.time_field()) {
    TAMP_ASSIGN(const auto times, ToEpochMs(batch->GetColumnByName(field->name), *field));
    Widen(segment_.time, RangeOf(*times));
  }
  return writer_->Write(batch);
}

Status SegmentSink::Finish() {
  if (!writer_) return {};
  TAMP_ASSIGN(const FileDigest digest, writer_->Finish());
  segment_.rows = writer_->rows();
  segment_.bytes = digest.bytes;
  segment_.checksum = digest.checksum;
  return {};
}

}  // namespace tamp::intake
