#include "common/columnar/dense_texts.h"

#include <arrow/array/array_binary.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/encoding.h>
#include <parquet/size_statistics.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/columnar/packed_column.h"
#include "common/columnar/segment_format.h"

namespace tamp {
namespace {

using parquet::Encoding;

size_t SharedPrefix(std::string_view a, std::string_view b) { return std::ranges::mismatch(a, b).in1 - a.begin(); }

// Judges by an even sample. Where URLs and the like keep their prefixes, zstd has to find each of them again.
bool NeighboursSharePrefixes(std::span<const ArrayPtr> chunks) {
  constexpr int64_t kSampleStep = 64;
  constexpr size_t kLeastPrefixBytes = 16;
  size_t pairs = 0;
  size_t shared = 0;
  for (const ArrayPtr& chunk : chunks) {
    const auto& texts = static_cast<const arrow::BinaryArray&>(*chunk);
    for (int64_t row = 1; row < texts.length(); row += kSampleStep, ++pairs)
      shared += SharedPrefix(texts.GetView(row - 1), texts.GetView(row));
  }
  return shared > kLeastPrefixBytes * pairs;
}

void AppendLengths(const std::vector<int32_t>& lengths, std::string& page) {
  const auto encoder = parquet::MakeTypedEncoder<parquet::Int32Type>(Encoding::DELTA_BINARY_PACKED);
  encoder->Put(lengths.data(), static_cast<int>(lengths.size()));
  page += std::string_view(*encoder->FlushValues());
}

// Gathers values into pages, which hold all their lengths and then all their bytes.
class TextPages {
 public:
  TextPages(parquet::PageWriter& pages, bool cuts_prefixes) : pages_(pages), cuts_prefixes_(cuts_prefixes) {}

  int64_t written_bytes() const { return written_bytes_; }

  // The text has to outlast the next Flush.
  void Add(std::string_view text) {
    bytes_ += text.size();
    if (cuts_prefixes_) {
      const size_t shared = SharedPrefix(std::exchange(previous_, text), text);
      prefixes_.push_back(static_cast<int32_t>(shared));
      text.remove_prefix(shared);
    }
    lengths_.push_back(static_cast<int32_t>(text.size()));
    if (!stretches_.empty() && stretches_.back().data() + stretches_.back().size() == text.data()) {
      stretches_.back() = {stretches_.back().data(), stretches_.back().size() + text.size()};
    } else {
      stretches_.push_back(text);
    }
    if (std::ssize(lengths_) == kPageRows || bytes_ >= kTextPageBytes) Flush();
  }

  void Flush() {
    if (lengths_.empty()) return;
    const auto rows = static_cast<int32_t>(lengths_.size());
    page_.clear();
    AppendLevels(nullptr, rows, page_);
    if (cuts_prefixes_) AppendLengths(prefixes_, page_);
    AppendLengths(lengths_, page_);
    for (const std::string_view stretch : stretches_) page_ += stretch;
    pages_.Compress(arrow::Buffer(page_), compressed_.get());
    const auto encoding = cuts_prefixes_ ? Encoding::DELTA_BYTE_ARRAY : Encoding::DELTA_LENGTH_BYTE_ARRAY;
    written_bytes_ += pages_.WriteDataPage(
        parquet::DataPageV1(compressed_, rows, encoding, Encoding::RLE, Encoding::RLE, std::ssize(page_)));
    previous_ = {};
    prefixes_.clear();
    lengths_.clear();
    stretches_.clear();
    bytes_ = 0;
  }

 private:
  static constexpr size_t kTextPageBytes = size_t{1} << 20;

  parquet::PageWriter& pages_;
  const bool cuts_prefixes_;
  std::string_view previous_;
  std::vector<int32_t> prefixes_;
  std::vector<int32_t> lengths_;
  std::vector<std::string_view> stretches_;
  size_t bytes_ = 0;
  std::string page_;
  const std::shared_ptr<arrow::ResizableBuffer> compressed_ = parquet::AllocateBuffer();
  int64_t written_bytes_ = 0;
};

}  // namespace

int64_t WriteDenseTexts(std::span<const ArrayPtr> chunks, const std::shared_ptr<arrow::io::OutputStream>& sink,
                        parquet::ColumnChunkMetaDataBuilder& metadata) {
  const auto writer = OpenSegmentPages(sink, metadata);
  TextPages pages(*writer, NeighboursSharePrefixes(chunks));
  std::optional<std::string_view> min;
  std::string_view max;
  int64_t bytes = 0;
  for (const ArrayPtr& chunk : chunks) {
    const auto& texts = static_cast<const arrow::BinaryArray&>(*chunk);
    for (int64_t row = 0; row < texts.length(); ++row) {
      const std::string_view text = texts.GetView(row);
      if (!min || text < *min) min = text;
      max = std::max(max, text);
      bytes += std::ssize(text);
      pages.Add(text);
    }
  }
  pages.Flush();
  SetExactBounds(min.value_or(""), max, /*nulls=*/0, metadata);
  // Without their prefixes, the pages no longer tell a reader how much memory the texts take.
  metadata.SetSizeStatistics({.unencoded_byte_array_data_bytes = bytes});
  writer->Close(/*has_dictionary=*/false, /*fallback=*/false);
  return pages.written_bytes();
}

}  // namespace tamp
