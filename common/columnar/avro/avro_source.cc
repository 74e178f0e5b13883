#include "common/columnar/avro/avro_source.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include <algorithm>

#include "common/columnar/arrow_status.h"
#include "common/columnar/avro/container.h"
#include "common/columnar/avro/datum.h"
#include "common/columnar/column_match.h"
#include "common/columnar/json/token_rows.h"
#include "common/columnar/value_text.h"

namespace tamp::avro {
namespace {

// The Arrow type that a Parquet file would have for these values, where their text would not convert alike: times
// are rounded to their column's format, and a float widens to its exact value. Null for the rest.
std::shared_ptr<arrow::DataType> TypeToKeep(const Type& type, const FieldSpec& field) {
  if (field.type == DataType::kJson) return nullptr;
  switch (type.logical) {
    case Type::Logical::kDate:
      return arrow::date32();
    case Type::Logical::kMillis:
      return arrow::timestamp(arrow::TimeUnit::MILLI, "UTC");
    case Type::Logical::kMicros:
      return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case Type::Logical::kNanos:
      return arrow::timestamp(arrow::TimeUnit::NANO, "UTC");
    default:
      return type.base == Type::Base::kFloat ? arrow::float32() : nullptr;
  }
}

class AvroSource final : public RawSource {
 public:
  AvroSource(std::unique_ptr<Container> container, ColumnMatch match, DefinitionPtr table, size_t hidden_columns)
      : container_(std::move(container)),
        record_(container_->record_type()),
        match_(std::move(match)),
        table_(std::move(table)),
        hidden_(hidden_columns),
        targets_(record_.parts.size()),
        row_(table_->schema.fields.size()),
        rows_(row_.size()) {
    for (size_t column = 0; column < row_.size(); ++column) {
      const std::optional<size_t> position = match_.positions[column];
      if (!position) continue;
      targets_[*position] = {column, TypeToKeep(WithoutNull(*record_.parts[*position]), table_->schema.fields[column])};
    }
  }

  Result<std::optional<RawBatch>> Next() override {
    while (!rows_.full()) {
      TAMP_ASSIGN(const bool found, container_->Next());
      if (!found) break;
      TAMP_TRY(AddRow());
    }
    if (rows_.rows() == 0) return std::nullopt;
    std::vector<ArrayPtr> columns(row_.size() + hidden_);
    for (size_t i = 0; i < targets_.size(); ++i) {
      if (!targets_[i].column) continue;
      TAMP_ASSIGN(columns[*targets_[i].column], Column(targets_[i], WithoutNull(*record_.parts[i])));
    }
    return rows_.Finish(std::move(columns));
  }

  double fraction_read() const override { return container_->fraction_read(); }
  std::vector<std::string> warnings() const override { return match_.warnings; }

 private:
  using Kind = json::Token::Kind;

  // What becomes of one of the record's fields.
  struct Target {
    std::optional<size_t> column;
    std::shared_ptr<arrow::DataType> kept_type;
  };

  Result<json::Token> TakeField(size_t index) {
    std::string_view& bytes = container_->bytes();
    const Target& target = targets_[index];
    if (!target.kept_type) return TakeToken(*record_.parts[index], bytes, scratch_);
    TAMP_ASSIGN(const Type* branch, TakeBranch(*record_.parts[index], bytes));
    return TakeToken(Type{.base = branch->base}, bytes, scratch_);
  }

  Status AddRow() {
    std::optional<std::string> problem;
    size_t bytes = 0;
    for (size_t i = 0; i < targets_.size(); ++i) {
      const Result<json::Token> token = TakeField(i);
      if (!token.ok()) return token.status().In(container_->place() + ", field " + Quoted(record_.names[i]));
      bytes += token->text.size();
      if (bytes > json::kLongestRecordBytes) {
        return Invalid("{}: the record is longer than {}", container_->place(), FormatSize(json::kLongestRecordBytes));
      }
      if (!targets_[i].column) continue;
      json::Token& cell = row_[*targets_[i].column];
      cell = Keep(*token, table_->schema.fields[*targets_[i].column]);
      if ((cell.kind == Kind::kArray || cell.kind == Kind::kObject) && !IsUtf8(cell.text)) {
        problem = fmt::format("field {}: {} is not valid UTF-8", Quoted(record_.names[i]), QuotedBytes(cell.text));
        cell = {};
      }
    }
    rows_.Add(row_, bytes);
    if (problem) rows_.Refuse(*problem);
    return {};
  }

  json::Token Keep(const json::Token& token, const FieldSpec& field) {
    if (token.kind == Kind::kNull) return {};
    if (token.kind == Kind::kBytes && field.type == DataType::kUuid && token.text.size() == 16) {
      return {rows_.arena().Copy(Hex(token.text)), Kind::kString};
    }
    return {rows_.arena().Copy(token.text), token.kind};
  }

  Result<ArrayPtr> Column(const Target& target, const Type& type) {
    const FieldSpec& field = table_->schema.fields[*target.column];
    if (!target.kept_type) return rows_.Column(*target.column, field);
    TAMP_ASSIGN(const ArrayPtr numbers, rows_.Column(*target.column, ColumnFor(field.name, Type{.base = type.base})));
    return FromArrow(numbers->View(target.kept_type));
  }

  std::unique_ptr<Container> container_;
  const Type& record_;
  ColumnMatch match_;
  DefinitionPtr table_;
  size_t hidden_;
  std::vector<Target> targets_;  // For each field of the record.
  std::vector<json::Token> row_;
  json::TokenRows rows_;
  std::string scratch_;
};

}  // namespace

Result<std::unique_ptr<RawSource>> OpenSource(std::shared_ptr<FileReader> file, bool logical_types, DefinitionPtr table,
                                              size_t hidden_columns) {
  TAMP_ASSIGN(auto container, Container::Open(std::move(file), logical_types));
  TAMP_ASSIGN(ColumnMatch match, MatchColumns(container->record_type().names, table->schema));
  return std::make_unique<AvroSource>(std::move(container), std::move(match), std::move(table), hidden_columns);
}

}  // namespace tamp::avro
