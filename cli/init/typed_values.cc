#include "cli/init/typed_values.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/extension_type.h>

#include <array>

#include "cli/init/written_values.h"
#include "common/columnar/array_tools.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/value_text.h"

namespace tamp::init {
namespace {

using arrow::Type;

constexpr int32_t kWidestDecimal = 38;

Kind KindOf(const arrow::DataType& type) {
  switch (type.id()) {
    case Type::DICTIONARY:
      return KindOf(*static_cast<const arrow::DictionaryType&>(type).value_type());
    case Type::EXTENSION: {
      const auto& extension = static_cast<const arrow::ExtensionType&>(type);
      if (extension.extension_name() == "arrow.uuid") return Kind::kUuid;
      return KindOf(*extension.storage_type());
    }
    case Type::BOOL:
      return Kind::kBoolean;
    case Type::UINT32:
    case Type::INT64:
    case Type::UINT64:
    case Type::DURATION:
      return Kind::kLong;
    case Type::HALF_FLOAT:
    case Type::FLOAT:
      return Kind::kFloat;
    case Type::DOUBLE:
      return Kind::kDouble;
    case Type::DATE32:
    case Type::DATE64:
      return Kind::kDate;
    case Type::TIMESTAMP:
      return Kind::kTimestamp;
    case Type::BINARY:
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return Kind::kBytes;
    default:
      break;
  }
  if (arrow::is_integer(type.id())) return Kind::kInt;
  if (arrow::is_decimal(type.id())) return Kind::kDecimal;
  return arrow::is_nested(type.id()) ? Kind::kNested : Kind::kText;
}

// The type of the elements, for a list that a multi-value column can hold.
const arrow::DataType* ElementType(const arrow::DataType& type) {
  const bool list = type.id() != Type::MAP && (arrow::is_list_like(type.id()) || arrow::is_list_view(type.id()));
  return list && KindOf(*type.field(0)->type()) != Kind::kNested ? type.field(0)->type().get() : nullptr;
}

// Nothing for a type whose digits no column could hold, so that its values decide.
const arrow::DecimalType* AsStorableDecimal(const arrow::DataType& type) {
  const auto* decimal = dynamic_cast<const arrow::DecimalType*>(&type);
  return decimal != nullptr && decimal->precision() <= kWidestDecimal ? decimal : nullptr;
}

template <typename Visit>
void ForEachText(const arrow::Array& values, const Visit& visit) {
  std::string scratch;
  for (int64_t i = 0; i < values.length(); ++i) {
    if (values.IsValid(i)) visit(ValueText(values, i, scratch));
  }
}

void AddIntegers(const ArrayPtr& values, ColumnFacts& facts) {
  const Result<ArrayPtr> longs = CastArray(values, arrow::int64());
  if (!longs.ok()) {
    ForEachText(*values, [&](std::string_view text) { AddNumeral(text, facts); });
    return;
  }
  for (const std::optional<int64_t> value : static_cast<const arrow::Int64Array&>(**longs)) {
    if (value) AddInteger(*value, facts);
  }
}

void AddTimes(const ArrayPtr& values, ColumnFacts& facts) {
  constexpr std::array<int64_t, 4> kNanosPerUnit{1'000'000'000, 1'000'000, 1000, 1};
  int64_t nanos_per_count = values->type_id() == Type::DATE32 ? 86'400'000'000'000 : 1'000'000;
  if (const auto* type = dynamic_cast<const arrow::TimestampType*>(values->type().get())) {
    nanos_per_count = kNanosPerUnit[type->unit()];
  }
  facts.typed_times = true;
  for (int64_t i = 0; i < values->length(); ++i) {
    if (values->IsNull(i)) continue;
    const int64_t count = values->type_id() == Type::DATE32 ? values->data()->GetValues<int32_t>(1)[i]
                                                            : values->data()->GetValues<int64_t>(1)[i];
    facts.finer_than_micros = facts.finer_than_micros || (nanos_per_count == 1 && count % 1000 != 0);
    const __int128_t micros = nanos_per_count == 1 ? count / 1000 : __int128_t{count} * (nanos_per_count / 1000);
    facts.micros.Add(static_cast<int64_t>(std::clamp<__int128_t>(micros, INT64_MIN, INT64_MAX)));
  }
}

bool ReadsAsText(std::string_view bytes) {
  const auto is_control = [](unsigned char c) { return c < ' ' && c != '\t' && c != '\n' && c != '\r'; };
  return std::ranges::none_of(bytes, is_control) && IsUtf8(bytes);
}

// Impala and old versions of Hive and Spark do not mark their strings.
bool HoldsUnmarkedText(const arrow::Array& values) {
  if (values.type_id() != Type::BINARY) return false;
  const auto& bytes = static_cast<const arrow::BinaryArray&>(values);
  for (int64_t i = 0; i < bytes.length(); ++i) {
    if (bytes.IsValid(i) && !ReadsAsText(bytes.GetView(i))) return false;
  }
  return true;
}

Status AddSingles(const ArrayPtr& values, ColumnFacts& facts) {
  if (values->null_count() == values->length()) return {};
  const Kind kind = KindOf(*values->type());
  if (const auto* coded = dynamic_cast<const arrow::DictionaryArray*>(values.get())) {
    if (kind == Kind::kText && facts.declared_text && facts.seen.HasAny({Kind::kText})) return {};
    TAMP_ASSIGN(const ArrayPtr decoded, TakeValues(coded->dictionary(), coded->indices()));
    return AddSingles(decoded, facts);
  }
  if (kind != Kind::kUuid && values->type_id() == Type::EXTENSION) {
    return AddSingles(static_cast<const arrow::ExtensionArray&>(*values).storage(), facts);
  }
  if (kind == Kind::kText) {
    facts.declared_text = true;
    if (!facts.seen.HasAny({Kind::kText})) ForEachText(*values, [&](std::string_view text) { AddString(text, facts); });
    return {};
  }
  if (kind == Kind::kBytes && HoldsUnmarkedText(*values)) {
    facts.unmarked_text = true;
    return {};
  }
  facts.seen.Add(kind);
  if (kind == Kind::kInt || kind == Kind::kLong) AddIntegers(values, facts);
  if (kind == Kind::kDate || kind == Kind::kTimestamp) AddTimes(values, facts);
  if (kind == Kind::kDecimal && AsStorableDecimal(*values->type()) == nullptr) {
    ForEachText(*values, [&](std::string_view text) { AddNumeral(text, facts); });
  }
  return {};
}

}  // namespace

void AddDeclaredType(const arrow::DataType& type, ColumnFacts& facts) {
  const arrow::DataType* element = ElementType(type);
  facts.typed_lists = facts.typed_lists || element != nullptr;
  const arrow::DataType& single = element != nullptr ? *element : type;
  if (single.id() != Type::NA) facts.declared.Add(KindOf(single));
  if (const arrow::DecimalType* decimal = AsStorableDecimal(single)) {
    facts.whole_digits = std::max(facts.whole_digits, decimal->precision() - decimal->scale());
    facts.scale = std::max(facts.scale, decimal->scale());
  }
}

Status AddColumn(const ArrayPtr& column, ColumnFacts& facts) {
  const int64_t filled = column->length() - column->null_count();
  facts.filled_rows += filled;
  if (ElementType(*column->type()) == nullptr) {
    facts.single_values = facts.single_values || (filled > 0 && KindOf(*column->type()) != Kind::kNested);
    return AddSingles(column, facts);
  }
  TAMP_ASSIGN(const ArrayPtr lists, CastArray(column, arrow::list(column->type()->field(0))));
  TAMP_ASSIGN(const ArrayPtr elements, FromArrow(static_cast<const arrow::ListArray&>(*lists).Flatten()));
  return AddSingles(elements, facts);
}

}  // namespace tamp::init
