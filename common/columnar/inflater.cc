#include "common/columnar/inflater.h"

#include <arrow/util/compression.h>

#include <algorithm>
#include <array>

#include "common/columnar/arrow_status.h"

namespace tamp {
namespace {

constexpr int64_t kCompressedPieceBytes = int64_t{128} << 10;

struct InflaterCodec {
  std::string_view name;
  arrow::Compression::type type;
};

const InflaterCodec& CodecOf(Inflater::Method method) {
  static constexpr std::array<InflaterCodec, 4> kCodecs{{{"gzip", arrow::Compression::GZIP},
                                                         {"deflate", arrow::Compression::GZIP},
                                                         {"Zstandard", arrow::Compression::ZSTD},
                                                         {"bzip2", arrow::Compression::BZ2}}};
  return kCodecs[static_cast<size_t>(method)];
}

}  // namespace

Result<std::unique_ptr<Inflater>> Inflater::Open(std::shared_ptr<FileReader> file, Method method) {
  arrow::util::GZipCodecOptions options;
  if (method == Method::kDeflate) options.gzip_format = arrow::util::GZipFormat::DEFLATE;
  TAMP_ASSIGN(const auto codec, FromArrow(arrow::util::Codec::Create(CodecOf(method).type, options)));
  auto inflater = std::make_unique<Inflater>();
  TAMP_ASSIGN(inflater->decompressor_, FromArrow(codec->MakeDecompressor()));
  inflater->file_ = std::move(file);
  inflater->method_ = method;
  return inflater;
}

Status Inflater::Start(int64_t offset, int64_t end) {
  offset_ = offset;
  end_ = end;
  input_.clear();
  used_ = 0;
  stream_ended_ = false;
  return FromArrow(decompressor_->Reset());
}

Status Inflater::Refill() {
  input_.resize(std::min(kCompressedPieceBytes, end_ - offset_));
  used_ = 0;
  TAMP_TRY(file_->ReadAt(offset_, input_));
  offset_ += std::ssize(input_);
  return {};
}

Result<size_t> Inflater::Read(std::span<char> into) {
  const std::string_view name = CodecOf(method_).name;
  size_t filled = 0;
  while (filled < into.size()) {
    if (used_ == input_.size() && offset_ < end_) TAMP_TRY(Refill());
    if (stream_ended_) {
      // Archives may be joined end to end. Bare deflate may not, and some writers leave part of a checksum after it.
      if (used_ == input_.size() || method_ == Method::kDeflate) break;
      TAMP_TRY(FromArrow(decompressor_->Reset()));
    }
    const auto step = FromArrow(decompressor_->Decompress(
        static_cast<int64_t>(input_.size() - used_), reinterpret_cast<const uint8_t*>(input_.data() + used_),
        static_cast<int64_t>(into.size() - filled), reinterpret_cast<uint8_t*>(into.data() + filled)));
    if (!step.ok()) return step.status().In(fmt::format("the {} data cannot be decompressed", name));
    used_ += step->bytes_read;
    filled += step->bytes_written;
    stream_ended_ = decompressor_->IsFinished();
    if (!stream_ended_ && step->bytes_read == 0 && step->bytes_written == 0) {
      return Invalid("the {} data are cut short", name);
    }
  }
  return filled;
}

}  // namespace tamp
