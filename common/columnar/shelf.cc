#include "common/columnar/shelf.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <system_error>

#include "common/base/text.h"
#include "common/columnar/arrays.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/raw_vector.h"

namespace tamp {
namespace {

int64_t Share(int64_t bytes, int64_t rows, int64_t of_rows) {
  return static_cast<int64_t>(static_cast<double>(bytes) * static_cast<double>(rows) / static_cast<double>(of_rows));
}

arrow::Result<std::shared_ptr<arrow::Buffer>> Serialize(const arrow::RecordBatch& batch) {
  constexpr int64_t kHeaderBytes = 1024;
  ARROW_ASSIGN_OR_RAISE(const auto sink, arrow::io::BufferOutputStream::Create(ByteSize(batch) + kHeaderBytes));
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

class Shelf::Space {
 public:
  Space(std::string folder, int64_t memory_bytes) : folder_(std::move(folder)), free_memory_(memory_bytes) {}
  ~Space() {
    if (fd_ >= 0) close(fd_);
  }

  bool Reserve(int64_t bytes) {
    int64_t free = free_memory_;
    while (free >= bytes) {
      if (free_memory_.compare_exchange_weak(free, free - bytes)) return true;
    }
    return false;
  }
  void Release(int64_t bytes) { free_memory_ += bytes; }

  // Returns where the bytes lie in the file.
  Result<int64_t> Append(std::string_view bytes) {
    TAMP_TRY(OpenOnce());
    const int64_t start = size_.fetch_add(std::ssize(bytes));
    for (int64_t offset = start; !bytes.empty();) {
      const ssize_t count = pwrite(fd_, bytes.data(), bytes.size(), offset);
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return LastError("write");
      offset += count;
      bytes.remove_prefix(count);
    }
    return start;
  }

  Status Read(int64_t offset, std::span<char> into) const {
    while (!into.empty()) {
      const ssize_t count = pread(fd_, into.data(), into.size(), offset);
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return LastError("read");
      if (count == 0) return IoError("a scratch file in {} ends early", Printable(folder_));
      offset += count;
      into = into.subspan(count);
    }
    return {};
  }

  // A file system that cannot do this keeps the space until the file is closed.
  void Discard(int64_t offset, int64_t bytes) const {
    fallocate(fd_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, bytes);
  }

  int64_t size() const { return size_; }

 private:
  Status OpenOnce() {
    const std::lock_guard lock(open_mutex_);
    if (fd_ >= 0) return {};
    std::string path = folder_ + "/.spill-XXXXXX";
    fd_ = mkostemp(path.data(), O_CLOEXEC);
    if (fd_ < 0) return LastError("create");
    unlink(path.c_str());
    return {};
  }

  Status LastError(std::string_view action) const {
    const std::string cause = std::generic_category().message(errno);
    return IoError("cannot {} a scratch file in {}: {}", action, Printable(folder_), cause);
  }

  std::string folder_;
  std::atomic<int64_t> free_memory_;
  std::atomic<int64_t> size_ = 0;
  std::mutex open_mutex_;
  int fd_ = -1;
};

// Either a batch and the memory reserved for it, or a stretch of the file.
struct ShelvedRows::Place {
  Place(std::shared_ptr<Shelf::Space> space, BatchPtr batch, int64_t offset, int64_t bytes)
      : space(std::move(space)), batch(std::move(batch)), offset(offset), bytes(bytes) {}
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() { batch ? space->Release(bytes) : space->Discard(offset, bytes); }

  std::shared_ptr<Shelf::Space> space;
  BatchPtr batch;
  int64_t offset;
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
  TAMP_TRY(place_->space->Read(place_->offset, bytes));
  const arrow::Result<BatchPtr> batch = Deserialize(bytes.buffer());
  if (!batch.ok() || !*batch) return IoError("a scratch file is damaged: {}", Printable(batch.status().message()));
  return (*batch)->Slice(first_, rows_);
}

Shelf::Shelf(std::string scratch_dir, int64_t memory_bytes)
    : space_(std::make_shared<Space>(std::move(scratch_dir), memory_bytes)) {}

Result<std::vector<ShelvedRows>> Shelf::Put(const BatchPtr& batch, std::span<const int64_t> ends) {
  ShelvedRows whole;
  whole.rows_ = batch->num_rows();
  whole.bytes_ = ByteSize(*batch);
  if (space_->Reserve(whole.bytes_)) {
    whole.place_ = std::make_shared<ShelvedRows::Place>(space_, batch, 0, whole.bytes_);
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
  TAMP_ASSIGN(const int64_t offset, space_->Append(std::string_view(*bytes)));
  ShelvedRows spilled;
  spilled.place_ = std::make_shared<ShelvedRows::Place>(space_, nullptr, offset, bytes->size());
  spilled.rows_ = batch.num_rows();
  spilled.bytes_ = bytes->size();
  return spilled;
}

int64_t Shelf::spilled_bytes() const { return space_->size(); }

}  // namespace tamp
