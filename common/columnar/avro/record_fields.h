#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/columnar/avro/types.h"
#include "common/columnar/batch.h"
#include "common/columnar/json/json_splitter.h"

namespace tamp::avro {

// What a column's tokens stand for. All but kText are numbers that get the Arrow type that a Parquet file would have,
// as their text would not convert alike: times are rounded to their column's format, and a float widens exactly.
enum class Form : uint8_t { kText, kFloat, kDate, kMillis, kMicros, kNanos };

// The column to gather tokens of this form as, and then the gathered array with the form's type.
FieldSpec GatheredAs(Form form, const FieldSpec& column);
Result<ArrayPtr> InForm(Form form, const ArrayPtr& gathered);

// Reads records of one type into rows of tokens, from a file or a topic alike. The type and the schema must outlive it.
class RecordFields {
 public:
  struct Taken {
    size_t text_bytes = 0;
    Status problem;  // It spoils this row, and not the bytes after it.
  };

  // `positions` has the record's field, if any, for each of the schema's columns.
  RecordFields(const Type& record, const Schema& schema, std::span<const std::optional<size_t>> positions);

  // Nothing for a column that the record has no field for.
  std::optional<Form> FormOf(size_t column) const { return forms_[column]; }

  // Takes a record off the front of `bytes`, and sets the token of each column that it has. An error names the field.
  Status Take(std::string_view& bytes, size_t most_text_bytes, json::Arena& arena, std::span<json::Token> row,
              Taken& taken);

 private:
  Result<json::Token> TakeField(size_t index, std::string_view& bytes);

  const Type& record_;
  const Schema& schema_;
  std::vector<std::optional<size_t>> columns_;  // For each field.
  std::vector<std::optional<Form>> forms_;      // For each column.
  std::string scratch_;
};

}  // namespace tamp::avro
