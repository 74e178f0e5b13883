#include "common/columnar/segment_output.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "common/base/log.h"
#include "common/columnar/arrays.h"
#include "common/columnar/integer_bounds.h"
#include "common/columnar/segment_writer.h"
#include "common/columnar/time_column.h"

namespace tamp {
namespace {

constexpr int kMaxStreamingFiles = 4;

template <typename T>
void AddChanges(const arrow::Array& column, std::vector<int64_t>& rows) {
  const T* values = column.data()->GetValues<T>(1);
  const int64_t length = column.length();
  if (column.null_count() == 0) {
    if (const auto bounds = BoundsOf<T>(column); bounds && bounds->min == bounds->max) return;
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

struct SegmentOutput::File {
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

SegmentOutput::SegmentOutput(OutputSpec spec, DeepStore& store, Crew& crew, Shelf& shelf,
                             const std::atomic<bool>& cancelled)
    : spec_(std::move(spec)), store_(store), crew_(crew), shelf_(shelf), cancelled_(cancelled) {}

std::vector<int64_t> SegmentOutput::DivisionEnds(const arrow::RecordBatch& batch) const {
  std::vector<int64_t> ends;
  if (spec_.bucket_column) AddChanges<int64_t>(*batch.column(*spec_.bucket_column), ends);
  if (spec_.partition_column) AddChanges<int32_t>(*batch.column(*spec_.partition_column), ends);
  ends.push_back(batch.num_rows());
  SortDistinct(ends);
  return ends;
}

Status SegmentOutput::Add(const BatchPtr& batch) {
  // Parts are small beside a row group, so that one can end close to its limit.
  const int64_t rows = batch->num_rows();
  const int64_t part_rows = std::max<int64_t>(1, rows * (spec_.row_group_bytes / 4) / ByteSize(*batch));
  std::vector<int64_t> ends = DivisionEnds(*batch);
  for (int64_t end = part_rows; end < rows; end += part_rows) ends.push_back(end);
  SortDistinct(ends);

  std::vector<ArrayPtr> stored = batch->columns();
  stored.resize(spec_.table->schema.fields.size() + spec_.hidden_columns.size());
  TAMP_ASSIGN(std::vector<ShelvedRows> parts, shelf_.Put(MakeBatch(std::move(stored)), ends, Shelf::Stay::kShort));
  for (size_t i = 0; i < parts.size(); ++i) Append(DivisionOf(*batch, ends[i] - 1), std::move(parts[i]));
  return {};
}

Status SegmentOutput::AddSorted(const BatchPtr& batch) {
  TAMP_TRY(Add(batch));
  const Division last = DivisionOf(*batch, batch->num_rows() - 1);
  while (!open_.empty() && open_.begin()->first < last) Close(open_.begin()->first);
  return {};
}

bool SegmentOutput::HasRoom(const Division& division, int64_t rows) const {
  const auto open = open_.find(division);
  return rows <= spec_.max_rows_per_segment - (open == open_.end() ? 0 : open->second.rows);
}

// It writes within the step, which keeps the readers from running ahead of the disk.
Status SegmentOutput::AddEncoded(const Division& division, const std::shared_ptr<arrow::Buffer>& row_group,
                                 int64_t rows, const std::optional<TimeRange>& time) {
  OpenFile& open = FileFor(division);
  if (!open.pending.empty()) PostRowGroup(open, /*last=*/false);
  const std::shared_ptr<File> file = open.file;
  open.rows += rows;
  const bool full = open.rows == spec_.max_rows_per_segment;
  if (full) open_.erase(division);
  return Deliver(row_group, time, *file, NextRowGroup(*file, full));
}

void SegmentOutput::CloseAll() {
  while (!open_.empty()) Close(open_.begin()->first);
}

Division SegmentOutput::DivisionOf(const arrow::RecordBatch& batch, int64_t row) const {
  Division division;
  if (spec_.bucket_column) {
    division.first = static_cast<const arrow::Int64Array&>(*batch.column(*spec_.bucket_column))[row];
  }
  if (spec_.partition_column) {
    division.second = static_cast<const arrow::Int32Array&>(*batch.column(*spec_.partition_column))[row];
  }
  return division;
}

SegmentOutput::OpenFile& SegmentOutput::FileFor(const Division& division) {
  OpenFile& open = open_[division];
  if (!open.file) {
    const int64_t number = begun_files_++;
    open.file = std::make_shared<File>(File{division, number, spec_.describe(division, number)});
  }
  return open;
}

void SegmentOutput::Append(const Division& division, ShelvedRows rows) {
  const int64_t segment_rows = spec_.max_rows_per_segment;
  while (rows.rows() > 0) {
    OpenFile& open = FileFor(division);
    if (open.pending_rows == kMaxRowGroupRows || open.pending_bytes >= spec_.row_group_bytes) {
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

void SegmentOutput::Close(const Division& division) {
  auto node = open_.extract(division);
  if (!node.mapped().pending.empty()) return PostRowGroup(node.mapped(), /*last=*/true);
  // Its last row group came encoded.
  crew_.Post([this, file = node.mapped().file] {
    std::unique_lock lock(mutex_);
    file->closed = true;
    return WriteReady(*file, lock);
  });
}

size_t SegmentOutput::NextRowGroup(File& file, bool last) {
  const std::lock_guard lock(mutex_);
  file.row_groups.emplace_back();
  file.closed = last;
  return file.row_groups.size() - 1;
}

void SegmentOutput::PostRowGroup(OpenFile& open, bool last) {
  const size_t index = NextRowGroup(*open.file, last);
  open.pending_rows = open.pending_bytes = 0;
  auto pending = std::make_shared<std::vector<ShelvedRows>>(std::exchange(open.pending, {}));
  crew_.Post([this, pending, file = open.file, index] { return EncodePending(std::move(*pending), *file, index); });
}

Status SegmentOutput::EncodePending(std::vector<ShelvedRows> pending, File& file, size_t index) {
  const Schema& schema = spec_.table->schema;
  const FieldSpec* time_field = spec_.table->time_field();
  std::vector<BatchPtr> batches;
  std::optional<TimeRange> time;
  for (const ShelvedRows& rows : pending) {
    TAMP_ASSIGN(batches.emplace_back(), rows.Load());
    if (time_field == nullptr) continue;
    TAMP_ASSIGN(const auto times,
                ToEpochMs(batches.back()->column(static_cast<int>(time_field - schema.fields.data())), *time_field));
    Widen(time, RangeOf(*times));
  }
  // From here on the rows count as this thread's working memory.
  pending.clear();
  TAMP_ASSIGN(auto bytes, EncodeRowGroup(batches, schema, spec_.hidden_columns));
  batches.clear();
  return Deliver(std::move(bytes), time, file, index);
}

Status SegmentOutput::Deliver(std::shared_ptr<arrow::Buffer> row_group, const std::optional<TimeRange>& time,
                              File& file, size_t index) {
  const int64_t size = row_group->size();
  TAMP_ASSIGN(std::vector<ShelvedRows> shelved, shelf_.Put(AsBatch(row_group), {&size, 1}, Shelf::Stay::kLong));
  row_group.reset();

  std::unique_lock lock(mutex_);
  file.row_groups[index] = std::move(shelved.front());
  Widen(file.segment.time, time);
  ++file.encoded;
  return WriteReady(file, lock);
}

Status SegmentOutput::WriteReady(File& file, std::unique_lock<std::mutex>& lock) {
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

Status SegmentOutput::WriteRowGroup(File& file, const ShelvedRows& row_group) {
  if (cancelled_) return Cancelled("the rewrite was cancelled");
  if (!file.writer) {
    TAMP_ASSIGN(auto target, store_.Create(PathOf(file.segment)));
    TAMP_ASSIGN(file.writer, SegmentWriter::Open(std::move(target), spec_.table->schema, {spec_.hidden_columns}));
  }
  TAMP_ASSIGN(const BatchPtr bytes, row_group.Load());
  return file.writer->WriteEncoded(AsBytes(*bytes));
}

Status SegmentOutput::Finish(File& file) {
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

std::string SegmentOutput::PathOf(const Segment& segment) const {
  return spec_.root.empty() ? segment.file : spec_.root + "/" + segment.file;
}

std::vector<Segment> SegmentOutput::Segments() const {
  std::vector<Segment> segments;
  segments.reserve(written_.size());
  for (const auto& [place, segment] : written_) segments.push_back(segment);
  return segments;
}

void SegmentOutput::DeleteFiles() {
  for (const auto& [place, segment] : std::exchange(written_, {})) {
    const Status deleted = store_.Delete(PathOf(segment));
    if (!deleted.ok()) LogWarning("the output of a failed rewrite is left behind: {}", deleted.message());
  }
}

}  // namespace tamp
