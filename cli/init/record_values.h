#pragma once

#include "cli/init/column_facts.h"
#include "common/columnar/json/json_splitter.h"
#include "common/model/schema.h"

// What the fields of JSON and Avro records show of their columns.
namespace tamp::init {

class RecordValues {
 public:
  // The token lies in an Arena.
  Status AddJson(const json::Token& token, ColumnFacts& facts);
  // `declared` is the column that holds the field's Avro type.
  Status AddAvro(const json::Token& token, const FieldSpec& declared, ColumnFacts& facts);

 private:
  json::JsonSplitter splitter_;
  json::Arena unescaped_;
};

// What an Avro file's schema says of a column, even if it has no rows.
void AddDeclaredField(const FieldSpec& declared, ColumnFacts& facts);

}  // namespace tamp::init
