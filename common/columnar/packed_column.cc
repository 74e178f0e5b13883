#include "common/columnar/packed_column.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <utility>

#include "common/columnar/code_arrays.h"
#include "common/columnar/segment_format.h"
#include "common/columnar/vectorized.h"

namespace tamp {
namespace {

static_assert(std::endian::native == std::endian::little, "Parquet is little-endian");

constexpr uint64_t kMaxIntegerCodes = 65'536;
// A bit-packed run holds groups of eight values. Other writers stop at 63 groups, so readers are sure to take that.
constexpr size_t kRunValues = size_t{63} * 8;

template <typename T>
std::string BytesOf(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

char RunHeader(size_t values) { return static_cast<char>((values + 7) / 8 << 1 | 1); }

// Stores `code_of` each valid row's value.
template <typename T, typename CodeOf>
void StoreValidCodes(const arrow::Array& column, const T* values, uint32_t* out, CodeOf code_of) {
  const int64_t rows = column.length();
  if (column.null_count() == 0) {
    for (int64_t row = 0; row < rows; ++row) out[row] = code_of(values[row]);
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    if (column.IsValid(row)) *out++ = code_of(values[row]);
  }
}

void AppendRun(size_t count, uint32_t value, int width, std::string& page) {
  size_t header = count << 1;
  for (; header >= 0x80; header >>= 7) page += static_cast<char>(header | 0x80);
  page += static_cast<char>(header);
  page += BytesOf(value).substr(0, (width + 7) / 8);
}

// Eight codes fill `width` bytes. It may overwrite 16 bytes beyond them.
void PackEight(const uint32_t* codes, int width, char* out) {
  const auto four = [=](const uint32_t* in) {
    return in[0] | uint64_t{in[1]} << width | uint64_t{in[2]} << 2 * width | uint64_t{in[3]} << 3 * width;
  };
  if (width <= 16) {
    const __uint128_t bits = four(codes) | __uint128_t{four(codes + 4)} << 4 * width;
    std::memcpy(out, &bits, sizeof bits);
    return;
  }
  uint64_t pending = 0;
  int pending_bits = 0;
  for (const uint32_t code : std::span(codes, 8)) {
    pending |= uint64_t{code} << pending_bits;
    pending_bits += width;
    std::memcpy(out, &pending, sizeof pending);
    out += pending_bits / 8;
    pending >>= pending_bits & ~7;
    pending_bits &= 7;
  }
}

void AppendPacked(std::span<const uint32_t> codes, int width, std::string& page) {
  for (size_t first = 0; first < codes.size(); first += kRunValues) {
    const std::span<const uint32_t> run = codes.subspan(first, std::min(kRunValues, codes.size() - first));
    page += RunHeader(run.size());
    const size_t start = page.size();
    const size_t bytes = (run.size() + 7) / 8 * width;
    page.resize(start + bytes + sizeof(__uint128_t));
    char* out = page.data() + start;
    size_t at = 0;
    for (; at + 8 <= run.size(); at += 8, out += width) PackEight(run.data() + at, width, out);
    if (at < run.size()) {
      std::array<uint32_t, 8> last{};
      std::ranges::copy(run.subspan(at), last.begin());
      PackEight(last.data(), width, out);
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
    for (size_t i = 0; i < kLeastRun; ++i) differences |= codes[at + i] ^ codes[at];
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

PackedColumn::PackedColumn(const ArrayPtr& column)
    : rows_(column->length()), validity_(JoinValidity({&column, 1})), codes_(rows_ - column->null_count()) {}

std::optional<PackedColumn> PackedColumn::From(std::span<const ArrayPtr> chunks) {
  if (std::ranges::all_of(chunks, [](const ArrayPtr& chunk) { return chunk->null_count() == chunk->length(); }))
    return std::nullopt;
  if (chunks.front()->type_id() == arrow::Type::DICTIONARY && chunks.size() == 1) {
    PackedColumn column(chunks.front());
    column.TakeText(static_cast<const arrow::DictionaryArray&>(*chunks.front()));
    return column;
  }
  std::vector<NarrowColumn> wide;
  for (const ArrayPtr& chunk : chunks) wide.push_back({chunk});
  const std::optional<NarrowColumn> integers = NarrowIntegers(wide);
  if (!integers || integers->scale->codes > kMaxIntegerCodes) return std::nullopt;
  PackedColumn column(integers->codes);
  column.TakeIntegers(*integers);
  return column;
}

void PackedColumn::TakeText(const arrow::DictionaryArray& column) {
  StoreValidCodes(column, column.data()->GetValues<uint32_t>(1), codes_.data(), std::identity());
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

void PackedColumn::TakeIntegers(const NarrowColumn& column) {
  const Scale& scale = *column.scale;
  const auto plain = [&](uint64_t code) {
    return BytesOf(scale.base + scale.step * code).substr(0, scale.type->byte_width());
  };
  VisitCodes(*column.codes, [&](const auto* codes) {
    // Null rows have the code of the least value, which is in use anyway.
    std::vector<uint32_t> entry_of(scale.codes, 0);
    for (const auto code : std::span(codes, rows_)) entry_of[code] = 1;
    for (uint64_t code = 0; code < scale.codes; ++code) {
      if (entry_of[code] == 0) continue;
      entry_of[code] = entries_++;
      dictionary_ += plain(code);
    }
    StoreValidCodes(*column.codes, codes, codes_.data(),
                    [entries = entry_of.data()](uint32_t code) { return entries[code]; });
  });
  min_ = plain(0);
  max_ = plain(scale.codes - 1);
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
    const uint8_t* bits = validity_ ? validity_->data() + row / 8 : nullptr;
    const int64_t values = bits == nullptr ? rows : arrow::internal::CountSetBits(bits, 0, rows);
    page.clear();
    AppendLevels(bits, rows, page);
    const std::span<const uint32_t> codes(std::exchange(next_code, next_code + values), values);
    Vectorized([codes, width, &page] { AppendCodes(codes, width, page); });
    pages->Compress(arrow::Buffer(page), compressed.get());
    bytes += pages->WriteDataPage(parquet::DataPageV1(compressed, static_cast<int32_t>(rows), Encoding::RLE_DICTIONARY,
                                                      Encoding::RLE, Encoding::RLE, std::ssize(page)));
  }

  SetExactBounds(min_, max_, rows_ - std::ssize(codes_), metadata);
  pages->Close(/*has_dictionary=*/true, /*fallback=*/false);
  return bytes;
}

}  // namespace tamp
