#include "common/columnar/avro/container.h"

#include <arrow/util/compression.h>
#include <arrow/util/crc32.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/avro/datum.h"
#include "common/columnar/value_text.h"

namespace tamp::avro {
namespace {

constexpr int64_t kSyncBytes = 16;
constexpr int64_t kLargestHeaderBytes = int64_t{4} << 20;
constexpr int64_t kLargestBlockBytes = int64_t{64} << 20;
// Records of nothing but nulls take no bytes, so a block's size does not limit their number.
constexpr int64_t kMostEmptyRecords = int64_t{1} << 20;

Status BlockTooLarge() {
  return Invalid("it holds more than {}: write the file with a smaller sync interval", FormatSize(kLargestBlockBytes));
}

// Snappy's own bytes start with the size of the result. Avro adds its CRC-32, high byte first.
Result<std::string> Unsnappy(std::string_view block) {
  if (block.size() <= 4) return Invalid("the snappy data are cut short");
  uint32_t checksum = 0;
  for (const char byte : block.substr(block.size() - 4)) checksum = checksum << 8 | static_cast<uint8_t>(byte);
  block.remove_suffix(4);
  int64_t size = 0;
  for (size_t i = 0; i < std::min<size_t>(5, block.size()); ++i) {
    size |= int64_t{block[i] & 0x7f} << (7 * i);
    if ((block[i] & 0x80) == 0) break;
  }
  if (size > kLargestBlockBytes) return BlockTooLarge();
  std::string plain(size, '\0');
  TAMP_ASSIGN(const auto codec, FromArrow(arrow::util::Codec::Create(arrow::Compression::SNAPPY)));
  TAMP_TRY(FromArrow(codec->Decompress(std::ssize(block), reinterpret_cast<const uint8_t*>(block.data()), size,
                                       reinterpret_cast<uint8_t*>(plain.data()))));
  if (arrow::internal::crc32(0, plain.data(), plain.size()) != checksum) {
    return Invalid("its checksum is wrong, so the file is damaged");
  }
  return plain;
}

}  // namespace

Result<std::unique_ptr<Container>> Container::Open(std::shared_ptr<FileReader> file, bool logical_types) {
  auto container = std::make_unique<Container>();
  container->file_ = std::move(file);
  std::string magic;
  TAMP_TRY(container->ReadBytes(std::min(std::ssize(kMagic), container->file_->size()), magic));
  if (magic != kMagic) return Invalid("it is not an Avro container file");
  TAMP_TRY(container->ReadHeader(logical_types).In("the Avro header"));
  if (container->record_type().base != Type::Base::kRecord) {
    return Invalid("its Avro schema is not a record, so it has no columns");
  }
  return container;
}

Status Container::ReadBytes(int64_t count, std::string& into) {
  if (count > file_->size() - offset_) return Invalid("the file is cut short");
  into.resize(count);
  TAMP_TRY(file_->ReadAt(offset_, into));
  offset_ += count;
  return {};
}

Result<int64_t> Container::ReadLong() {
  std::string ahead;
  TAMP_TRY(ReadBytes(std::min<int64_t>(10, file_->size() - offset_), ahead));
  std::string_view rest = ahead;
  TAMP_ASSIGN(const int64_t value, TakeLong(rest));
  offset_ -= std::ssize(rest);
  return value;
}

Result<std::string> Container::ReadHeaderText() {
  TAMP_ASSIGN(const int64_t size, ReadLong());
  if (size < 0 || size > kLargestHeaderBytes - offset_) {
    return Invalid("it is damaged, or longer than {}", FormatSize(kLargestHeaderBytes));
  }
  std::string text;
  TAMP_TRY(ReadBytes(size, text));
  return text;
}

Status Container::ReadHeader(bool logical_types) {
  std::string schema;
  std::string codec = "null";
  while (true) {
    TAMP_ASSIGN(int64_t count, ReadLong());
    if (count == 0) break;
    if (count < 0) TAMP_TRY(ReadLong());
    for (; count != 0; count += count < 0 ? 1 : -1) {
      TAMP_ASSIGN(const std::string key, ReadHeaderText());
      TAMP_ASSIGN(const std::string value, ReadHeaderText());
      if (key == "avro.schema") schema = value;
      if (key == "avro.codec") codec = value;
    }
  }
  TAMP_TRY(ReadBytes(kSyncBytes, sync_marker_));
  TAMP_ASSIGN(schema_, ParseWriterSchema(schema, logical_types).In("avro.schema"));
  return ChooseCodec(codec);
}

Status Container::ChooseCodec(const std::string& name) {
  using enum Inflater::Method;
  snappy_ = name == "snappy";
  if (snappy_ || name == "null") return {};
  if (name != "deflate" && name != "zstandard" && name != "bzip2") {
    return Invalid("the codec {} is not supported: use null, deflate, snappy, zstandard or bzip2", QuotedBytes(name));
  }
  TAMP_ASSIGN(inflater_, Inflater::Open(file_, name == "deflate" ? kDeflate : name == "bzip2" ? kBzip2 : kZstandard));
  return {};
}

Status Container::Inflate(int64_t size) {
  constexpr size_t kStepBytes = size_t{64} << 10;
  TAMP_TRY(inflater_->Start(offset_, offset_ + size));
  offset_ += size;
  block_.clear();
  while (true) {
    const size_t filled = block_.size();
    block_.resize(filled + kStepBytes);
    TAMP_ASSIGN(const size_t count, inflater_->Read(std::span(block_).subspan(filled)));
    block_.resize(filled + count);
    if (std::ssize(block_) > kLargestBlockBytes) return BlockTooLarge();
    if (count < kStepBytes) return {};
  }
}

Status Container::ReadBlock() {
  TAMP_ASSIGN(const int64_t count, ReadLong());
  TAMP_ASSIGN(const int64_t size, ReadLong());
  if (count < 0 || size < 0) return Invalid("its size is negative, so the file is damaged");
  if (size > file_->size() - offset_) return Invalid("the file is cut short");
  if (size > kLargestBlockBytes) return BlockTooLarge();
  TAMP_TRY(inflater_ && size > 0 ? Inflate(size) : ReadBytes(size, block_));
  if (snappy_ && size > 0) {
    TAMP_ASSIGN(block_, Unsnappy(block_));
  }
  std::string marker;
  TAMP_TRY(ReadBytes(kSyncBytes, marker));
  if (marker != sync_marker_) return Invalid("no sync marker follows it, so the file is damaged");
  if (count > std::max(std::ssize(block_), kMostEmptyRecords)) {
    return Invalid("it claims {} records in {} bytes, so the file is damaged", count, block_.size());
  }
  unread_ = block_;
  left_in_block_ = count;
  return {};
}

Result<bool> Container::Next() {
  while (left_in_block_ == 0) {
    if (!unread_.empty())
      return Invalid("{}: bytes follow the last record of a block, so the file is damaged", place());
    if (offset_ == file_->size()) return false;
    const int64_t start = offset_;
    if (const Status read = ReadBlock(); !read.ok()) return read.In(fmt::format("the Avro block at byte {}", start));
  }
  --left_in_block_;
  ++records_;
  const Result<const Type*> type = TakeBranch(*schema_.root, unread_);
  if (!type.ok()) return type.status().In(place());
  if (*type != &record_type()) return Invalid("{}: it is null, and not a record", place());
  return true;
}

std::string Container::place() const { return fmt::format("row {}", records_); }

}  // namespace tamp::avro
