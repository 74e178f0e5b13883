#pragma once

#include <optional>
#include <string_view>

#include "common/columnar/transform/value.h"

// A value as the type that a function or a column needs. What does not convert is a fault of its row.
namespace tamp::transform {

// As utf8. Lists and objects become JSON.
Result<Value> AsTexts(const Value& value, Budget& budget);
// As int64, double, or the text of numbers. A timestamp counts milliseconds, and blank text is null.
Result<Value> AsNumbers(const Value& value, Budget& budget);
// As int64, less any fraction.
Result<Value> AsLongs(const Value& value, Budget& budget);
// The same, but it also takes ISO-8601 text, as epoch milliseconds.
Result<Value> AsMillis(const Value& value, Budget& budget);

// A file's own column of that field, conformed. Its length limit is left to the rules for rows.
Result<Value> Conformed(Value column, const FieldSpec& field);
// A computed value, likewise. As in Pinot, a number loses its fraction in an INT, LONG or TIMESTAMP.
Result<Value> AsField(Value value, const FieldSpec& field, Budget& budget);

// Of what AsTexts and AsLongs give.
std::string_view TextAt(const Value& texts, int64_t row);
int64_t LongAt(const Value& longs, int64_t row);

struct Number {
  std::optional<int64_t> whole;  // Set if it was written as an integer.
  double real = 0;
};
std::optional<Number> NumberOfText(std::string_view text);
// Of what AsNumbers gives.
Number NumberAt(const Value& numbers, int64_t row);

bool HoldsInstants(const Value& value);

}  // namespace tamp::transform
