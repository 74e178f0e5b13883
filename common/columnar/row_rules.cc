#include "common/columnar/row_rules.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <cmath>

#include "common/columnar/array_tools.h"
#include "common/columnar/partitioner.h"
#include "common/columnar/time_column.h"
#include "common/columnar/value_text.h"

namespace tamp {
namespace {

void Add(const BadValues& values, const FieldSpec* field, BadRows& bad_rows) {
  for (const BadValue& value : values) bad_rows.try_emplace(value.index, RowFault{field, value.problem});
}

std::string OutOfRange(const arrow::Array& column, int64_t row, Instant time, const FieldSpec& field) {
  std::string scratch;
  const std::string format = field.time_format ? Printable(field.time_format->canonical()) : "";
  return fmt::format(
      "{} is {} in the format {}, outside the valid times from 1971 to 2071; check the "
      "column's unit, such as seconds or milliseconds",
      Quoted(ValueText(column, row, scratch)), FormatIso(time), format);
}

// The values with which a row of an upsert or dedup table has no key, or no place in the order of its key's rows.
BadValues UnfitForKeyIndex(const arrow::Array& column, bool in_file, const FieldSpec& field,
                           const TableDefinition& table) {
  BadValues bad;
  if (table.config.indexes_keys() && table.IsKey(field.name) && column.null_count() > 0) {
    const char* problem = in_file ? "the primary key is missing" : "the file lacks it, and it is in the primary key";
    for (int64_t row = 0; row < column.length(); ++row) {
      if (column.IsNull(row)) bad.push_back({row, problem});
    }
  }
  const bool real = field.type == DataType::kFloat || field.type == DataType::kDouble;
  if (!real || !table.config.upsert || !table.config.upsert->Compares(field.name)) return bad;
  for (int64_t row = 0; row < column.length(); ++row) {
    const double value = field.type == DataType::kFloat ? column.data()->GetValues<float>(1)[row]
                                                        : column.data()->GetValues<double>(1)[row];
    if (column.IsValid(row) && std::isnan(value)) bad.push_back({row, "NaN cannot be a comparison value"});
  }
  return bad;
}

}  // namespace

std::string RowFault::Text() const {
  return field == nullptr ? problem : fmt::format("column {}: {}", Quoted(field->name), problem);
}

RowRules::RowRules(const TableDefinition& table, std::vector<std::string> hidden_columns)
    : table_(table), hidden_columns_(std::move(hidden_columns)) {
  for (const FieldSpec& field : table_.schema.fields) conformers_.emplace_back(field);
}

Result<BatchPtr> RowRules::Apply(const RawBatch& raw, BadRows& bad_rows) {
  Add(raw.malformed, nullptr, bad_rows);
  const std::vector<FieldSpec>& specs = table_.schema.fields;
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (size_t i = 0; i < specs.size(); ++i) {
    BadValues bad;
    TAMP_ASSIGN(columns.emplace_back(), ConformColumn(raw, i, bad).In("column " + Quoted(specs[i].name)));
    Add(bad, &specs[i], bad_rows);
    Add(UnfitForKeyIndex(*columns.back(), raw.columns[i] != nullptr, specs[i], table_), &specs[i], bad_rows);
    fields.push_back(arrow::field(specs[i].name, columns.back()->type()));
  }
  if (const FieldSpec* time = table_.time_field()) TAMP_TRY(CheckTimes(columns[time - specs.data()], *time, bad_rows));
  for (const std::string& name : hidden_columns_) {
    const ArrayPtr& column = raw.columns[columns.size()];
    TAMP_ASSIGN(columns.emplace_back(), column ? column : NullArray(arrow::int64(), raw.rows));
    fields.push_back(arrow::field(name, arrow::int64()));
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), raw.rows, std::move(columns));
}

Result<ArrayPtr> RowRules::ConformColumn(const RawBatch& raw, size_t index, BadValues& bad) {
  const FieldSpec& field = table_.schema.fields[index];
  if (!raw.columns[index]) {
    if (&field == table_.time_field()) return Invalid("the file lacks it, and it is the table's time column");
    return MissingColumn(table_, field, raw.rows);
  }
  TAMP_ASSIGN(ArrayPtr column, conformers_[index].Conform(raw.columns[index], bad));
  if (table_.FillValue(field) && column->null_count() > 0) {
    TAMP_ASSIGN(const ArrayPtr fill, MissingColumn(table_, field, 1));
    TAMP_ASSIGN(column, ReplaceNulls(column, fill));
  }
  const bool integers = field.type == DataType::kInt || field.type == DataType::kLong;
  for (const auto& [name, function] : table_.config.partition_columns) {
    if (name != field.name || integers || !function.needs_integers()) continue;
    TAMP_TRY(PartitionValues(*column, field, function, bad));
  }
  return column;
}

Status RowRules::CheckTimes(const ArrayPtr& column, const FieldSpec& field, BadRows& bad_rows) const {
  BadValues bad;
  TAMP_ASSIGN(const auto times, ToEpochMs(column, field, bad));
  for (int64_t row = 0; column->null_count() > 0 && row < column->length(); ++row) {
    if (column->IsNull(row)) bad.push_back({row, "the time is missing"});
  }
  Add(bad, &field, bad_rows);

  const TableConfig& config = table_.config;
  if (!config.row_time_value_check && !config.segment_time_value_check) return {};
  const std::optional<TimeRange> range = RangeOf(*times);
  if (!range || (IsValidTime(range->start) && IsValidTime(range->end))) return {};
  for (int64_t row = 0; row < times->length(); ++row) {
    const Instant time = FromEpochMs(times->Value(row));
    if (bad_rows.contains(row) || IsValidTime(time)) continue;
    bad_rows[row] = {&field, OutOfRange(*column, row, time, field), /*time_out_of_range=*/true};
  }
  return {};
}

}  // namespace tamp
