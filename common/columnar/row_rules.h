#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/columnar/conform.h"
#include "common/columnar/raw_source.h"
#include "common/model/table_definition.h"

namespace tamp {

// The first thing that is wrong with a row.
struct RowFault {
  const FieldSpec* field = nullptr;  // Null for a row that could not be split into columns.
  std::string problem;
  bool time_out_of_range = false;

  // The problem, after the name of its column.
  std::string Text() const;
};
using BadRows = std::map<int64_t, RowFault>;

// A table's rules for new rows, wherever they come from: types, fill values, lengths, times and keys.
// For one thread at a time. The table must outlive it, and the faults that it finds.
class RowRules {
 public:
  explicit RowRules(const TableDefinition& table, std::vector<std::string> hidden_columns = {});

  // Every row, conformed. Those that it adds to `bad_rows` are not fit to be stored.
  Result<BatchPtr> Apply(const RawBatch& raw, BadRows& bad_rows);

 private:
  Result<ArrayPtr> ConformColumn(const RawBatch& raw, size_t index, BadValues& bad);
  Status CheckTimes(const ArrayPtr& column, const FieldSpec& field, BadRows& bad_rows) const;

  const TableDefinition& table_;
  std::vector<std::string> hidden_columns_;
  std::vector<ColumnConformer> conformers_;
};

}  // namespace tamp
