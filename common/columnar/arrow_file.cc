#include "common/columnar/arrow_file.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <parquet/exception.h>

#include <algorithm>
#include <new>

#include "common/base/text.h"
#include "common/columnar/arrow_status.h"

namespace tamp {
namespace {

class ArrowFile final : public arrow::io::RandomAccessFile {
 public:
  explicit ArrowFile(std::shared_ptr<FileReader> file) : file_(std::move(file)) {}

  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<int64_t> GetSize() override { return file_->size(); }
  arrow::Result<int64_t> Tell() const override { return position_; }

  arrow::Status Seek(int64_t position) override {
    position_ = position;
    return {};
  }

  using RandomAccessFile::ReadAt;

  arrow::Result<int64_t> ReadAt(int64_t position, int64_t bytes, void* out) override {
    ARROW_ASSIGN_OR_RAISE(bytes, Available(position, bytes));
    ARROW_RETURN_NOT_OK(ToArrow(file_->ReadAt(position, {static_cast<char*>(out), static_cast<size_t>(bytes)})));
    return bytes;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t position, int64_t bytes) override {
    ARROW_ASSIGN_OR_RAISE(bytes, Available(position, bytes));
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(bytes));
    ARROW_RETURN_NOT_OK(ReadAt(position, bytes, buffer->mutable_data()));
    return buffer;
  }

  arrow::Result<int64_t> Read(int64_t bytes, void* out) override {
    ARROW_ASSIGN_OR_RAISE(bytes, ReadAt(position_, bytes, out));
    position_ += bytes;
    return bytes;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t bytes) override {
    ARROW_ASSIGN_OR_RAISE(auto buffer, ReadAt(position_, bytes));
    position_ += buffer->size();
    return buffer;
  }

 private:
  arrow::Result<int64_t> Available(int64_t position, int64_t bytes) const {
    if (position < 0 || bytes < 0 || position > file_->size()) {
      return arrow::Status::Invalid("an offset points outside the file");
    }
    return std::min(bytes, file_->size() - position);
  }

  std::shared_ptr<FileReader> file_;
  int64_t position_ = 0;
};

class ArrowStream final : public arrow::io::OutputStream {
 public:
  explicit ArrowStream(FileWriter& file) : file_(file) {}

  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return position_; }

  using OutputStream::Write;
  arrow::Status Write(const void* bytes, int64_t count) override {
    position_ += count;
    return ToArrow(file_.Append({static_cast<const char*>(bytes), static_cast<size_t>(count)}));
  }

 private:
  FileWriter& file_;
  int64_t position_ = 0;
};

}  // namespace

std::shared_ptr<arrow::io::RandomAccessFile> AsArrowFile(std::shared_ptr<FileReader> file) {
  return std::make_shared<ArrowFile>(std::move(file));
}

std::shared_ptr<arrow::io::OutputStream> AsArrowStream(FileWriter& file) { return std::make_shared<ArrowStream>(file); }

Status CurrentExceptionStatus() {
  try {
    throw;
  } catch (const parquet::ParquetStatusException& error) {
    return FromArrow(error.status());
  } catch (const parquet::ParquetException& error) {
    return Invalid("{}", Printable(Trim(error.what())));
  } catch (const std::bad_alloc&) {
    return Internal("out of memory");
  } catch (const std::exception& error) {
    return Internal("{}", Printable(error.what()));
  }
}

}  // namespace tamp
