#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/columnar/json/json_splitter.h"
#include "common/columnar/raw_source.h"

namespace tamp::json {

// The most that one record of a file may take as JSON.
inline constexpr size_t kLongestRecordBytes = size_t{16} << 20;

// Gathers records, as a token for each column, until they make a batch.
class TokenRows {
 public:
  explicit TokenRows(size_t columns) : columns_(columns) {}

  // For the tokens' text. Finish empties it.
  Arena& arena() { return arena_; }
  int64_t rows() const { return rows_; }
  bool full() const;

  // `bytes` is what the record took to read.
  void Add(std::span<const Token> row, size_t bytes);
  // Makes the latest row a bad one.
  void Refuse(const std::string& problem) { problems_.try_emplace(rows_ - 1, problem); }

  // A value that does not fit the field makes its row a bad one.
  Result<ArrayPtr> Column(size_t index, const FieldSpec& field);
  // The batch of these columns. The next row starts another.
  RawBatch Finish(std::vector<ArrayPtr> columns);

 private:
  std::vector<std::vector<Token>> columns_;
  Arena arena_;
  JsonSplitter splitter_;
  std::map<int64_t, std::string> problems_;
  int64_t rows_ = 0;
  size_t bytes_ = 0;
};

}  // namespace tamp::json
