#include "common/columnar/parquet_costs.h"

#include <arrow/util/ubsan.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/size_statistics.h>

#include <algorithm>

namespace tamp {
namespace {

// The length to expect of a value that comes from the column's dictionary, or 0 if it has none. The longest entry may
// be the commonest, but one giant must not make every batch tiny.
double EntryBytes(parquet::RowGroupReader& group, int leaf) {
  constexpr double kGiantBytes = 4096;
  const auto pages = group.GetColumnPageReader(leaf);
  const auto page = pages->NextPage();
  if (!page || page->type() != parquet::PageType::DICTIONARY_PAGE) return 0;
  double entries = 0;
  double longest = 0;
  for (int64_t at = 0; at + 4 <= page->size(); ++entries) {
    const int64_t length = arrow::util::SafeLoadAs<uint32_t>(page->data() + at);
    longest = std::max(longest, static_cast<double>(length));
    at += 4 + length;
  }
  return entries == 0 ? 0 : std::min(longest, std::max(page->size() / entries, kGiantBytes));
}

}  // namespace

double OpenColumnBytes(const parquet::RowGroupReader& group, int leaf, bool as_codes) {
  constexpr double kDecoderBytes = 32 << 10;
  const auto chunk = group.metadata()->ColumnChunk(leaf);
  const double stored = std::max(1.0, static_cast<double>(chunk->total_compressed_size()));
  const double plain = std::max(stored, static_cast<double>(chunk->total_uncompressed_size()));
  double dictionary = 0;
  if (chunk->has_dictionary_page()) {
    const double span =
        static_cast<double>(chunk->data_page_offset()) - static_cast<double>(chunk->dictionary_page_offset());
    // Codes hardly shrink, so what compression saved is put down to the dictionary, within reason.
    constexpr double kBestRatio = 8;
    dictionary = std::clamp(std::min(span + plain - stored, span * std::max(kBestRatio, plain / stored)), 0.0, plain);
  }
  double data_pages = 0;
  for (const parquet::PageEncodingStats& pages : chunk->encoding_stats()) {
    if (pages.page_type != parquet::PageType::DICTIONARY_PAGE) data_pages += pages.count;
  }
  const double page = std::max(dictionary, (plain - dictionary) / std::max(1.0, data_pages));
  const double buffer = std::max(page * stored / plain, std::min<double>(stored, kReadBufferBytes));
  // To hand out codes, Arrow's reader also keeps the entries in a hash table, and copies them for each batch.
  return kDecoderBytes + buffer + page + dictionary * (as_codes ? 5 : 1);
}

double DecodedBytes(parquet::RowGroupReader& group, int leaf, bool as_codes) {
  const auto chunk = group.metadata()->ColumnChunk(leaf);
  double width = 4;
  double text = 0;
  if (chunk->type() == parquet::Type::FIXED_LEN_BYTE_ARRAY) {
    width = group.metadata()->schema()->Column(leaf)->type_length();
  } else if (chunk->type() != parquet::Type::BYTE_ARRAY) {
    width = parquet::GetTypeByteSize(chunk->type());
  } else if (!as_codes && chunk->num_values() > 0) {
    const auto sizes = chunk->size_statistics();
    text = sizes ? static_cast<double>(sizes->unencoded_byte_array_data_bytes.value_or(0)) : 0;
    if (text == 0 && std::ranges::any_of(chunk->encodings(), IsDictionaryEncoding)) width += EntryBytes(group, leaf);
  }
  return std::max(static_cast<double>(chunk->total_uncompressed_size()),
                  text + std::max(width, 4.0) * static_cast<double>(chunk->num_values()));
}

bool HoldsOnlyCodes(const parquet::ColumnChunkMetaData& chunk) {
  if (!std::ranges::any_of(chunk.encodings(), IsDictionaryEncoding)) return false;
  // Without page counts, PLAIN may be the dictionary's own encoding or a fallback from it.
  if (chunk.encoding_stats().empty()) return std::ranges::count(chunk.encodings(), parquet::Encoding::PLAIN) == 0;
  return std::ranges::all_of(chunk.encoding_stats(), [](const parquet::PageEncodingStats& pages) {
    return pages.page_type == parquet::PageType::DICTIONARY_PAGE || IsDictionaryEncoding(pages.encoding);
  });
}

bool IsDictionaryEncoding(parquet::Encoding::type encoding) {
  return encoding == parquet::Encoding::RLE_DICTIONARY || encoding == parquet::Encoding::PLAIN_DICTIONARY;
}

}  // namespace tamp
