#include "common/columnar/folder_source.h"

#include <arrow/array/array_dict.h>
#include <arrow/type.h>

#include <algorithm>

#include "common/columnar/array_tools.h"
#include "common/columnar/column_match.h"
#include "common/columnar/conform.h"
#include "common/columnar/json/token_column.h"
#include "common/columnar/value_text.h"

namespace tamp {
namespace {

// A conformed column of one row.
Result<ArrayPtr> FolderValue(const FolderColumn& folder, const FieldSpec& field) {
  constexpr size_t kLongestValue = 1024;  // No path is longer, and every row gets a copy.
  if (folder.value && folder.value->size() > kLongestValue) return Invalid("{} is too long", Quoted(*folder.value));
  const json::Token token = folder.value ? json::Token{*folder.value, json::Token::Kind::kString} : json::Token();
  json::JsonSplitter splitter;
  BadValues bad;
  TAMP_ASSIGN(ArrayPtr value, json::ColumnOfTokens(std::span(&token, 1), field, splitter, bad));
  TAMP_ASSIGN(value, ColumnConformer(field).Conform(value, bad));
  TAMP_TRY(FirstProblem(bad, field));
  return value;
}

Result<ArrayPtr> RepeatValue(const ArrayPtr& value, int64_t rows) {
  const ArrayPtr zeros = IndexArray(std::vector<int32_t>(rows));
  if (value->type_id() != arrow::Type::STRING || value->IsNull(0)) return TakeValues(value, zeros);
  return std::make_shared<arrow::DictionaryArray>(arrow::dictionary(arrow::int32(), value->type()), zeros, value);
}

Status InFolders(const Status& status) {
  return status.In(fmt::format("its key=value folders (which {}=false ignores)", kFolderColumnsOption));
}

bool IsAbsentColumn(const ArrayPtr& column) { return !column || column->type_id() == arrow::Type::NA; }

class FolderSource final : public RawSource {
 public:
  FolderSource(std::unique_ptr<RawSource> source, DefinitionPtr table)
      : source_(std::move(source)), table_(std::move(table)) {}

  Status Match(const std::vector<FolderColumn>& folders) {
    const std::vector<FieldSpec>& fields = table_->schema.fields;
    std::vector<const FolderColumn*> known;
    std::vector<std::string> names;
    for (const FolderColumn& folder : folders) {
      const auto fits = [&](const FieldSpec& field) { return LooseName(field.name) == LooseName(folder.name); };
      if (std::ranges::any_of(fields, fits)) {
        known.push_back(&folder);
        names.push_back(folder.name);
      } else {
        notes_.push_back(fmt::format("ignored the folders' column {}, which the schema lacks", Quoted(folder.name)));
      }
    }
    if (known.empty()) return {};
    TAMP_ASSIGN(const ColumnMatch match, MatchColumns(names, table_->schema));
    for (size_t i = 0; i < fields.size(); ++i) {
      if (!match.positions[i]) continue;
      const FolderColumn& folder = *known[*match.positions[i]];
      supplied_.push_back({i, folder.value ? QuotedBytes(*folder.value) : "null", FolderValue(folder, fields[i]),
                           ColumnConformer(fields[i])});
    }
    return {};
  }

  Result<std::optional<RawBatch>> Next() override {
    TAMP_ASSIGN(std::optional<RawBatch> batch, source_->Next());
    if (!batch) return batch;
    NoteColumns(*batch);
    for (Supplied& supplied : supplied_) TAMP_TRY(Supply(supplied, *batch));
    return batch;
  }

  double fraction_read() const override { return source_->fraction_read(); }

  // What the format's reader says of the columns that the file lacks is said again, less those that folders supply.
  std::vector<std::string> warnings() const override {
    std::vector<std::string> lines = source_->warnings();
    std::vector<std::string> names = in_file_;
    const Result<ColumnMatch> without = MatchColumns(names, table_->schema);
    for (const Supplied& supplied : supplied_) {
      if (std::ranges::count(names, FieldOf(supplied).name) == 0) names.push_back(FieldOf(supplied).name);
    }
    const Result<ColumnMatch> with = MatchColumns(names, table_->schema);
    if (without.ok() && with.ok() && !without->warnings.empty() && std::erase(lines, without->warnings.back()) > 0) {
      lines.insert(lines.end(), with->warnings.begin(), with->warnings.end());
    }
    lines.insert(lines.end(), notes_.begin(), notes_.end());
    return lines;
  }

 private:
  struct Supplied {
    size_t column = 0;
    std::string quoted;
    Result<ArrayPtr> value;
    ColumnConformer conformer;
    bool contradicted = false;

    bool has_value() const { return value.ok() && (*value)->IsValid(0); }
  };

  const FieldSpec& FieldOf(const Supplied& supplied) const { return table_->schema.fields[supplied.column]; }

  void NoteColumns(const RawBatch& batch) {
    in_file_.clear();
    for (size_t i = 0; i < table_->schema.fields.size(); ++i) {
      if (!IsAbsentColumn(batch.columns[i])) in_file_.push_back(table_->schema.fields[i].name);
    }
  }

  Status Supply(Supplied& supplied, RawBatch& batch) {
    ArrayPtr& column = batch.columns[supplied.column];
    if (IsAbsentColumn(column)) {
      TAMP_TRY(InFolders(supplied.value.status()));
      TAMP_ASSIGN(column, RepeatValue(*supplied.value, batch.rows));
      return {};
    }
    const std::string place = "column " + Quoted(FieldOf(supplied).name);
    BadValues bad;
    TAMP_ASSIGN(column, supplied.conformer.Conform(column, bad).In(place));
    for (const BadValue& value : bad) {
      batch.malformed.push_back({value.index, fmt::format("{}: {}", place, value.problem)});
    }
    if (!supplied.contradicted) Compare(supplied, *column);
    if (column->null_count() == 0 || !supplied.has_value()) return {};
    TAMP_ASSIGN(column, ReplaceNulls(column, *supplied.value));
    return {};
  }

  void Compare(Supplied& supplied, const arrow::Array& column) {
    std::string scratch;
    const bool has_value = supplied.has_value();
    const std::string expected(has_value ? ValueText(**supplied.value, 0, scratch) : "");
    for (int64_t row = 0; row < column.length(); ++row) {
      if (column.IsNull(row)) continue;
      const std::string_view text = ValueText(column, row, scratch);
      if (has_value && text == expected) continue;
      supplied.contradicted = true;
      notes_.push_back(fmt::format("kept the file's own values of {}, such as {}, though its folder says {}",
                                   Quoted(FieldOf(supplied).name), QuotedBytes(text), supplied.quoted));
      return;
    }
  }

  std::unique_ptr<RawSource> source_;
  DefinitionPtr table_;
  std::vector<Supplied> supplied_;
  std::vector<std::string> in_file_;  // The schema's columns that the file has shown.
  std::vector<std::string> notes_;
};

}  // namespace

Result<std::unique_ptr<RawSource>> AddFolderColumns(std::unique_ptr<RawSource> source,
                                                    const std::vector<FolderColumn>& folders, DefinitionPtr table) {
  if (folders.empty()) return source;
  auto with_folders = std::make_unique<FolderSource>(std::move(source), std::move(table));
  TAMP_TRY(InFolders(with_folders->Match(folders)));
  return with_folders;
}

}  // namespace tamp
