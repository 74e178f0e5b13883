#include "cli/init/survey.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <set>

#include "cli/init/names.h"
#include "cli/init/record_values.h"
#include "cli/init/typed_values.h"
#include "cli/init/written_values.h"
#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/avro/container.h"
#include "common/columnar/avro/datum.h"
#include "common/columnar/column_match.h"
#include "common/columnar/csv/csv_source.h"
#include "common/columnar/folder_columns.h"
#include "common/columnar/json/object_reader.h"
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
  file_ = input.name;
  return Guarded([&] { return AddFile(input); }).In(Printable(input.name));
}

Status Survey::AddFile(const InputFile& input) {
  TAMP_ASSIGN(const InputContent content, OpenContent(input));
  const int64_t rows_before = rows_;
  switch (content.format) {
    case InputFormat::kParquet:
      TAMP_TRY(AddParquet(content));
      break;
    case InputFormat::kCsv:
      TAMP_TRY(AddCsv(content));
      break;
    case InputFormat::kJson:
      TAMP_TRY(AddJson(content));
      break;
    case InputFormat::kAvro:
      TAMP_TRY(AddAvro(content));
      break;
  }
  return AddFolders(input.options, rows_ - rows_before);
}

Result<std::vector<size_t>> Survey::Place(const std::vector<std::string>& names) {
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
      columns_.push_back({.name = ColumnName(names[i]), .first_file = file_});
    }
    SurveyedColumn& column = columns_[places[i]];
    if (std::exchange(column.latest_file, files_) == files_) continue;
    ++column.files;
    column.filled_earlier = column.facts.filled_rows;
  }
  return places;
}

Status Survey::AddParquet(const InputContent& content) {
  const auto is_users = [](const std::string& column) { return !column.starts_with(kHiddenColumnPrefix); };
  TAMP_ASSIGN(const auto reader, OpenParquet(content.file, is_users));
  TAMP_ASSIGN(const std::vector<size_t> places, Place(reader->schema()->field_names()));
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

Status Survey::AddCsv(const InputContent& content) {
  const csv::Options& options = content.text;
  TAMP_ASSIGN(const csv::Outline outline, csv::ReadOutline(content.file, options));
  TAMP_ASSIGN(const std::vector<size_t> places, Place(outline.names));
  const CellConventions conventions{.decimal_mark = outline.decimal_mark,
                                    .date_order = outline.date_order,
                                    .short_years = options.date_order.has_value(),
                                    .list_delimiter = options.list_delimiter};
  const auto all_text = std::make_shared<TableDefinition>();
  for (const std::string& name : outline.names) all_text->schema.fields.push_back({.name = name});
  TAMP_ASSIGN(const auto source, csv::OpenSource(content.file, options, all_text, 0));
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

Status Survey::AddJson(const InputContent& content) {
  TAMP_ASSIGN(auto stream, csv::TextStream::Open(content.file, content.text.encoding));
  json::ObjectReader reader(std::move(stream));
  json::Arena arena;
  json::FileObject object;
  RecordValues values;
  std::vector<std::string> names;  // Of the latest record, which the next mostly shares.
  std::vector<size_t> places;
  while (true) {
    arena.Clear();
    TAMP_ASSIGN(const bool found, reader.Next(arena, object));
    if (!found) return {};
    if (object.problem) return Invalid("line {}: {}", object.line, *object.problem);
    if (!std::ranges::equal(names, object.members, {}, {}, &json::Member::name)) {
      names.clear();
      for (const json::Member& member : object.members) names.emplace_back(member.name);
      TAMP_ASSIGN(places, Place(names).In(fmt::format("line {}", object.line)));
    }
    ++rows_;
    for (size_t i = 0; i < places.size(); ++i)
      TAMP_TRY(values.AddJson(object.members[i].value, columns_[places[i]].facts));
  }
}

Status Survey::AddAvro(const InputContent& content) {
  TAMP_ASSIGN(const auto container, avro::Container::Open(content.file, content.logical_types));
  const avro::Type& record = container->record_type();
  TAMP_ASSIGN(const std::vector<size_t> places, Place(record.names));
  std::vector<FieldSpec> declared;
  for (size_t i = 0; i < places.size(); ++i) {
    declared.push_back(avro::ColumnFor(record.names[i], *record.parts[i]));
    AddDeclaredField(declared.back(), columns_[places[i]].facts);
  }
  RecordValues values;
  std::string scratch;
  while (true) {
    TAMP_ASSIGN(const bool found, container->Next());
    if (!found) return {};
    ++rows_;
    for (size_t i = 0; i < places.size(); ++i) {
      const Result<json::Token> token = avro::TakeToken(*record.parts[i], container->bytes(), scratch);
      const Status added = token.ok() ? values.AddAvro(*token, declared[i], columns_[places[i]].facts) : token.status();
      if (!added.ok()) return added.In(container->place() + ", field " + Quoted(record.names[i]));
    }
  }
}

Status Survey::AddFolders(const StringMap& options, int64_t rows) {
  for (const FolderColumn& folder : FolderColumnsIn(options)) {
    TAMP_ASSIGN(const std::vector<size_t> places, Place({folder.name}));
    SurveyedColumn& column = columns_[places.front()];
    column.facts.from_folder = true;
    // A file that has the column too keeps its own values, and the folder only fills the gaps.
    if (!folder.value || (rows > 0 && column.facts.filled_rows == column.filled_earlier + rows)) continue;
    AddFolderValue(*folder.value, column.facts);
    column.facts.filled_rows = column.filled_earlier + rows;
  }
  return {};
}

}  // namespace tamp::init
