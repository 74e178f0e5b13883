#include "common/columnar/convert_values.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_decimal.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/util/decimal.h>

#include <bit>

#include "common/base/text.h"
#include "common/columnar/array_tools.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/value_parser.h"
#include "common/columnar/value_text.h"

namespace tamp {
namespace {

using arrow::Type;
using TypePtr = std::shared_ptr<arrow::DataType>;

TypePtr StoredValueType(const FieldSpec& field) {
  const TypePtr type = StorageType(field);
  return field.multi_value ? type->field(0)->type() : type;
}

bool HoldsBytes(const arrow::Array& values) {
  return values.type_id() == Type::STRING || values.type_id() == Type::BINARY;
}

std::string_view NullHint(std::string_view text) {
  for (const std::string_view word : {"null", "na", "n/a", "#n/a", "none", "nil", "\\N", "-"}) {
    if (EqualsIgnoreCase(text, word)) return " (for CSV, recordReader.prop.nullStringValue names a missing value)";
  }
  return {};
}

// Parses the text of each value. Bytes count as text, since many writers do not mark their strings.
template <typename Builder, typename Parse>
Result<ArrayPtr> ParseEach(const arrow::Array& values, const TypePtr& type, BadValues& bad, const Parse& parse) {
  Builder builder(type, arrow::default_memory_pool());
  TAMP_TRY(FromArrow(builder.Reserve(values.length())));
  const auto* bytes = HoldsBytes(values) ? static_cast<const arrow::BinaryArray*>(&values) : nullptr;
  std::string scratch;
  for (int64_t i = 0; i < values.length(); ++i) {
    if (values.IsNull(i)) {
      builder.UnsafeAppendNull();
      continue;
    }
    const std::string_view text = bytes != nullptr ? bytes->GetView(i) : ValueText(values, i, scratch);
    const auto parsed = parse(text);
    if (!parsed.ok()) {
      bad.push_back({i, fmt::format("{} {}{}", QuotedBytes(text), parsed.status().message(), NullHint(text))});
      builder.UnsafeAppendNull();
    } else if (const arrow::Status appended = builder.Append(*parsed); !appended.ok()) {
      return FromArrow(appended);
    }
  }
  return FinishArray(builder);
}

Result<std::string_view> CheckText(std::string_view text) {
  if (!IsUtf8(text)) return Invalid("is not valid UTF-8 (for CSV, recordReader.prop.encoding names another encoding)");
  return text;
}

Result<std::string_view> CheckJson(std::string_view text) {
  if (!IsJson(text)) return Invalid("is not valid JSON");
  return text;
}

Result<ArrayPtr> ParseValues(const arrow::Array& values, const FieldSpec& field, BadValues& bad) {
  const TypePtr type = StoredValueType(field);
  const auto decimal = [&](std::string_view text) -> Result<arrow::Decimal128> {
    TAMP_ASSIGN(const __int128_t value, ParseDecimal(text, field.precision, field.scale));
    return arrow::Decimal128(static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value));
  };
  const auto uuid = [&](std::string_view text) {
    return values.type_id() == Type::BINARY && text.size() == 16 ? ParseUuid(Hex(text)) : ParseUuid(text);
  };
  switch (field.type) {
    case DataType::kInt:
      return ParseEach<arrow::Int32Builder>(values, type, bad, ParseInt);
    case DataType::kLong:
      return ParseEach<arrow::Int64Builder>(values, type, bad, ParseLong);
    case DataType::kFloat:
      return ParseEach<arrow::FloatBuilder>(values, type, bad, ParseFloat);
    case DataType::kDouble:
      return ParseEach<arrow::DoubleBuilder>(values, type, bad, ParseDouble);
    case DataType::kBigDecimal:
      return ParseEach<arrow::Decimal128Builder>(values, type, bad, decimal);
    case DataType::kBoolean:
      return ParseEach<arrow::BooleanBuilder>(values, type, bad, ParseTruth);
    case DataType::kTimestamp:
      return ParseEach<arrow::TimestampBuilder>(values, type, bad, ParseTimestamp);
    case DataType::kBytes:
      return ParseEach<arrow::BinaryBuilder>(values, type, bad, ParseHex);
    case DataType::kUuid:
      return ParseEach<arrow::StringBuilder>(values, type, bad, uuid);
    case DataType::kJson:
      return ParseEach<arrow::StringBuilder>(values, type, bad, CheckJson);
    case DataType::kString:
      break;
  }
  return ParseEach<arrow::StringBuilder>(values, type, bad, CheckText);
}

// One pass over the bytes. If they are UTF-8 as a whole, a value is too unless it starts inside a character.
bool AllUtf8(const arrow::BinaryArray& values) {
  if (values.length() == 0 || values.total_values_length() == 0) return true;
  const auto bytes =
      std::string_view(*values.value_data()).substr(values.value_offset(0), values.total_values_length());
  if (IsAscii(bytes)) return true;
  for (int64_t i = 0; i < values.length(); ++i) {
    if (values.value_length(i) > 0 && (values.GetView(i).front() & 0xc0) == 0x80) return false;
  }
  return IsUtf8(bytes);
}

bool AllJson(const arrow::BinaryArray& values) {
  for (int64_t i = 0; i < values.length(); ++i) {
    if (values.IsValid(i) && !IsJson(values.GetView(i))) return false;
  }
  return true;
}

// Negative zero would form a group of its own, so it is stored as zero.
template <typename Bits>
bool HasNegativeZero(const arrow::Array& values) {
  const Bits* bits = values.data()->GetValues<Bits>(1);
  const int64_t length = values.length();
  bool found = false;
  for (int64_t i = 0; i < length; ++i) found |= bits[i] == std::rotr(Bits{1}, 1);
  return found;
}

bool IsStoredAsIs(const arrow::Array& values, const FieldSpec& field) {
  switch (field.type) {
    case DataType::kString:
      return AllUtf8(static_cast<const arrow::BinaryArray&>(values));
    case DataType::kJson:
      return AllJson(static_cast<const arrow::BinaryArray&>(values));
    case DataType::kUuid:
      return false;
    case DataType::kFloat:
      return field.kind == FieldKind::kMetric || !HasNegativeZero<uint32_t>(values);
    case DataType::kDouble:
      return field.kind == FieldKind::kMetric || !HasNegativeZero<uint64_t>(values);
    default:
      return true;
  }
}

// Where Arrow's checked cast means the same as parsing the text, and is much faster. A FLOAT widens to its exact value.
bool CanCast(Type::type from, Type::type to) {
  if (from == Type::BOOL || arrow::is_integer(from)) return arrow::is_numeric(to);
  if (from == Type::FLOAT || from == Type::HALF_FLOAT) return arrow::is_floating(to);
  return false;
}

size_t PrefixBytes(std::string_view text, bool count_characters, int32_t limit) {
  if (text.size() <= static_cast<size_t>(limit)) return text.size();
  if (!count_characters) return limit;
  int32_t characters = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if ((text[i] & 0xc0) != 0x80 && characters++ == limit) return i;
  }
  return text.size();
}

Result<std::optional<std::string>> Substitute(const FieldSpec& field) {
  if (!field.default_null_value || field.type != DataType::kBytes) return field.default_null_value;
  TAMP_ASSIGN(std::string bytes, ParseHex(*field.default_null_value).In("its defaultNullValue"));
  return bytes;
}

}  // namespace

Result<ArrayPtr> ConvertValues(const ArrayPtr& values, const FieldSpec& field, BadValues& bad) {
  const TypePtr type = StoredValueType(field);
  const Type::type from = values->type_id();
  if (values->null_count() == values->length() && !values->type()->Equals(type)) {
    return NullArray(type, values->length());
  }
  if (field.type == DataType::kBytes && !HoldsBytes(*values) && from != type->id()) {
    return Invalid("values of the type {} cannot be BYTES", Printable(values->type()->ToString()));
  }
  ArrayPtr candidate = values;
  if (from == Type::BINARY && type->id() == Type::STRING) {
    TAMP_ASSIGN(candidate, FromArrow(values->View(type)));
  } else if (from != type->id() && CanCast(from, type->id())) {
    if (const Result<ArrayPtr> cast = CastArray(values, type); cast.ok()) return ConvertValues(*cast, field, bad);
  }
  if (candidate->type()->Equals(type) && IsStoredAsIs(*candidate, field)) return candidate;
  return ParseValues(*values, field, bad);
}

Result<ArrayPtr> LimitLengths(const ArrayPtr& values, const FieldSpec& field, BadValues& bad) {
  const LengthStrategy strategy = field.length_strategy;
  if (!field.max_length || strategy == LengthStrategy::kNoAction || !HoldsBytes(*values) ||
      field.type == DataType::kUuid) {
    return values;
  }
  const int32_t limit = *field.max_length;
  const bool is_text = field.type != DataType::kBytes;
  const auto& texts = static_cast<const arrow::BinaryArray&>(*values);
  const auto fits = [&](int64_t i) {
    return texts.IsNull(i) || PrefixBytes(texts.GetView(i), is_text, limit) == texts.GetView(i).size();
  };
  int64_t fitting = 0;
  while (fitting < texts.length() && fits(fitting)) ++fitting;
  if (fitting == texts.length()) return values;

  TAMP_ASSIGN(const std::optional<std::string> substitute, Substitute(field));
  arrow::BinaryBuilder builder;
  for (int64_t i = 0; i < texts.length(); ++i) {
    std::optional<std::string_view> text = texts[i];
    if (!fits(i)) {
      const std::string_view whole = texts.GetView(i);
      text.reset();
      if (strategy == LengthStrategy::kSubstituteDefault) {
        text = substitute;
      } else if (strategy == LengthStrategy::kTrim && field.type != DataType::kJson) {
        text = whole.substr(0, PrefixBytes(whole, is_text, limit));
      } else {
        bad.push_back({i, fmt::format("{} is longer than the column's maxLength of {}", QuotedBytes(whole), limit)});
      }
    }
    TAMP_TRY(FromArrow(text ? builder.Append(*text) : builder.AppendNull()));
  }
  TAMP_ASSIGN(const ArrayPtr limited, FinishArray(builder));
  return FromArrow(limited->View(values->type()));
}

}  // namespace tamp
