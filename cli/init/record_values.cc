#include "cli/init/record_values.h"

#include <array>

#include "cli/init/written_values.h"
#include "common/base/text.h"
#include "common/columnar/value_parser.h"

namespace tamp::init {
namespace {

using json::Token;

Kind KindOfType(DataType type) {
  // In the order of DataType.
  constexpr std::array kKinds{Kind::kInt,     Kind::kLong,    Kind::kFloat,     Kind::kDouble,
                              Kind::kDecimal, Kind::kBoolean, Kind::kTimestamp, Kind::kText,
                              Kind::kNested,  Kind::kBytes,   Kind::kUuid};
  return kKinds[static_cast<size_t>(type)];
}

void AddJsonValue(const Token& token, ColumnFacts& facts) {
  if (token.kind == Token::Kind::kBoolean) {
    facts.seen.Add(Kind::kBoolean);
  } else if (token.kind == Token::Kind::kString) {
    AddString(token.text, facts);
  } else if (token.kind == Token::Kind::kNumber && IsNumber(token.text)) {
    AddNumeral(token.text, facts);
  } else if (token.kind == Token::Kind::kNumber) {
    facts.seen.Add(Kind::kNumeral);
    facts.non_finite = true;
  } else if (token.kind != Token::Kind::kNull) {
    facts.seen.Add(Kind::kNested);
  }
}

void AddAvroValue(const Token& token, Kind kind, ColumnFacts& facts) {
  if (token.kind == Token::Kind::kNull) return;
  if (kind == Kind::kText) {
    facts.declared_text = true;
    AddString(token.text, facts);
  } else if (kind == Kind::kTimestamp) {
    // The text tells a date from a time, but a load takes the value itself.
    const bool written = facts.written_times;
    AddString(token.text, facts);
    facts.written_times = written;
    facts.typed_times = true;
  } else {
    facts.seen.Add(kind);
    if (kind == Kind::kInt || kind == Kind::kLong) AddInteger(ParseInteger(token.text).value_or(0), facts);
  }
}

}  // namespace

Status RecordValues::AddJson(const Token& token, ColumnFacts& facts) {
  if (token.kind == Token::Kind::kNull) return {};
  ++facts.filled_rows;
  if (token.kind != Token::Kind::kArray) {
    facts.single_values = facts.single_values || token.kind != Token::Kind::kObject;
    AddJsonValue(token, facts);
    return {};
  }
  facts.record_lists = true;
  unescaped_.Clear();
  return splitter_.SplitArray(token.text, unescaped_, [&](const Token& element) { AddJsonValue(element, facts); });
}

Status RecordValues::AddAvro(const Token& token, const FieldSpec& declared, ColumnFacts& facts) {
  if (token.kind == Token::Kind::kNull) return {};
  ++facts.filled_rows;
  const Kind kind = KindOfType(declared.type);
  if (!declared.multi_value) {
    facts.single_values = facts.single_values || kind != Kind::kNested;
    AddAvroValue(token, kind, facts);
    return {};
  }
  unescaped_.Clear();
  return splitter_.SplitArray(unescaped_.Copy(token.text), unescaped_,
                              [&](const Token& element) { AddAvroValue(element, kind, facts); });
}

void AddDeclaredField(const FieldSpec& declared, ColumnFacts& facts) {
  facts.declared.Add(KindOfType(declared.type));
  facts.record_lists = facts.record_lists || declared.multi_value;
  if (declared.type != DataType::kBigDecimal) return;
  facts.whole_digits = std::max(facts.whole_digits, declared.precision - declared.scale);
  facts.scale = std::max(facts.scale, declared.scale);
}

}  // namespace tamp::init
