#include "common/columnar/data_pages.h"

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_generate.h>
#include <parquet/exception.h>

#include <algorithm>

namespace tamp {
namespace {

// Whether levels of one bit begin with a run of at least so many ones.
bool StartsWithOnes(std::span<const uint8_t> levels, int rows) {
  uint64_t header = 0;
  for (size_t at = 0; at < 5 && at + 1 < levels.size(); ++at) {
    header |= uint64_t{levels[at] & 0x7fU} << (7 * at);
    if (levels[at] < 0x80) return header % 2 == 0 && header / 2 >= static_cast<uint64_t>(rows) && levels[at + 1] == 1;
  }
  return false;
}

}  // namespace

DataPages::Validity DataPages::Read(int64_t rows, const Listener& listener) {
  RawVector<uint8_t> bits;
  int64_t nulls = 0;
  for (int64_t done = 0; done < rows;) {
    while (rows_left_ == 0) NextPage(listener);
    const auto count = static_cast<int>(std::min<int64_t>(rows - done, rows_left_));
    if (!all_valid_ && bits.size() == 0) bits = RawVector<uint8_t>((rows + 7) / 8, 0xff);
    const int values = all_valid_ ? count : ReadLevels(count, bits.data(), done);
    // Writing levels clears the rest of their last byte.
    if (all_valid_ && bits.size() > 0) arrow::bit_util::SetBitsTo(bits.data(), done, count, true);
    listener.on_values(values);
    nulls += count - values;
    rows_left_ -= count;
    done += count;
  }
  return {nulls > 0 ? bits.buffer() : nullptr, nulls};
}

void DataPages::NextPage(const Listener& listener) {
  page_ = pages_->NextPage();
  if (!page_) throw parquet::ParquetException("a column has fewer values than its row group has rows");
  if (page_->type() == parquet::PageType::DICTIONARY_PAGE)
    return listener.on_dictionary(static_cast<const parquet::DictionaryPage&>(*page_));
  if (page_->type() != parquet::PageType::DATA_PAGE && page_->type() != parquet::PageType::DATA_PAGE_V2) return;
  const auto& page = static_cast<const parquet::DataPage&>(*page_);
  if (page.num_values() < 0) throw parquet::ParquetException("a page has a negative number of values");
  rows_left_ = page.num_values();
  if (rows_left_ > 0) listener.on_page(page.encoding(), rows_left_, TakeLevels(page));
}

// Gives the rest of the page.
std::span<const uint8_t> DataPages::TakeLevels(const parquet::DataPage& page) {
  std::span<const uint8_t> bytes(page.data(), page.size());
  all_valid_ = true;
  if (page.type() == parquet::PageType::DATA_PAGE) {
    if (!nullable_) return bytes;
    const auto encoding = static_cast<const parquet::DataPageV1&>(page).definition_level_encoding();
    const int used = levels_.SetData(encoding, 1, page.num_values(), page.data(), page.size());
    all_valid_ = encoding == parquet::Encoding::RLE &&
                 StartsWithOnes(bytes.first(used).subspan(sizeof(int32_t)), page.num_values());
    return bytes.subspan(used);
  }
  const auto& second = static_cast<const parquet::DataPageV2&>(page);
  const int64_t repetitions = second.repetition_levels_byte_length();
  const int32_t definitions = second.definition_levels_byte_length();
  if (repetitions < 0 || definitions < 0 || repetitions + definitions > page.size())
    throw parquet::ParquetException("a page is shorter than its levels");
  bytes = bytes.subspan(repetitions);
  if (nullable_) {
    levels_.SetDataV2(definitions, 1, page.num_values(), bytes.data());
    all_valid_ = StartsWithOnes(bytes.first(definitions), page.num_values());
  }
  return bytes.subspan(definitions);
}

// Gives how many of the rows are valid.
int DataPages::ReadLevels(int rows, uint8_t* bits, int64_t first) {
  level_values_.resize(rows);
  if (levels_.Decode(rows, level_values_.data()) != rows) throw parquet::ParquetException("a page's levels end early");
  const int16_t* level = level_values_.data();
  arrow::internal::GenerateBitsUnrolled(bits, first, rows, [&level] { return *level++ != 0; });
  return rows - static_cast<int>(std::ranges::count(level_values_, 0));
}

}  // namespace tamp
