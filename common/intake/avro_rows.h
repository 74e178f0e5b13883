#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "common/columnar/avro/record_fields.h"
#include "common/columnar/json/field_match.h"

namespace tamp::intake {

class WriterSchemas;

// Splits Avro values into a token for each column, whatever schema each was written with. Fields find their columns as
// those of a JSON record do. The schemas and the columns must outlive it.
class AvroRows {
 public:
  AvroRows(const WriterSchemas& schemas, const Schema& columns, size_t max_text_bytes)
      : schemas_(schemas), columns_(columns), max_text_bytes_(max_text_bytes), matcher_(columns) {}

  // `unknown` gets the names that no column has. `text_bytes` grows by what was put in the arena, even on an error.
  Result<const avro::RecordFields*> Read(std::string_view value, json::Arena& arena, std::span<json::Token> row,
                                         std::vector<std::string_view>& unknown, size_t& text_bytes);

 private:
  struct Binding {
    avro::RecordFields fields;
    std::vector<std::string_view> unknown;
  };

  Result<Binding> Bind(const avro::Type& record);

  const WriterSchemas& schemas_;
  const Schema& columns_;
  size_t max_text_bytes_;
  json::FieldMatcher matcher_;
  std::map<const avro::Type*, Result<Binding>> bindings_;  // By type of record.
};

}  // namespace tamp::intake
