#include "common/columnar/packed_column.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "common/columnar/segment_format.h"

namespace tamp {
namespace {

static_assert(std::endian::native == std::endian::little, "Parquet is little-endian");

constexpr uint64_t kMaxIntegerRange = 65'535;
// A bit-packed run holds groups of eight values. Other writers stop at 63 groups, so readers are sure to take that.
constexpr size_t kRunValues = size_t{63} * 8;

template <typename T>
std::string BytesOf(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

char RunHeader(size_t values) { return static_cast<char>((values + 7) / 8 << 1 | 1); }

template <typename T, typename Visit>
void ForEachValue(const arrow::Array& chunk, const Visit& visit) {
  const T* values = chunk.data()->GetValues<T>(1);
  const int64_t rows = chunk.length();
  const bool has_nulls = chunk.null_count() > 0;
  for (int64_t row = 0; row < rows; ++row) {
    if (!has_nulls || chunk.IsValid(row)) visit(values[row]);
  }
}

void AppendRun(size_t count, uint32_t value, int width, std::string& page) {
  size_t header = count << 1;
  for (; header >= 0x80; header >>= 7) page += static_cast<char>(header | 0x80);
  page += static_cast<char>(header);
  page += BytesOf(value).substr(0, (width + 7) / 8);
}

void AppendPacked(std::span<const uint32_t> codes, int width, std::string& page) {
  for (size_t first = 0; first < codes.size(); first += kRunValues) {
    const std::span<const uint32_t> run = codes.subspan(first, std::min(kRunValues, codes.size() - first));
    page += RunHeader(run.size());
    const size_t start = page.size();
    const size_t bytes = (run.size() + 7) / 8 * width;
    // Each step stores a whole word, so there has to be room for one past the end.
    page.resize(start + bytes + sizeof(uint64_t));
    char* out = page.data() + start;
    uint64_t pending = 0;
    int pending_bits = 0;
    for (const uint32_t code : run) {
      pending |= uint64_t{code} << pending_bits;
      pending_bits += width;
      std::memcpy(out, &pending, sizeof pending);
      out += pending_bits / 8;
      pending >>= pending_bits & ~7;
      pending_bits &= 7;
    }
    page.resize(start + bytes);
  }
}

// Packed codes come in eights, so a run is looked for only where such a group would begin.
void AppendCodes(std::span<const uint32_t> codes, int width, std::string& page) {
  constexpr size_t kLeastRun = 16;
  page += static_cast<char>(width);
  size_t written = 0;
  for (size_t at = 0; at + kLeastRun <= codes.size();) {
    uint32_t differences = 0;
    for (size_t i = 1; i < kLeastRun; ++i) differences |= codes[at + i] ^ codes[at];
    if (differences != 0) {
      at += 8;
      continue;
    }
    size_t end = at + kLeastRun;
    while (end < codes.size() && codes[end] == codes[at]) ++end;
    AppendPacked(codes.subspan(written, at - written), width, page);
    AppendRun(end - at, codes[at], width, page);
    at = written = end;
  }
  AppendPacked(codes.subspan(written), width, page);
}

}  // namespace

// Definition levels one bit wide are the validity bits themselves.
void AppendLevels(const uint8_t* bits, size_t rows, std::string& page) {
  std::string levels;
  if (bits == nullptr) AppendRun(rows, 1, 1, levels);
  for (size_t row = 0; bits != nullptr && row < rows; row += kRunValues) {
    const size_t count = std::min(kRunValues, rows - row);
    levels += RunHeader(count);
    levels.append(reinterpret_cast<const char*>(bits) + row / 8, (count + 7) / 8);
  }
  page += BytesOf(static_cast<uint32_t>(levels.size())) + levels;
}

PackedColumn::PackedColumn(std::span<const ArrayPtr> chunks) {
  int64_t nulls = 0;
  for (const ArrayPtr& chunk : chunks) {
    rows_ += chunk->length();
    nulls += chunk->null_count();
  }
  codes_ = RawVector<uint32_t>(rows_ - nulls);
  if (nulls == 0) return;
  validity_.resize((rows_ + 7) / 8);
  int64_t row = 0;
  for (const ArrayPtr& chunk : chunks) {
    if (chunk->null_count() == 0) {
      arrow::bit_util::SetBitsTo(validity_.data(), row, chunk->length(), true);
    } else {
      arrow::internal::CopyBitmap(chunk->null_bitmap_data(), chunk->offset(), chunk->length(), validity_.data(), row);
    }
    row += chunk->length();
  }
}

std::optional<PackedColumn> PackedColumn::From(std::span<const ArrayPtr> chunks) {
  const arrow::Type::type type = chunks.front()->type_id();
  const bool is_text = type == arrow::Type::DICTIONARY && chunks.size() == 1;
  if (!is_text && type != arrow::Type::INT32 && type != arrow::Type::INT64) return std::nullopt;
  PackedColumn column(chunks);
  if (column.codes_.size() == 0) return std::nullopt;
  if (is_text) {
    column.TakeText(static_cast<const arrow::DictionaryArray&>(*chunks.front()));
  } else if (!(type == arrow::Type::INT32 ? column.TakeIntegers<int32_t>(chunks)
                                          : column.TakeIntegers<int64_t>(chunks))) {
    return std::nullopt;
  }
  return column;
}

void PackedColumn::TakeText(const arrow::DictionaryArray& column) {
  uint32_t* out = codes_.data();
  ForEachValue<uint32_t>(column, [&](uint32_t code) { *out++ = code; });
  const auto& text = static_cast<const arrow::BinaryArray&>(*column.dictionary());
  entries_ = static_cast<int32_t>(text.length());
  std::string_view min = text.GetView(0);
  std::string_view max = min;
  for (int32_t entry = 0; entry < entries_; ++entry) {
    const std::string_view value = text.GetView(entry);
    dictionary_.append(BytesOf(static_cast<uint32_t>(value.size()))).append(value);
    min = std::min(min, value);
    max = std::max(max, value);
  }
  min_ = min;
  max_ = max;
}

template <typename T>
bool PackedColumn::TakeIntegers(std::span<const ArrayPtr> chunks) {
  T min = std::numeric_limits<T>::max();
  T max = std::numeric_limits<T>::min();
  for (const ArrayPtr& chunk : chunks) {
    ForEachValue<T>(*chunk, [&](T value) {
      min = std::min(min, value);
      max = std::max(max, value);
    });
  }
  const uint64_t range = static_cast<uint64_t>(max) - static_cast<uint64_t>(min);
  if (range > kMaxIntegerRange) return false;
  std::vector<int32_t> code_of(range + 1, -1);
  uint32_t* out = codes_.data();
  for (const ArrayPtr& chunk : chunks) {
    ForEachValue<T>(*chunk, [&](T value) {
      int32_t& code = code_of[value - min];
      if (code < 0) {
        code = entries_++;
        dictionary_ += BytesOf(value);
      }
      *out++ = code;
    });
  }
  min_ = BytesOf(min);
  max_ = BytesOf(max);
  return true;
}

int64_t PackedColumn::Write(const std::shared_ptr<arrow::io::OutputStream>& sink,
                            parquet::ColumnChunkMetaDataBuilder& metadata) const {
  using parquet::Encoding;
  const auto pages = OpenSegmentPages(sink, metadata);
  int64_t bytes = pages->WriteDictionaryPage({std::make_shared<arrow::Buffer>(dictionary_), entries_, Encoding::PLAIN});

  // Not every reader takes codes of no bits.
  const int width = std::max<int>(1, std::bit_width(static_cast<uint32_t>(entries_ - 1)));
  const std::shared_ptr<arrow::ResizableBuffer> compressed = parquet::AllocateBuffer();
  std::string page;
  const uint32_t* next_code = codes_.data();
  static_assert(kPageRows % 8 == 0, "a page's validity starts on a whole byte");
  for (int64_t row = 0; row < rows_; row += kPageRows) {
    const int64_t rows = std::min(kPageRows, rows_ - row);
    const uint8_t* bits = validity_.empty() ? nullptr : validity_.data() + row / 8;
    const int64_t values = bits == nullptr ? rows : arrow::internal::CountSetBits(bits, 0, rows);
    page.clear();
    AppendLevels(bits, rows, page);
    AppendCodes({std::exchange(next_code, next_code + values), static_cast<size_t>(values)}, width, page);
    pages->Compress(arrow::Buffer(page), compressed.get());
    bytes += pages->WriteDataPage(parquet::DataPageV1(compressed, static_cast<int32_t>(rows), Encoding::RLE_DICTIONARY,
                                                      Encoding::RLE, Encoding::RLE, std::ssize(page)));
  }

  SetExactBounds(min_, max_, rows_ - std::ssize(codes_), metadata);
  pages->Close(/*has_dictionary=*/true, /*fallback=*/false);
  return bytes;
}

}  // namespace tamp
