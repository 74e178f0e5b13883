#include "common/columnar/avro/datum.h"

#include <arrow/util/decimal.h>

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

#include "common/base/text.h"
#include "common/base/time.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/json/token_rows.h"
#include "common/columnar/value_parser.h"
#include "common/columnar/value_text.h"

namespace tamp::avro {
namespace {

using json::Token;

constexpr int kDeepestValue = 200;

Result<std::string_view> TakeBytes(std::string_view& bytes, int64_t count) {
  if (count < 0 || count > std::ssize(bytes)) {
    return Invalid("a value claims {} bytes where {} are left, so the data are damaged", count, bytes.size());
  }
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

Result<size_t> TakeIndex(std::string_view& bytes, size_t choices) {
  TAMP_ASSIGN(const int64_t index, TakeLong(bytes));
  if (index >= 0 && static_cast<size_t>(index) < choices) return static_cast<size_t>(index);
  return Invalid("a union or an enum of {} has the index {}, so the data are damaged", choices, index);
}

template <typename T>
Result<Token> TakeReal(std::string_view& bytes, std::string& scratch) {
  TAMP_ASSIGN(const std::string_view stored, TakeBytes(bytes, sizeof(T)));
  T value = 0;
  std::memcpy(&value, stored.data(), stored.size());
  if (std::isnan(value)) return Token{"NaN", Token::Kind::kNumber};
  if (std::isinf(value)) return Token{value < 0 ? "-Infinity" : "Infinity", Token::Kind::kNumber};
  // A whole number keeps all its digits, in case its column is a LONG.
  const bool whole = value == std::trunc(value) && std::abs(value) < 1e19;
  std::array<char, 40> text{};
  scratch.assign(text.data(), whole ? std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed).ptr
                                    : std::to_chars(text.begin(), text.end(), value).ptr);
  if (whole) scratch += ".0";
  return Token{scratch, Token::Kind::kNumber};
}

// A time whose year has no four-digit form stays a number, of milliseconds.
Token TimeToken(int64_t count, Type::Logical unit, std::string& scratch) {
  using enum Type::Logical;
  const int64_t per_ms = unit == kNanos ? 1'000'000 : unit == kMicros ? 1000 : 1;
  const int64_t finer = (count % per_ms + per_ms) % per_ms;
  const int64_t ms = unit == kDate ? count * 86'400'000 : count / per_ms - (count % per_ms < 0 ? 1 : 0);
  if (ms < -62'167'219'200'000 || ms >= 253'402'300'800'000) {
    scratch = std::to_string(ms);
    return {scratch, Token::Kind::kNumber};
  }
  scratch = FormatIso(FromEpochMs(ms));
  if (unit == kDate) scratch.resize(scratch.find('T'));
  if (finer != 0) scratch.insert(scratch.size() - 1, fmt::format("{:0{}}", finer, unit == kNanos ? 6 : 3));
  return {scratch, Token::Kind::kString};
}

Result<Token> TakeInteger(const Type& type, std::string_view& bytes, std::string& scratch) {
  TAMP_ASSIGN(const int64_t value, TakeLong(bytes));
  if (type.base == Type::Base::kInt && (value < INT32_MIN || value > INT32_MAX)) {
    return Invalid("an int has the value {}, so the data are damaged", value);
  }
  if (type.is_time()) return TimeToken(value, type.logical, scratch);
  std::array<char, 24> text{};
  scratch.assign(text.data(), std::to_chars(text.begin(), text.end(), value).ptr);
  return Token{scratch, Token::Kind::kNumber};
}

Result<Token> DecimalToken(std::string_view unscaled, int64_t scale, std::string& scratch) {
  constexpr size_t kWidest = 32;
  // A wide fixed only repeats the sign.
  while (unscaled.size() > kWidest && unscaled[0] == ((unscaled[1] & 0x80) != 0 ? '\xff' : '\0')) {
    unscaled.remove_prefix(1);
  }
  if (unscaled.empty() || unscaled.size() > kWidest || scale < -kLargestScale || scale > kLargestScale) {
    return Invalid("a decimal of {} bytes with the scale {} is not supported", unscaled.size(), scale);
  }
  TAMP_ASSIGN(const arrow::Decimal256 value,
              FromArrow(arrow::Decimal256::FromBigEndian(reinterpret_cast<const uint8_t*>(unscaled.data()),
                                                         static_cast<int32_t>(unscaled.size()))));
  scratch = value.ToIntegerString();
  if (scale > 0) {
    const int64_t sign = scratch.starts_with('-') ? 1 : 0;
    scratch.insert(sign, std::max<int64_t>(0, scale + 1 + sign - std::ssize(scratch)), '0');
    scratch.insert(scratch.size() - scale, ".");
  } else if (scratch != "0") {
    scratch.append(-scale, '0');
  }
  return Token{scratch, Token::Kind::kNumber};
}

Result<Token> TakeBinary(const Type& type, std::string_view& bytes, std::string& scratch) {
  TAMP_ASSIGN(std::string_view value, type.base == Type::Base::kFixed ? TakeBytes(bytes, type.size) : TakeSized(bytes));
  if (type.base == Type::Base::kString) return Token{value, Token::Kind::kString};
  if (type.logical == Type::Logical::kDecimal) return DecimalToken(value, type.scale, scratch);
  if (type.logical == Type::Logical::kBigDecimal) {
    TAMP_ASSIGN(const std::string_view unscaled, TakeSized(value));
    TAMP_ASSIGN(const int64_t scale, TakeLong(value));
    return DecimalToken(unscaled, scale, scratch);
  }
  if (type.logical != Type::Logical::kUuid) return Token{value, Token::Kind::kBytes};
  TAMP_ASSIGN(scratch, ParseUuid(Hex(value)));
  return Token{scratch, Token::Kind::kString};
}

bool IsNested(const Type& type) { return type.base >= Type::Base::kArray; }

Result<Token> TakeScalar(const Type& type, std::string_view& bytes, std::string& scratch) {
  switch (type.base) {
    case Type::Base::kNull:
      return Token{"null", Token::Kind::kNull};
    case Type::Base::kBoolean: {
      TAMP_ASSIGN(const std::string_view byte, TakeBytes(bytes, 1));
      if ((byte[0] & ~1) != 0) return Invalid("a boolean is neither 0 nor 1, so the data are damaged");
      return Token{byte[0] == 1 ? "true" : "false", Token::Kind::kBoolean};
    }
    case Type::Base::kInt:
    case Type::Base::kLong:
      return TakeInteger(type, bytes, scratch);
    case Type::Base::kFloat:
      return TakeReal<float>(bytes, scratch);
    case Type::Base::kDouble:
      return TakeReal<double>(bytes, scratch);
    case Type::Base::kEnum: {
      TAMP_ASSIGN(const size_t symbol, TakeIndex(bytes, type.names.size()));
      return Token{type.names[symbol], Token::Kind::kString};
    }
    default:
      return TakeBinary(type, bytes, scratch);
  }
}

// Every value adds to the text, so its limit also ends an endless array of values that take no bytes.
class JsonWriter {
 public:
  JsonWriter(std::string_view& bytes, std::string& out) : bytes_(bytes), out_(out) {}

  Status Write(const Type& declared, int depth) {
    if (depth > kDeepestValue) return Invalid("a value nests more than {} levels deep", kDeepestValue);
    TAMP_ASSIGN(const Type* type, TakeBranch(declared, bytes_));
    if (!IsNested(*type)) return WriteScalar(*type);
    const bool is_array = type->base == Type::Base::kArray;
    out_ += is_array ? '[' : '{';
    TAMP_TRY(type->base == Type::Base::kRecord ? WriteFields(*type, depth + 1) : WriteItems(*type, depth + 1));
    if (out_.back() == ',') out_.pop_back();
    out_ += is_array ? ']' : '}';
    return CheckRoom(0);
  }

 private:
  Status CheckRoom(size_t more) const {
    if (out_.size() + more <= json::kLongestRecordBytes) return {};
    return Invalid("a value is longer than {} as JSON", FormatSize(json::kLongestRecordBytes));
  }

  Status WriteName(std::string_view name) {
    TAMP_TRY(CheckRoom(name.size()));
    AppendJsonString(name, out_);
    out_ += ':';
    return {};
  }

  Status WriteScalar(const Type& type) {
    TAMP_ASSIGN(const Token token, TakeScalar(type, bytes_, scratch_));
    TAMP_TRY(CheckRoom(token.text.size()));
    if (token.kind == Token::Kind::kBytes) {
      AppendJsonString(Hex(token.text), out_);
    } else if (token.kind == Token::Kind::kString || token.text == "NaN" || token.text.ends_with("Infinity")) {
      AppendJsonString(token.text, out_);
    } else {
      out_ += token.text;
    }
    return {};
  }

  Status WriteFields(const Type& record, int depth) {
    for (size_t i = 0; i < record.parts.size(); ++i) {
      TAMP_TRY(WriteName(record.names[i]));
      TAMP_TRY(Write(*record.parts[i], depth));
      out_ += ',';
    }
    return {};
  }

  // Items come in runs. A negative count is followed by the run's size in bytes.
  Status WriteItems(const Type& type, int depth) {
    while (true) {
      TAMP_ASSIGN(int64_t count, TakeLong(bytes_));
      if (count == 0) return {};
      if (count < 0) TAMP_TRY(TakeLong(bytes_));
      for (; count != 0; count += count < 0 ? 1 : -1) {
        if (type.base == Type::Base::kMap) {
          TAMP_ASSIGN(const std::string_view key, TakeSized(bytes_));
          TAMP_TRY(WriteName(key));
        }
        TAMP_TRY(Write(*type.parts[0], depth));
        out_ += ',';
      }
    }
  }

  std::string_view& bytes_;
  std::string& out_;
  std::string scratch_;
};

}  // namespace

Result<int64_t> TakeLong(std::string_view& bytes) {
  uint64_t zigzag = 0;
  for (int shift = 0; !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    if (shift == 63 && byte > 1) return Invalid("a number has more than 64 bits, so the data are damaged");
    bytes.remove_prefix(1);
    zigzag |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return static_cast<int64_t>((zigzag >> 1) ^ (0 - (zigzag & 1)));
  }
  return Invalid("the data are cut short");
}

Result<std::string_view> TakeSized(std::string_view& bytes) {
  TAMP_ASSIGN(const int64_t count, TakeLong(bytes));
  return TakeBytes(bytes, count);
}

Result<const Type*> TakeBranch(const Type& type, std::string_view& bytes) {
  const Type* branch = &type;
  while (branch->base == Type::Base::kUnion) {
    TAMP_ASSIGN(const size_t index, TakeIndex(bytes, branch->parts.size()));
    branch = branch->parts[index];
  }
  return branch;
}

Status TakeJson(const Type& type, std::string_view& bytes, std::string& out) {
  return JsonWriter(bytes, out).Write(type, 0);
}

Result<Token> TakeToken(const Type& type, std::string_view& bytes, std::string& scratch) {
  TAMP_ASSIGN(const Type* branch, TakeBranch(type, bytes));
  if (!IsNested(*branch)) return TakeScalar(*branch, bytes, scratch);
  scratch.clear();
  TAMP_TRY(TakeJson(*branch, bytes, scratch));
  return Token{scratch, branch->base == Type::Base::kArray ? Token::Kind::kArray : Token::Kind::kObject};
}

}  // namespace tamp::avro
