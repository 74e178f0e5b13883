#pragma once

#include <cstdint>

#include "common/columnar/bad_values.h"
#include "common/columnar/batch.h"
#include "common/model/table_definition.h"

namespace tamp {

// A conformed column of `rows` missing values: the table's fill value for the field, or nulls.
Result<ArrayPtr> MissingColumn(const TableDefinition& table, const FieldSpec& field, int64_t rows);

// Converts a column that was stored under an older schema to the field's type today. An array that already conforms
// comes back as it is. A value that does not fit is an Invalid error that names the column and the value.
Result<ArrayPtr> ConvertStoredColumn(const ArrayPtr& column, const FieldSpec& field);

// A conformed column of one row, from a single value's text.
Result<ArrayPtr> ColumnOfText(const FieldSpec& field, const std::string& text);

// Conforms the batches of one column of new rows, whatever their Arrow type. Nulls stay null. What conforms already is
// checked and not copied, and a dictionary that batches share is looked at once.
class ColumnConformer {
 public:
  explicit ColumnConformer(FieldSpec field) : field_(std::move(field)) {}

  // An error means that no value of the column's type could fit.
  Result<ArrayPtr> Conform(const ArrayPtr& column, BadValues& bad);

 private:
  Result<ArrayPtr> ConformLists(const arrow::ListArray& lists, BadValues& bad);
  Result<ArrayPtr> ConformSingles(const ArrayPtr& values, bool keep_dictionary, BadValues& bad);
  Result<ArrayPtr> ConformPlain(const ArrayPtr& values, BadValues& bad) const;

  FieldSpec field_;
  std::shared_ptr<arrow::ArrayData> dictionary_;  // The last one seen, with what became of it.
  ArrayPtr entries_;
  BadValues bad_entries_;
};

}  // namespace tamp
