#include "common/columnar/value_text.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_decimal.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/util/utf8.h>

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

#include "common/base/text.h"
#include "common/base/time.h"
#include "common/columnar/value_parser.h"
#include "common/columnar/vectorized.h"

namespace tamp {
namespace {

using arrow::Type;

template <typename T>
T NumberAt(const arrow::Array& values, int64_t index) {
  return values.data()->GetValues<T>(1)[index];
}

template <typename T>
std::string FloatText(T value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  const bool whole = value == std::trunc(value) && std::abs(value) < 1e19;
  std::array<char, 40> text{};
  char* end = whole ? std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed).ptr
                    : std::to_chars(text.begin(), text.end(), value).ptr;
  return std::string(text.data(), end) + (whole ? ".0" : "");
}

// Without an exponent or trailing zeros.
std::string DecimalText(std::string digits, int32_t scale) {
  if (digits == "0") return digits;
  if (scale <= 0) return digits.append(-scale, '0');
  const size_t sign = digits.starts_with('-') ? 1 : 0;
  if (digits.size() - sign <= static_cast<size_t>(scale)) digits.insert(sign, scale + 1 + sign - digits.size(), '0');
  digits.insert(digits.size() - scale, ".");
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.ends_with('.')) digits.pop_back();
  return digits;
}

std::string TimestampText(int64_t value, arrow::TimeUnit::type unit) {
  constexpr std::array<int64_t, 4> kPerSecond{1, 1000, 1'000'000, 1'000'000'000};
  const int64_t per_second = kPerSecond[unit];
  const int64_t seconds = value / per_second - (value % per_second < 0 ? 1 : 0);
  const int64_t nanos = (value % per_second + per_second) % per_second * (1'000'000'000 / per_second);
  // Years that have no four-digit form are written as epoch milliseconds, which a TIMESTAMP column also reads.
  if (seconds < -62'167'219'200 || seconds > 253'402'300'799) {
    return DecimalText(std::to_string(value), 3 * (static_cast<int32_t>(unit) - 1));
  }
  std::string text = FormatIso(FromEpochMs(seconds * 1000 + nanos / 1'000'000));
  if (nanos % 1'000'000 != 0) text.insert(text.size() - 1, fmt::format("{:03}", nanos / 1000 % 1000));
  if (nanos % 1000 != 0) text.insert(text.size() - 1, fmt::format("{:03}", nanos % 1000));
  return text;
}

std::string ScalarText(const arrow::Array& values, int64_t index) {
  switch (values.type_id()) {
    case Type::BOOL:
      return static_cast<const arrow::BooleanArray&>(values).Value(index) ? "true" : "false";
    case Type::INT32:
      return std::to_string(NumberAt<int32_t>(values, index));
    case Type::INT64:
      return std::to_string(NumberAt<int64_t>(values, index));
    case Type::FLOAT:
      return FloatText(NumberAt<float>(values, index));
    case Type::DOUBLE:
      return FloatText(NumberAt<double>(values, index));
    case Type::DECIMAL128:
      return DecimalText(
          arrow::Decimal128(static_cast<const arrow::Decimal128Array&>(values).Value(index)).ToIntegerString(),
          static_cast<const arrow::DecimalType&>(*values.type()).scale());
    case Type::TIMESTAMP:
      return TimestampText(NumberAt<int64_t>(values, index),
                           static_cast<const arrow::TimestampType&>(*values.type()).unit());
    case Type::BINARY:
      return Hex(static_cast<const arrow::BinaryArray&>(values).GetView(index));
    default:
      break;
  }
  const std::shared_ptr<arrow::Scalar> scalar = values.GetScalar(index).ValueOrDie();  // The index is in range.
  const auto* bytes = dynamic_cast<const arrow::BaseBinaryScalar*>(scalar.get());
  if (bytes == nullptr) return scalar->ToString();
  const bool is_text = values.type_id() == Type::LARGE_STRING || values.type_id() == Type::STRING_VIEW;
  return is_text ? std::string(bytes->view()) : Hex(bytes->view());
}

template <typename ListArray>
void AppendJsonList(const arrow::Array& values, int64_t index, std::string& out) {
  const auto& lists = static_cast<const ListArray&>(values);
  out += '[';
  for (int64_t i = 0; i < lists.value_length(index); ++i) {
    if (i > 0) out += ',';
    AppendJson(*lists.values(), lists.value_offset(index) + i, out);
  }
  out += ']';
}

void AppendJsonMap(const arrow::MapArray& maps, int64_t index, std::string& out) {
  std::string scratch;
  out += '{';
  for (int64_t i = 0; i < maps.value_length(index); ++i) {
    if (i > 0) out += ',';
    AppendJsonString(ValueText(*maps.keys(), maps.value_offset(index) + i, scratch), out);
    out += ':';
    AppendJson(*maps.items(), maps.value_offset(index) + i, out);
  }
  out += '}';
}

void AppendJsonStruct(const arrow::StructArray& structs, int64_t index, std::string& out) {
  out += '{';
  for (int i = 0; i < structs.num_fields(); ++i) {
    if (i > 0) out += ',';
    AppendJsonString(structs.type()->field(i)->name(), out);
    out += ':';
    AppendJson(*structs.field(i), index, out);
  }
  out += '}';
}

// False if the value is a scalar.
bool AppendNestedJson(const arrow::Array& values, int64_t index, std::string& out) {
  switch (values.type_id()) {
    case Type::LIST:
      AppendJsonList<arrow::ListArray>(values, index, out);
      return true;
    case Type::LARGE_LIST:
      AppendJsonList<arrow::LargeListArray>(values, index, out);
      return true;
    case Type::FIXED_SIZE_LIST:
      AppendJsonList<arrow::FixedSizeListArray>(values, index, out);
      return true;
    case Type::MAP:
      AppendJsonMap(static_cast<const arrow::MapArray&>(values), index, out);
      return true;
    case Type::STRUCT:
      AppendJsonStruct(static_cast<const arrow::StructArray&>(values), index, out);
      return true;
    default:
      return false;
  }
}

}  // namespace

bool IsAscii(std::string_view bytes) {
  auto check = [bytes]() mutable {
    uint64_t seen = 0;
    for (uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      seen |= word;
    }
    for (const char byte : bytes) seen |= static_cast<unsigned char>(byte);
    return (seen & 0x8080808080808080ULL) == 0;
  };
  constexpr size_t kLeastVectorBytes = 256;
  return bytes.size() < kLeastVectorBytes ? check() : Vectorized(check);
}

bool IsUtf8(std::string_view bytes) {
  if (IsAscii(bytes)) return true;
  arrow::util::InitializeUTF8();
  return arrow::util::ValidateUTF8(bytes);
}

std::string Hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const char byte : bytes) {
    text += kDigits[static_cast<unsigned char>(byte) >> 4];
    text += kDigits[byte & 15];
  }
  return text;
}

std::string QuotedBytes(std::string_view bytes) {
  if (IsUtf8(bytes)) return Quoted(bytes);
  std::string text;
  for (const char& byte : bytes.substr(0, 256)) {
    const std::string_view one(&byte, 1);
    text += IsAscii(one) ? std::string(one) : "\\x" + Hex(one);
  }
  return Quoted(text);
}

std::string_view ValueText(const arrow::Array& values, int64_t index, std::string& scratch) {
  if (values.type_id() == Type::STRING) return static_cast<const arrow::StringArray&>(values).GetView(index);
  if (values.type_id() == Type::DICTIONARY) {
    const auto& coded = static_cast<const arrow::DictionaryArray&>(values);
    return ValueText(*coded.dictionary(), coded.GetValueIndex(index), scratch);
  }
  if (values.type_id() == Type::EXTENSION) {
    return ValueText(*static_cast<const arrow::ExtensionArray&>(values).storage(), index, scratch);
  }
  scratch.clear();
  if (!AppendNestedJson(values, index, scratch)) scratch = ScalarText(values, index);
  return scratch;
}

void AppendJson(const arrow::Array& values, int64_t index, std::string& out) {
  if (values.IsNull(index)) {
    out += "null";
    return;
  }
  if (AppendNestedJson(values, index, out)) return;
  std::string scratch;
  const std::string_view text = ValueText(values, index, scratch);
  const Type::type type = values.type_id();
  if (type == Type::BOOL || ((arrow::is_numeric(type) || arrow::is_decimal(type)) && IsNumber(text))) {
    out += text;
  } else {
    AppendJsonString(text, out);
  }
}

void AppendJsonString(std::string_view text, std::string& out) {
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    if (c == '\n') {
      out += "\\n";
    } else if (static_cast<unsigned char>(c) < 0x20) {
      out += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  out += '"';
}

}  // namespace tamp
