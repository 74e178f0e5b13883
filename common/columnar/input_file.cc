#include "common/columnar/input_file.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "common/columnar/array_tools.h"
#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/batch_slices.h"
#include "common/columnar/column_match.h"
#include "common/columnar/conform.h"
#include "common/columnar/csv/csv_source.h"
#include "common/columnar/input_format.h"
#include "common/columnar/parquet_reader.h"
#include "common/columnar/partitioner.h"
#include "common/columnar/raw_source.h"
#include "common/columnar/time_column.h"
#include "common/columnar/value_text.h"

namespace tamp {
namespace {

class ParquetSource final : public RawSource {
 public:
  Status Open(const InputFile& input, const Schema& schema) {
    std::set<std::string> wanted;
    for (const FieldSpec& field : schema.fields) wanted.insert(LooseName(field.name));
    for (const std::string& name : input.hidden_columns) wanted.insert(LooseName(name));
    std::vector<std::string> unread;
    const auto is_wanted = [&](const std::string& column) {
      if (wanted.contains(LooseName(column))) return true;
      if (unread.empty() || unread.back() != column) unread.push_back(column);
      return false;
    };
    TAMP_ASSIGN(file_, OpenParquet(input.file, is_wanted, input.room));
    std::vector<std::string> names = file_->schema()->field_names();
    names.insert(names.end(), unread.begin(), unread.end());
    TAMP_ASSIGN(match_, MatchColumns(names, schema));
    for (const std::string& name : unread) {
      if (!name.starts_with(kHiddenColumnPrefix)) continue;
      match_.warnings.push_back(
          fmt::format("ignored {}, in which a merge kept the times from before rounding", Quoted(name)));
    }
    for (const std::string& name : input.hidden_columns) {
      const int position = file_->schema()->GetFieldIndex(name);
      if (position >= 0 && file_->schema()->field(position)->type()->id() != arrow::Type::INT64) {
        return Invalid("the column {} is Tamp's own, and must hold 64-bit integers", Quoted(name));
      }
      match_.positions.push_back(position >= 0 ? std::optional<size_t>(position) : std::nullopt);
    }
    return {};
  }

  Result<std::optional<RawBatch>> Next() override {
    TAMP_ASSIGN(const BatchPtr batch, file_->Next());
    if (!batch) return std::nullopt;
    RawBatch raw{.rows = batch->num_rows()};
    for (const std::optional<size_t> position : match_.positions) {
      raw.columns.push_back(position ? batch->column(static_cast<int>(*position)) : nullptr);
    }
    rows_read_ += raw.rows;
    return raw;
  }

  double fraction_read() const override {
    return file_->rows() == 0 ? 1 : static_cast<double>(rows_read_) / static_cast<double>(file_->rows());
  }
  std::vector<std::string> warnings() const override { return match_.warnings; }

 private:
  std::unique_ptr<ParquetReader> file_;
  ColumnMatch match_;
  int64_t rows_read_ = 0;
};

RawBatch SliceOf(const RawBatch& batch, int64_t first, int64_t end) {
  RawBatch slice{.rows = end - first};
  for (const ArrayPtr& column : batch.columns)
    slice.columns.push_back(column ? column->Slice(first, slice.rows) : nullptr);
  if (!batch.lines.empty()) slice.lines.assign(batch.lines.begin() + first, batch.lines.begin() + end);
  for (const BadValue& row : batch.malformed) {
    if (row.index >= first && row.index < end) slice.malformed.push_back({row.index - first, row.problem});
  }
  return slice;
}

// `lines` is empty for a file that has none.
std::string PlaceOf(int64_t row, const std::vector<int64_t>& lines, int64_t rows_before) {
  return lines.empty() ? fmt::format("row {}", rows_before + row + 1) : fmt::format("line {}", lines[row]);
}

// The bad rows of one batch, and the first thing that is wrong with the first of them.
class BadRows {
 public:
  BadRows(const RawBatch& batch, int64_t rows_before) : batch_(batch), rows_before_(rows_before) {}

  void Add(const BadValues& values, const FieldSpec* field) {
    if (!values.empty()) marked_.resize(batch_.rows);
    for (const BadValue& value : values) {
      marked_[value.index] = true;
      if (value.index >= first_row_) continue;
      first_row_ = value.index;
      first_problem_ = Describe(value, field);
    }
  }

  std::string Describe(const BadValue& value, const FieldSpec* field) const {
    const std::string place = PlaceOf(value.index, batch_.lines, rows_before_);
    return fmt::format("{}{}: {}", place, field != nullptr ? ", column " + Quoted(field->name) : "", value.problem);
  }

  bool any() const { return !marked_.empty(); }
  bool Contains(int64_t row) const { return any() && marked_[row]; }
  const std::string& first_problem() const { return first_problem_; }

 private:
  const RawBatch& batch_;
  int64_t rows_before_;
  std::vector<bool> marked_;
  int64_t first_row_ = INT64_MAX;
  std::string first_problem_;
};

BadValue OutOfRange(const arrow::Array& column, int64_t row, Instant time, const FieldSpec& field) {
  std::string scratch;
  const std::string format = field.time_format ? Printable(field.time_format->canonical()) : "";
  return {row, fmt::format("{} is {} in the format {}, outside the valid times from 1971 to 2071; check the "
                           "column's unit, such as seconds or milliseconds",
                           Quoted(ValueText(column, row, scratch)), FormatIso(time), format)};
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

class Reader final : public InputReader {
 public:
  Reader(std::unique_ptr<RawSource> source, InputFile input, DefinitionPtr table)
      : source_(std::move(source)), input_(std::move(input)), table_(std::move(table)) {
    for (const FieldSpec& field : table_->schema.fields) conformers_.emplace_back(field);
  }

  Result<BatchPtr> Next() override {
    Result<BatchPtr> batch = Guarded([this] { return NextWithRows(); });
    return batch.ok() ? batch : batch.status().In(Printable(input_.name));
  }

  int64_t dropped_rows() const override { return dropped_rows_; }
  RowPlaces places() const override { return places_; }
  double fraction_read() const override { return source_->fraction_read(); }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> lines = source_->warnings();
    if (dropped_rows_ > 0) {
      lines.push_back(fmt::format("continueOnError left out {} of {} rows; the first was at {}", dropped_rows_,
                                  rows_read_, first_dropped_));
    }
    for (std::string& line : lines) line = fmt::format("{}: {}", Printable(input_.name), line);
    return lines;
  }

 private:
  Result<std::optional<RawBatch>> NextSlice() {
    if (slices_.empty()) {
      TAMP_ASSIGN(std::optional<RawBatch> raw, source_->Next());
      if (!raw) return raw;
      const std::vector<int64_t> ends = SliceEnds(raw->columns, raw->rows, *table_);
      if (ends.size() == 1) return raw;
      for (size_t i = 0; i < ends.size(); ++i) slices_.push_back(SliceOf(*raw, i == 0 ? 0 : ends[i - 1], ends[i]));
    }
    std::optional<RawBatch> slice = std::move(slices_.front());
    slices_.pop_front();
    return slice;
  }

  Result<BatchPtr> NextWithRows() {
    while (true) {
      TAMP_ASSIGN(std::optional<RawBatch> raw, NextSlice());
      if (!raw) return BatchPtr();
      BadRows bad_rows(*raw, rows_read_);
      bad_rows.Add(raw->malformed, nullptr);
      TAMP_ASSIGN(BatchPtr batch, Conform(*raw, bad_rows));
      std::vector<int32_t> kept;
      if (bad_rows.any()) {
        TAMP_ASSIGN(kept, Drop(raw->rows, bad_rows));
        TAMP_ASSIGN(batch, TakeRows(batch, kept));
      }
      places_ = [kept = std::move(kept), lines = std::move(raw->lines), before = rows_read_](int64_t row) {
        return PlaceOf(kept.empty() ? row : kept[row], lines, before);
      };
      rows_read_ += raw->rows;
      if (batch->num_rows() > 0) return batch;
    }
  }

  Result<BatchPtr> Conform(const RawBatch& raw, BadRows& bad_rows) {
    const std::vector<FieldSpec>& specs = table_->schema.fields;
    arrow::FieldVector fields;
    arrow::ArrayVector columns;
    for (size_t i = 0; i < specs.size(); ++i) {
      BadValues bad;
      TAMP_ASSIGN(columns.emplace_back(), ConformColumn(raw, i, bad).In("column " + Quoted(specs[i].name)));
      bad_rows.Add(bad, &specs[i]);
      bad_rows.Add(UnfitForKeyIndex(*columns.back(), raw.columns[i] != nullptr, specs[i], *table_), &specs[i]);
      fields.push_back(arrow::field(specs[i].name, columns.back()->type()));
    }
    if (const FieldSpec* time = table_->time_field())
      TAMP_TRY(CheckTimes(columns[time - specs.data()], *time, bad_rows));
    for (const std::string& name : input_.hidden_columns) {
      const ArrayPtr& column = raw.columns[columns.size()];
      TAMP_ASSIGN(columns.emplace_back(), column ? column : NullArray(arrow::int64(), raw.rows));
      fields.push_back(arrow::field(name, arrow::int64()));
    }
    return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), raw.rows, std::move(columns));
  }

  Result<ArrayPtr> ConformColumn(const RawBatch& raw, size_t index, BadValues& bad) {
    const FieldSpec& field = table_->schema.fields[index];
    if (!raw.columns[index]) {
      if (&field == table_->time_field()) return Invalid("the file lacks it, and it is the table's time column");
      return MissingColumn(*table_, field, raw.rows);
    }
    TAMP_ASSIGN(ArrayPtr column, conformers_[index].Conform(raw.columns[index], bad));
    if (table_->FillValue(field) && column->null_count() > 0) {
      TAMP_ASSIGN(const ArrayPtr fill, MissingColumn(*table_, field, 1));
      TAMP_ASSIGN(column, ReplaceNulls(column, fill));
    }
    const bool integers = field.type == DataType::kInt || field.type == DataType::kLong;
    for (const auto& [name, function] : table_->config.partition_columns) {
      if (name != field.name || integers || !function.needs_integers()) continue;
      TAMP_TRY(PartitionValues(*column, field, function, bad));
    }
    return column;
  }

  Status CheckTimes(const ArrayPtr& column, const FieldSpec& field, BadRows& bad_rows) const {
    BadValues bad;
    TAMP_ASSIGN(const auto times, ToEpochMs(column, field, bad));
    for (int64_t row = 0; column->null_count() > 0 && row < column->length(); ++row) {
      if (column->IsNull(row)) bad.push_back({row, "the time is missing"});
    }
    bad_rows.Add(bad, &field);

    const TableConfig& config = table_->config;
    if (!config.row_time_value_check && !config.segment_time_value_check) return {};
    const std::optional<TimeRange> range = RangeOf(*times);
    if (!range || (IsValidTime(range->start) && IsValidTime(range->end))) return {};
    for (int64_t row = 0; row < times->length(); ++row) {
      const Instant time = FromEpochMs(times->Value(row));
      if (bad_rows.Contains(row) || IsValidTime(time)) continue;
      const BadValue value = OutOfRange(*column, row, time, field);
      if (!config.row_time_value_check && config.continue_on_error) {
        return Invalid("{} (with rowTimeValueCheck, continueOnError leaves such rows out)",
                       bad_rows.Describe(value, &field));
      }
      bad_rows.Add({value}, &field);
    }
    return {};
  }

  // Gives the rows that are kept.
  Result<std::vector<int32_t>> Drop(int64_t rows, const BadRows& bad_rows) {
    if (!table_->config.continue_on_error) return Invalid("{}", bad_rows.first_problem());
    if (dropped_rows_ == 0) first_dropped_ = bad_rows.first_problem();
    std::vector<int32_t> kept;
    for (int32_t row = 0; row < rows; ++row) {
      if (!bad_rows.Contains(row)) kept.push_back(row);
    }
    dropped_rows_ += rows - std::ssize(kept);
    return kept;
  }

  std::unique_ptr<RawSource> source_;
  InputFile input_;
  DefinitionPtr table_;
  std::vector<ColumnConformer> conformers_;
  std::deque<RawBatch> slices_;
  int64_t rows_read_ = 0;
  int64_t dropped_rows_ = 0;
  std::string first_dropped_;
  RowPlaces places_;
};

Result<std::unique_ptr<RawSource>> OpenSource(const InputFile& input, const DefinitionPtr& table) {
  TAMP_ASSIGN(const InputFormat format, DetectFormat(input));
  // Read for Parquet too: one set of options may serve files of both kinds, and an unknown one is refused for both.
  TAMP_ASSIGN(const csv::Options options, csv::ParseOptions(input.options));
  if (format == InputFormat::kCsv) return csv::OpenSource(input.file, options, table, input.hidden_columns.size());
  auto parquet = std::make_unique<ParquetSource>();
  TAMP_TRY(parquet->Open(input, table->schema));
  return parquet;
}

}  // namespace

Result<std::unique_ptr<InputReader>> OpenInputFile(InputFile input, DefinitionPtr table) {
  InitializeArrow();
  TAMP_ASSIGN(auto source, OpenSource(input, table).In(Printable(input.name)));
  return std::make_unique<Reader>(std::move(source), std::move(input), std::move(table));
}

}  // namespace tamp
