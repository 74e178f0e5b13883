#include "plugins/merge_rollup/engine/output.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "common/base/log.h"
#include "common/columnar/arrays.h"
#include "common/columnar/segment_writer.h"
#include "common/columnar/time_column.h"

namespace tamp::merge_rollup {
namespace {

constexpr int kMaxStreamingFiles = 4;

template <typename T>
void AddChanges(const arrow::Array& column, std::vector<int64_t>& rows) {
  const T* values = column.data()->GetValues<T>(1);
  const int64_t length = column.length();
  if (column.null_count() == 0) {
    for (int64_t row = 1; row < length; ++row) {
      if (values[row] != values[row - 1]) rows.push_back(row);
    }
    return;
  }
  for (int64_t row = 1; row < length; ++row) {
    const bool valid = column.IsValid(row);
    if (valid != column.IsValid(row - 1) || (valid && values[row] != values[row - 1])) rows.push_back(row);
  }
}

void SortDistinct(std::vector<int64_t>& rows) {
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
}

// A shelf holds batches, so an encoded row group goes there as a column of bytes.
BatchPtr AsBatch(const std::shared_ptr<arrow::Buffer>& bytes) {
  return MakeBatch({std::make_shared<arrow::UInt8Array>(bytes->size(), bytes)});
}

std::shared_ptr<arrow::Buffer> AsBytes(const arrow::RecordBatch& batch) {
  return arrow::SliceBuffer(batch.column_data(0)->buffers[1], batch.column_data(0)->offset, batch.num_rows());
}

}  // namespace

std::vector<int64_t> DivisionEnds(const arrow::RecordBatch& batch, const Layout& layout) {
  std::vector<int64_t> ends;
  if (layout.bucket_column) AddChanges<int64_t>(*batch.column(*layout.bucket_column), ends);
  if (layout.partition_column) AddChanges<int32_t>(*batch.column(*layout.partition_column), ends);
  ends.push_back(batch.num_rows());
  SortDistinct(ends);
  return ends;
}

struct Output::File {
  Division division;
  int64_t number = 0;
  Segment segment;
  bool closed = false;                                 // It has all its rows.
  std::vector<std::optional<ShelvedRows>> row_groups;  // Each is set from when it is encoded until it is written.
  size_t encoded = 0;
  size_t written = 0;
  bool streams = false;
  bool busy = false;  // One thread is using the writer, outside the lock.
  std::unique_ptr<SegmentWriter> writer;
};

Output::Output(const MergeJob& job, const Layout& layout, Crew& crew, Shelf& shelf, const ExecutionContext& context)
    : job_(job), layout_(layout), crew_(crew), shelf_(shelf), context_(context) {}

Status Output::Add(const BatchPtr& batch) {
  // Parts are small beside a row group, so that one can end close to its limit.
  const int64_t rows = batch->num_rows();
  const int64_t part_rows = std::max<int64_t>(1, rows * (job_.limits.row_group_bytes / 4) / ByteSize(*batch));
  std::vector<int64_t> ends = DivisionEnds(*batch, layout_);
  for (int64_t end = part_rows; end < rows; end += part_rows) ends.push_back(end);
  SortDistinct(ends);

  const std::vector<ArrayPtr>& columns = batch->columns();
  TAMP_ASSIGN(
      std::vector<ShelvedRows> parts,
      shelf_.Put(MakeBatch({columns.begin(), columns.begin() + layout_.stored_columns}), ends, Shelf::Stay::kShort));
  for (size_t i = 0; i < parts.size(); ++i) Append(DivisionOf(*batch, ends[i] - 1), std::move(parts[i]));
  return {};
}

Status Output::AddSorted(const BatchPtr& batch) {
  TAMP_TRY(Add(batch));
  const Division last = DivisionOf(*batch, batch->num_rows() - 1);
  while (!open_.empty() && open_.begin()->first < last) Close(open_.begin()->first);
  return {};
}

void Output::CloseAll() {
  while (!open_.empty()) Close(open_.begin()->first);
}

Output::Division Output::DivisionOf(const arrow::RecordBatch& batch, int64_t row) const {
  Division division;
  if (layout_.bucket_column) {
    division.first = static_cast<const arrow::Int64Array&>(*batch.column(*layout_.bucket_column))[row];
  }
  if (layout_.partition_column) {
    division.second = static_cast<const arrow::Int32Array&>(*batch.column(*layout_.partition_column))[row];
  }
  return division;
}

void Output::Append(const Division& division, ShelvedRows rows) {
  const int64_t segment_rows = job_.settings.max_rows_per_segment;
  while (rows.rows() > 0) {
    OpenFile& open = open_[division];
    if (!open.file) {
      const int64_t number = begun_files_++;
      open.file = std::make_shared<File>(File{division, number, Describe(division, number)});
    }
    if (open.pending_rows == kMaxRowGroupRows || open.pending_bytes >= job_.limits.row_group_bytes) {
      PostRowGroup(open, /*last=*/false);
    }
    const int64_t count = std::min({rows.rows(), segment_rows - open.rows, kMaxRowGroupRows - open.pending_rows});
    open.pending.push_back(rows.Slice(0, count));
    open.rows += count;
    open.pending_rows += count;
    open.pending_bytes += open.pending.back().bytes();
    rows = rows.Slice(count, rows.rows() - count);
    if (open.rows == segment_rows) Close(division);
  }
}

void Output::Close(const Division& division) {
  auto node = open_.extract(division);
  PostRowGroup(node.mapped(), /*last=*/true);
}

void Output::PostRowGroup(OpenFile& open, bool last) {
  std::unique_lock lock(mutex_);
  const size_t index = open.file->row_groups.size();
  open.file->row_groups.emplace_back();
  open.file->closed = last;
  lock.unlock();

  open.pending_rows = open.pending_bytes = 0;
  auto pending = std::make_shared<std::vector<ShelvedRows>>(std::exchange(open.pending, {}));
  crew_.Post([this, pending, file = open.file, index] { return EncodePending(std::move(*pending), *file, index); });
}

Status Output::EncodePending(std::vector<ShelvedRows> pending, File& file, size_t index) {
  const Schema& schema = job_.table->schema;
  std::vector<BatchPtr> batches;
  std::optional<TimeRange> time;
  for (const ShelvedRows& rows : pending) {
    TAMP_ASSIGN(batches.emplace_back(), rows.Load());
    if (!layout_.time_column) continue;
    TAMP_ASSIGN(const auto times,
                ToEpochMs(batches.back()->column(*layout_.time_column), schema.fields[*layout_.time_column]));
    Widen(time, RangeOf(*times));
  }
  // From here on the rows count as this thread's working memory.
  pending.clear();
  TAMP_ASSIGN(auto bytes, EncodeRowGroup(batches, schema, layout_.hidden_columns));
  batches.clear();
  const int64_t size = bytes->size();
  TAMP_ASSIGN(std::vector<ShelvedRows> shelved, shelf_.Put(AsBatch(bytes), {&size, 1}, Shelf::Stay::kLong));
  bytes.reset();

  std::unique_lock lock(mutex_);
  file.row_groups[index] = std::move(shelved.front());
  Widen(file.segment.time, time);
  ++file.encoded;
  return WriteReady(file, lock);
}

Status Output::WriteReady(File& file, std::unique_lock<std::mutex>& lock) {
  const bool complete = file.closed && file.encoded == file.row_groups.size();
  if (!file.streams && (complete || streaming_files_ < kMaxStreamingFiles)) {
    file.streams = true;
    ++streaming_files_;
  }
  if (!file.streams || std::exchange(file.busy, true)) return {};
  while (file.written < file.row_groups.size() && file.row_groups[file.written]) {
    const std::optional<ShelvedRows> row_group = std::exchange(file.row_groups[file.written++], std::nullopt);
    lock.unlock();
    TAMP_TRY(WriteRowGroup(file, *row_group));
    lock.lock();
  }
  file.busy = false;
  if (!file.closed || file.written < file.row_groups.size()) return {};
  --streaming_files_;
  lock.unlock();
  return Finish(file);
}

Status Output::WriteRowGroup(File& file, const ShelvedRows& row_group) {
  if (context_.cancelled) return Cancelled("the merge was cancelled");
  if (!file.writer) {
    TAMP_ASSIGN(auto target, context_.store.Create(PathOf(file.segment)));
    TAMP_ASSIGN(file.writer, SegmentWriter::Open(std::move(target), job_.table->schema, {layout_.hidden_columns}));
  }
  TAMP_ASSIGN(const BatchPtr bytes, row_group.Load());
  return file.writer->WriteEncoded(AsBytes(*bytes));
}

Segment Output::Describe(const Division& division, int64_t number) const {
  const TableConfig& config = job_.table->config;
  const std::string bucket = division.first && job_.settings.bucket ? fmt::format("{}_", *division.first) : "";
  const std::string name = fmt::format("merged_{}_{}_{}{}_{}", FileNamePart(job_.settings.level),
                                       FileNamePart(config.raw_name), bucket, job_.attempt_id, number);
  return {.name = name,
          .file = name + ".parquet",
          .partition = division.second,
          .partition_scheme = config.PartitionScheme(),
          .merge_level = job_.settings.level};
}

Status Output::Finish(File& file) {
  const std::unique_ptr<SegmentWriter> writer = std::move(file.writer);
  Segment& segment = file.segment;
  const Result<FileDigest> digest = writer->Finish();
  if (digest.ok()) {
    segment.rows = writer->rows();
    segment.bytes = digest->bytes;
    segment.checksum = digest->checksum;
  }
  // After any failure but a name that is taken, the file may be there and is ours to delete.
  if (digest.status().code() != Code::kConflict) {
    const std::lock_guard lock(mutex_);
    written_[{file.division, file.number}] = std::move(segment);
  }
  return digest.status();
}

std::string Output::PathOf(const Segment& segment) const {
  return job_.output_root.empty() ? segment.file : job_.output_root + "/" + segment.file;
}

std::vector<Segment> Output::Segments() const {
  std::vector<Segment> segments;
  segments.reserve(written_.size());
  for (const auto& [place, segment] : written_) segments.push_back(segment);
  return segments;
}

void Output::DeleteFiles() {
  for (const auto& [place, segment] : std::exchange(written_, {})) {
    const Status deleted = context_.store.Delete(PathOf(segment));
    if (!deleted.ok()) LogWarning("the output of a failed merge is left behind: {}", deleted.message());
  }
}

}  // namespace tamp::merge_rollup
