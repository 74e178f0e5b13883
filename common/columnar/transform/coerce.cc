#include "common/columnar/transform/coerce.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <cmath>

#include "common/base/text.h"
#include "common/columnar/conform.h"
#include "common/columnar/json/token_column.h"
#include "common/columnar/time_column.h"
#include "common/columnar/value_parser.h"
#include "common/columnar/value_text.h"

namespace tamp::transform {
namespace {

// Text this short has at most 15 digits, which a double keeps.
constexpr size_t kLongestExactReal = 16;

void Note(BadValues& bad, Value& value) {
  for (BadValue& each : bad) value.faults.try_emplace(each.index, std::move(each.problem));
}

Status NotANumber(std::string_view text) { return Invalid("{} is not a number", QuotedBytes(text)); }

Result<Value> InstantsAsMillis(const Value& instants) {
  TAMP_ASSIGN(Value value, Conformed(instants, {.type = DataType::kTimestamp}));
  BadValues bad;
  TAMP_ASSIGN(value.array, RespellTimes(value.array, {.type = DataType::kLong}, bad));
  Note(bad, value);
  value.sort = Sort::kNumber;
  return value;
}

// The narrowest type that keeps each number as it was written.
std::shared_ptr<arrow::DataType> TypeOfNumbers(const Value& texts) {
  bool wholes = false;
  bool reals = false;
  for (int64_t row = 0; row < texts.array->length(); ++row) {
    const std::string_view text = texts.IsNull(row) ? "" : Trim(TextAt(texts, row));
    if (text.empty()) continue;
    const bool whole = ParseInteger(text).has_value();
    (whole ? wholes : reals) = true;
    if (reals && (wholes || text.size() > kLongestExactReal)) return arrow::utf8();
  }
  return reals ? arrow::float64() : arrow::int64();
}

Result<Cell> Truncated(double real) {
  if (!(std::abs(real) < 0x1p63)) return Invalid("{} does not fit a LONG", real);
  return Cell(static_cast<int64_t>(real));
}

Result<Cell> LongOfText(std::string_view text, bool takes_iso) {
  if (text.empty()) return Cell();
  if (const std::optional<int64_t> whole = ParseInteger(text)) return Cell(*whole);
  if (IsNumber(text) && text.find_first_of("eE") == std::string_view::npos) {
    if (const std::optional<int64_t> whole = ParseInteger(text.substr(0, text.find('.')))) return Cell(*whole);
  }
  if (const std::optional<int64_t> micros = takes_iso ? ParseIsoMicros(text) : std::nullopt) {
    return Cell(FloorTo(*micros, 1000) / 1000);
  }
  if (const std::optional<Number> number = NumberOfText(text)) return Truncated(number->real);
  return takes_iso ? Invalid("{} is neither a number nor an ISO-8601 time", QuotedBytes(text)) : NotANumber(text);
}

Result<Value> ToLongs(const Value& value, bool takes_iso, Budget& budget) {
  if (value.type() == arrow::Type::INT64) return Value{value.array, Sort::kNumber, value.faults};
  if (HoldsInstants(value)) return InstantsAsMillis(value);
  if (value.type() == arrow::Type::DOUBLE) {
    return MapRows({&value, 1}, arrow::int64(), Sort::kNumber, budget,
                   [&](int64_t row) { return Truncated(NumberAt(value, row).real); });
  }
  TAMP_ASSIGN(const Value texts, AsTexts(value, budget));
  return MapRows({&texts, 1}, arrow::int64(), Sort::kNumber, budget,
                 [&](int64_t row) { return LongOfText(Trim(TextAt(texts, row)), takes_iso); });
}

// Text goes the way of a JSON record's values, so that a list fills a multi-value column.
Result<Value> ThroughTokens(Value texts, const FieldSpec& field) {
  using Kind = json::Token::Kind;
  json::Arena arena;
  std::vector<json::Token> tokens(texts.array->length());
  for (int64_t row = 0; row < std::ssize(tokens); ++row) {
    if (texts.IsNull(row)) continue;
    const std::string_view text = TextAt(texts, row);
    const bool list = Trim(text).starts_with('[');
    const bool document = texts.sort != Sort::kText && (list || field.type == DataType::kJson) && IsJson(text);
    tokens[row] = document ? json::Token{arena.Copy(text), list ? Kind::kArray : Kind::kObject}
                           : json::Token{text, Kind::kString};
  }
  json::JsonSplitter splitter;
  BadValues bad;
  TAMP_ASSIGN(texts.array, json::ColumnOfTokens(tokens, field, splitter, bad));
  Note(bad, texts);
  return texts;
}

}  // namespace

bool HoldsInstants(const Value& value) {
  return value.type() == arrow::Type::TIMESTAMP || arrow::is_date(value.type());
}

std::string_view TextAt(const Value& texts, int64_t row) {
  return static_cast<const arrow::StringArray&>(*texts.array).GetView(texts.Index(row));
}

int64_t LongAt(const Value& longs, int64_t row) { return longs.array->data()->GetValues<int64_t>(1)[longs.Index(row)]; }

std::optional<Number> NumberOfText(std::string_view text) {
  if (const std::optional<int64_t> whole = ParseInteger(text)) return Number{whole, static_cast<double>(*whole)};
  const Result<double> real = ParseDouble(text);
  return real.ok() ? std::optional(Number{.real = *real}) : std::nullopt;
}

Number NumberAt(const Value& numbers, int64_t row) {
  if (numbers.type() == arrow::Type::STRING) return NumberOfText(TextAt(numbers, row)).value_or(Number());
  if (numbers.type() == arrow::Type::INT64) return {LongAt(numbers, row), static_cast<double>(LongAt(numbers, row))};
  return {.real = numbers.array->data()->GetValues<double>(1)[numbers.Index(row)]};
}

Result<Value> AsTexts(const Value& value, Budget& budget) {
  Value texts;
  if (value.array->type()->num_fields() == 0) {
    TAMP_ASSIGN(texts, Conformed(value, {.type = DataType::kString}));
    if (value.type() != arrow::Type::STRING) TAMP_TRY(budget.Spend(BytesOf(texts)));
  } else {
    std::string scratch;
    TAMP_ASSIGN(texts, MapRows({&value, 1}, arrow::utf8(), value.sort, budget,
                               [&](int64_t row) { return Cell(std::string(ValueText(*value.array, row, scratch))); }));
  }
  texts.sort = value.sort;
  return texts;
}

Result<Value> AsNumbers(const Value& value, Budget& budget) {
  if (value.type() == arrow::Type::INT64 || value.type() == arrow::Type::DOUBLE) {
    return Value{value.array, Sort::kNumber, value.faults};
  }
  if (HoldsInstants(value)) return InstantsAsMillis(value);
  TAMP_ASSIGN(const Value texts, AsTexts(value, budget));
  const std::shared_ptr<arrow::DataType> type = TypeOfNumbers(texts);
  return MapRows({&texts, 1}, type, Sort::kNumber, budget, [&](int64_t row) -> Result<Cell> {
    const std::string_view text = Trim(TextAt(texts, row));
    if (text.empty()) return Cell();
    const std::optional<Number> number = NumberOfText(text);
    if (!number) return NotANumber(text);
    if (type->id() == arrow::Type::STRING) return Cell(std::string(text));
    return number->whole ? Cell(*number->whole) : Cell(number->real);
  });
}

Result<Value> AsLongs(const Value& value, Budget& budget) { return ToLongs(value, false, budget); }
Result<Value> AsMillis(const Value& value, Budget& budget) { return ToLongs(value, true, budget); }

Result<Value> Conformed(Value column, const FieldSpec& field) {
  FieldSpec unlimited = field;
  unlimited.max_length.reset();
  BadValues bad;
  TAMP_ASSIGN(column.array, ColumnConformer(std::move(unlimited)).Conform(column.array, bad));
  Note(bad, column);
  column.sort = SortOf(field);
  return Settle(std::move(column));
}

Result<Value> AsField(Value value, const FieldSpec& field, Budget& budget) {
  const bool whole =
      field.type == DataType::kInt || field.type == DataType::kLong || field.type == DataType::kTimestamp;
  const bool plain_text = field.type == DataType::kString && !field.multi_value;
  if (whole && value.sort == Sort::kNumber) {
    TAMP_ASSIGN(value, AsLongs(value, budget));
  } else if (value.type() == arrow::Type::STRING && !plain_text) {
    TAMP_ASSIGN(value, ThroughTokens(std::move(value), field));
  } else if (plain_text && value.array->type()->num_fields() > 0) {
    TAMP_ASSIGN(value, AsTexts(value, budget));
  }
  return Conformed(std::move(value), field);
}

}  // namespace tamp::transform
