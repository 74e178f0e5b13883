#include "cli/init/survey.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <set>

#include "cli/init/names.h"
#include "cli/init/typed_values.h"
#include "cli/init/written_values.h"
#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/column_match.h"
#include "common/columnar/csv/csv_source.h"
#include "common/columnar/input_format.h"
#include "common/columnar/parquet_reader.h"
#include "common/columnar/value_text.h"
#include "common/model/config_object.h"

namespace tamp::init {
namespace {

constexpr size_t kMostColumns = 10'000;

Status CheckNames(const std::vector<std::string>& names) {
  constexpr std::string_view kAdvice = "for CSV, recordReader.prop.header with skipHeader gives other names";
  std::map<std::string, size_t> seen;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string name = ColumnName(names[i]);
    const Status usable =
        IsUtf8(name) ? CheckName(name) : Invalid("{} is not UTF-8 (recordReader.prop.encoding)", QuotedBytes(name));
    if (!usable.ok()) return Invalid("column {}: {}; {}", i + 1, usable.message(), kAdvice);
    if (const auto [earlier, is_new] = seen.emplace(ToLower(name), i); !is_new) {
      return Invalid("columns {} and {} are both named {}; {}", earlier->second + 1, i + 1, Quoted(name), kAdvice);
    }
  }
  return {};
}

}  // namespace

Status Survey::Add(const InputFile& input) {
  InitializeArrow();
  ++files_;
  return Guarded([&] { return AddFile(input); }).In(Printable(input.name));
}

Status Survey::AddFile(const InputFile& input) {
  TAMP_ASSIGN(const InputFormat format, DetectFormat(input));
  return format == InputFormat::kParquet ? AddParquet(input) : AddCsv(input);
}

Result<std::vector<size_t>> Survey::Place(const std::vector<std::string>& names, const std::string& file) {
  TAMP_TRY(CheckNames(names));
  std::vector<size_t> places(names.size(), SIZE_MAX);
  std::set<size_t> taken;
  for (const bool exact : {true, false}) {
    for (size_t i = 0; i < names.size(); ++i) {
      for (auto [at, end] = by_loose_name_.equal_range(LooseName(names[i])); at != end && places[i] == SIZE_MAX; ++at) {
        const bool fits = !exact || EqualsIgnoreCase(columns_[at->second].name, ColumnName(names[i]));
        if (fits && taken.insert(at->second).second) places[i] = at->second;
      }
    }
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (places[i] == SIZE_MAX) {
      if (columns_.size() == kMostColumns) return TooLarge("the files have more than {} columns", kMostColumns);
      places[i] = columns_.size();
      by_loose_name_.emplace(LooseName(names[i]), places[i]);
      columns_.push_back({.name = ColumnName(names[i]), .first_file = file});
    }
    ++columns_[places[i]].files;
  }
  return places;
}

Status Survey::AddParquet(const InputFile& input) {
  const auto is_users = [](const std::string& column) { return !column.starts_with(kHiddenColumnPrefix); };
  TAMP_ASSIGN(const auto reader, OpenParquet(input.file, is_users, input.room));
  TAMP_ASSIGN(const std::vector<size_t> places, Place(reader->schema()->field_names(), input.name));
  for (size_t i = 0; i < places.size(); ++i) {
    AddDeclaredType(*reader->schema()->field(static_cast<int>(i))->type(), columns_[places[i]].facts);
  }
  while (true) {
    TAMP_ASSIGN(const BatchPtr batch, reader->Next());
    if (!batch) return {};
    rows_ += batch->num_rows();
    for (size_t i = 0; i < places.size(); ++i) {
      SurveyedColumn& column = columns_[places[i]];
      TAMP_TRY(AddColumn(batch->column(static_cast<int>(i)), column.facts).In("column " + Quoted(column.name)));
    }
  }
}

Status Survey::AddCsv(const InputFile& input) {
  TAMP_ASSIGN(const csv::Options options, csv::ParseOptions(input.options));
  TAMP_ASSIGN(const csv::Outline outline, csv::ReadOutline(input.file, options));
  TAMP_ASSIGN(const std::vector<size_t> places, Place(outline.names, input.name));
  const CellConventions conventions{.decimal_mark = outline.decimal_mark,
                                    .date_order = outline.date_order,
                                    .short_years = options.date_order.has_value(),
                                    .list_delimiter = options.list_delimiter};
  const auto all_text = std::make_shared<TableDefinition>();
  for (const std::string& name : outline.names) all_text->schema.fields.push_back({.name = name});
  TAMP_ASSIGN(const auto source, csv::OpenSource(input.file, options, all_text, 0));
  while (true) {
    TAMP_ASSIGN(const std::optional<RawBatch> batch, source->Next());
    if (!batch) return {};
    if (!batch->malformed.empty()) {
      return Invalid("line {}: {}", batch->lines[batch->malformed.front().index], batch->malformed.front().problem);
    }
    rows_ += batch->rows;
    for (size_t i = 0; i < places.size(); ++i) {
      for (const std::optional<std::string_view> cell : static_cast<const arrow::StringArray&>(*batch->columns[i])) {
        if (cell && cell != options.null_text) AddCell(*cell, conventions, columns_[places[i]].facts);
      }
    }
  }
}

}  // namespace tamp::init
