#include "common/columnar/json/token_rows.h"

#include "common/base/text.h"
#include "common/columnar/json/token_column.h"

namespace tamp::json {

bool TokenRows::full() const {
  constexpr int64_t kMostRows = 32'768;
  constexpr int64_t kMostTokens = int64_t{1} << 17;
  constexpr size_t kMostBytes = size_t{2} << 20;
  return rows_ >= kMostRows || rows_ * std::ssize(columns_) >= kMostTokens || bytes_ >= kMostBytes;
}

void TokenRows::Add(std::span<const Token> row, size_t bytes) {
  for (size_t i = 0; i < columns_.size(); ++i) columns_[i].push_back(row[i]);
  ++rows_;
  bytes_ += bytes;
}

Result<ArrayPtr> TokenRows::Column(size_t index, const FieldSpec& field) {
  const std::string place = "column " + Quoted(field.name);
  BadValues bad;
  TAMP_ASSIGN(ArrayPtr column, ColumnOfTokens(columns_[index], field, splitter_, bad).In(place));
  for (const BadValue& value : bad) problems_.try_emplace(value.index, fmt::format("{}: {}", place, value.problem));
  return column;
}

RawBatch TokenRows::Finish(std::vector<ArrayPtr> columns) {
  RawBatch batch{.rows = rows_, .columns = std::move(columns)};
  for (auto& [row, problem] : problems_) batch.malformed.push_back({row, std::move(problem)});
  for (std::vector<Token>& tokens : columns_) tokens.clear();
  arena_.Clear();
  problems_.clear();
  rows_ = 0;
  bytes_ = 0;
  return batch;
}

}  // namespace tamp::json
