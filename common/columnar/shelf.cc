#include "common/columnar/shelf.h"

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/columnar/arrays.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/raw_vector.h"
#include "common/columnar/scratch_file.h"

namespace tamp {
namespace {

int64_t Share(int64_t bytes, int64_t rows, int64_t of_rows) {
  return static_cast<int64_t>(static_cast<double>(bytes) * static_cast<double>(rows) / static_cast<double>(of_rows));
}

// Whether it has a type that conformed arrays have. A user's file may hold any other.
bool IsOrdinary(const arrow::DataType& type) {
  if (type.id() == arrow::Type::DICTIONARY) return IsCodedText(type);
  if (type.id() == arrow::Type::LIST) return IsOrdinary(*type.field(0)->type());
  return arrow::is_binary_like(type.id()) || arrow::is_fixed_width(type.id());
}

int64_t RoomToSerialize(const arrow::RecordBatch& batch) {
  constexpr int64_t kHeaderBytes = 1024;
  int64_t bytes = kHeaderBytes;
  for (const ArrayPtr& column : batch.columns()) bytes += IsOrdinary(*column->type()) ? ByteSize(*column) : 0;
  return bytes;
}

arrow::Result<std::shared_ptr<arrow::Buffer>> Serialize(const arrow::RecordBatch& batch) {
  ARROW_ASSIGN_OR_RAISE(const auto sink, arrow::io::BufferOutputStream::Create(RoomToSerialize(batch)));
  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.use_threads = false;
  ARROW_ASSIGN_OR_RAISE(const auto writer, arrow::ipc::MakeStreamWriter(sink, batch.schema(), options));
  ARROW_RETURN_NOT_OK(writer->WriteRecordBatch(batch));
  ARROW_RETURN_NOT_OK(writer->Close());
  return sink->Finish();
}

arrow::Result<BatchPtr> Deserialize(const std::shared_ptr<arrow::Buffer>& bytes) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ipc::RecordBatchStreamReader::Open(
                                               std::make_shared<arrow::io::BufferReader>(bytes), options));
  return reader->Next();
}

}  // namespace

// Either a batch and the memory reserved for it, or a stretch of a file.
struct ShelvedRows::Place {
  Place(Shelf& shelf, BatchPtr batch, int64_t bytes) : shelf(&shelf), batch(std::move(batch)), bytes(bytes) {}
  Place(std::shared_ptr<ScratchFile> file, int64_t offset, int64_t bytes)
      : file(std::move(file)), offset(offset), bytes(bytes) {}
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() {
    if (shelf != nullptr) shelf->free_bytes_ += bytes;
  }

  Shelf* shelf = nullptr;
  BatchPtr batch;
  std::shared_ptr<ScratchFile> file;
  int64_t offset = 0;
  int64_t bytes;
};

ShelvedRows ShelvedRows::Slice(int64_t first, int64_t rows) const {
  ShelvedRows slice = *this;
  slice.first_ += first;
  slice.rows_ = rows;
  slice.bytes_ = Share(bytes_, rows, rows_);
  return slice;
}

Result<BatchPtr> ShelvedRows::Load() const {
  if (place_->batch) return place_->batch->Slice(first_, rows_);
  const RawVector<char> bytes(place_->bytes);
  TAMP_TRY(place_->file->Read(place_->offset, bytes));
  const arrow::Result<BatchPtr> batch = Deserialize(bytes.buffer());
  if (!batch.ok() || !*batch) return IoError("a scratch file is damaged: {}", Printable(batch.status().message()));
  return (*batch)->Slice(first_, rows_);
}

Shelf::Shelf(std::string scratch_dir, int64_t memory_bytes, int64_t passing_bytes)
    : scratch_dir_(std::move(scratch_dir)), passing_bytes_(passing_bytes), free_bytes_(memory_bytes + passing_bytes) {}

bool Shelf::Reserve(int64_t bytes, Stay stay) {
  const int64_t to_leave = stay == Stay::kLong ? passing_bytes_ : 0;
  for (int64_t free = free_bytes_; free - to_leave >= bytes;) {
    if (free_bytes_.compare_exchange_weak(free, free - bytes)) return true;
  }
  return false;
}

Result<std::vector<ShelvedRows>> Shelf::Put(const BatchPtr& batch, std::span<const int64_t> ends, Stay stay) {
  ShelvedRows whole;
  whole.rows_ = batch->num_rows();
  whole.bytes_ = ByteSize(*batch);
  if (Reserve(whole.bytes_, stay)) {
    whole.place_ = std::make_shared<ShelvedRows::Place>(*this, batch, whole.bytes_);
  }
  std::vector<ShelvedRows> parts;
  int64_t first = 0;
  for (const int64_t end : ends) {
    TAMP_ASSIGN(parts.emplace_back(),
                whole.place_ ? whole.Slice(first, end - first) : Spill(*batch->Slice(first, end - first)));
    first = end;
  }
  return parts;
}

Result<ShelvedRows> Shelf::Spill(const arrow::RecordBatch& batch) {
  std::vector<ArrayPtr> columns;
  for (const ArrayPtr& column : batch.columns()) {
    TAMP_ASSIGN(columns.emplace_back(), TrimDictionary(column));
  }
  TAMP_ASSIGN(const auto bytes, FromArrow(Serialize(*MakeBatch(std::move(columns)))));

  // A file's space comes back when nothing in it is needed any more. Later files are larger, so few are ever open.
  constexpr int64_t kLeastFileBytes = int64_t{64} << 20;
  std::unique_lock lock(mutex_);
  if (!file_ || file_bytes_ >= std::max(kLeastFileBytes, spilled_bytes_ / 8)) {
    TAMP_ASSIGN(file_, ScratchFile::Create(scratch_dir_));
    file_bytes_ = 0;
  }
  ShelvedRows spilled;
  spilled.place_ = std::make_shared<ShelvedRows::Place>(file_, file_bytes_, bytes->size());
  file_bytes_ += bytes->size();
  spilled_bytes_ += bytes->size();
  lock.unlock();

  TAMP_TRY(spilled.place_->file->Write(spilled.place_->offset, std::string_view(*bytes)));
  spilled.rows_ = batch.num_rows();
  spilled.bytes_ = bytes->size();
  return spilled;
}

}  // namespace tamp
