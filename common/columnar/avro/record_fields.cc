#include "common/columnar/avro/record_fields.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include "common/base/text.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/avro/datum.h"
#include "common/columnar/value_text.h"

namespace tamp::avro {
namespace {

Form FormFor(const Type& type, const FieldSpec& column) {
  // As text, a value that is not bytes is a bad row. With a type it would fail every row around it.
  if (column.type == DataType::kJson || column.type == DataType::kBytes) return Form::kText;
  switch (type.logical) {
    case Type::Logical::kDate:
      return Form::kDate;
    case Type::Logical::kMillis:
      return Form::kMillis;
    case Type::Logical::kMicros:
      return Form::kMicros;
    case Type::Logical::kNanos:
      return Form::kNanos;
    default:
      return type.base == Type::Base::kFloat ? Form::kFloat : Form::kText;
  }
}

json::Token CopyFor(const json::Token& token, const FieldSpec& column, json::Arena& arena) {
  using Kind = json::Token::Kind;
  if (token.kind == Kind::kNull) return {};
  if (token.kind == Kind::kBytes && column.type == DataType::kUuid && token.text.size() == 16) {
    return {arena.Copy(Hex(token.text)), Kind::kString};
  }
  return {arena.Copy(token.text), token.kind};
}

}  // namespace

FieldSpec GatheredAs(Form form, const FieldSpec& column) {
  if (form == Form::kText) return column;
  const DataType counts = form == Form::kDate ? DataType::kInt : DataType::kLong;
  return {.name = column.name, .type = form == Form::kFloat ? DataType::kFloat : counts};
}

Result<ArrayPtr> InForm(Form form, const ArrayPtr& gathered) {
  switch (form) {
    case Form::kDate:
      return FromArrow(gathered->View(arrow::date32()));
    case Form::kMillis:
      return FromArrow(gathered->View(arrow::timestamp(arrow::TimeUnit::MILLI, "UTC")));
    case Form::kMicros:
      return FromArrow(gathered->View(arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")));
    case Form::kNanos:
      return FromArrow(gathered->View(arrow::timestamp(arrow::TimeUnit::NANO, "UTC")));
    default:
      return gathered;
  }
}

RecordFields::RecordFields(const Type& record, const Schema& schema, std::span<const std::optional<size_t>> positions)
    : record_(record), schema_(schema), columns_(record.parts.size()), forms_(schema.fields.size()) {
  for (size_t column = 0; column < forms_.size(); ++column) {
    if (!positions[column]) continue;
    columns_[*positions[column]] = column;
    forms_[column] = FormFor(WithoutNull(*record.parts[*positions[column]]), schema.fields[column]);
  }
}

Result<json::Token> RecordFields::TakeField(size_t index, std::string_view& bytes) {
  const Type& type = *record_.parts[index];
  if (!columns_[index] || forms_[*columns_[index]] == Form::kText) return TakeToken(type, bytes, scratch_);
  TAMP_ASSIGN(const Type* branch, TakeBranch(type, bytes));
  return TakeToken(Type{.base = branch->base}, bytes, scratch_);
}

Status RecordFields::Take(std::string_view& bytes, size_t most_text_bytes, json::Arena& arena,
                          std::span<json::Token> row, Taken& taken) {
  using Kind = json::Token::Kind;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const auto place = [&] { return "field " + Quoted(record_.names[i]); };
    const Result<json::Token> token = TakeField(i, bytes);
    if (!token.ok()) return token.status().In(place());
    taken.text_bytes += token->text.size();
    if (taken.text_bytes > most_text_bytes) {
      return Invalid("{}: the record is longer than {}", place(), FormatSize(static_cast<int64_t>(most_text_bytes)));
    }
    if (!columns_[i]) continue;
    json::Token& cell = row[*columns_[i]];
    cell = CopyFor(*token, schema_.fields[*columns_[i]], arena);
    if ((cell.kind == Kind::kArray || cell.kind == Kind::kObject) && !IsUtf8(cell.text)) {
      taken.problem = Invalid("{}: {} is not valid UTF-8", place(), QuotedBytes(cell.text));
      cell = {};
    }
  }
  return {};
}

}  // namespace tamp::avro
