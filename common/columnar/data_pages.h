#pragma once

#include <parquet/column_page.h>
#include <parquet/column_reader.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "common/columnar/raw_vector.h"

namespace tamp {

// Goes through the pages of a column that is not nested, and tells which rows have values. Throws what Parquet throws.
class DataPages {
 public:
  struct Listener {
    std::function<void(const parquet::DictionaryPage& page)> on_dictionary;
    // The bytes stay until the next call of either.
    std::function<void(parquet::Encoding::type encoding, int rows, std::span<const uint8_t> values)> on_page;
    // So many values of that page are the next ones.
    std::function<void(int values)> on_values;
  };
  struct Validity {
    std::shared_ptr<arrow::Buffer> bits;  // Null if no row is.
    int64_t nulls = 0;
  };

  DataPages(std::unique_ptr<parquet::PageReader> pages, bool nullable)
      : pages_(std::move(pages)), nullable_(nullable) {}

  Validity Read(int64_t rows, const Listener& listener);

 private:
  void NextPage(const Listener& listener);
  std::span<const uint8_t> TakeLevels(const parquet::DataPage& page);
  int ReadLevels(int rows, uint8_t* bits, int64_t first);

  std::unique_ptr<parquet::PageReader> pages_;
  const bool nullable_;
  std::shared_ptr<parquet::Page> page_;
  int rows_left_ = 0;
  bool all_valid_ = true;
  parquet::LevelDecoder levels_;
  std::vector<int16_t> level_values_;
};

}  // namespace tamp
