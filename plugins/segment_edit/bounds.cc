#include "plugins/segment_edit/bounds.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "common/base/json.h"
#include "common/columnar/value_parser.h"
#include "common/delta/schema.h"
#include "common/delta/statistics.h"

namespace tamp::segment_edit {
namespace {

using Kind = Expression::Kind;
using delta::ColumnStatistics;

// What a condition may be in some row. One that is null in a row is neither there.
struct Truths {
  bool may_hold = true;
  bool may_fail = true;

  Truths Negated() const { return {may_fail, may_hold}; }
};
Truths Both(Truths a, Truths b) { return {a.may_hold && b.may_hold, a.may_fail || b.may_fail}; }
Truths Either(Truths a, Truths b) { return Both(a.Negated(), b.Negated()).Negated(); }

// How some value of a column may compare with a literal.
struct Orders {
  bool below = true;
  bool equal = true;
  bool above = true;
};

template <typename T>
Orders OrdersWithin(const T& min, const T& max, const T& literal) {
  return {min < literal, min <= literal && literal <= max, max > literal};
}

std::string Unquoted(const std::string& bound) {
  const Result<Json> parsed = ParseJson(bound);
  return parsed.ok() ? ScalarText(*parsed).value_or("") : "";
}

// Only pairs of types that the evaluator compares exactly as is done here.
Orders OrdersOf(const FieldSpec& field, const ColumnStatistics& known, const Expression& literal) {
  const bool is_number = literal.kind == Kind::kNumber;
  const bool is_text = literal.kind == Kind::kString;
  if (known.min.empty()) return {};
  if (is_number && (field.type == DataType::kInt || field.type == DataType::kLong)) {
    const auto [min, max, value] =
        std::array{ParseInteger(known.min), ParseInteger(known.max), ParseInteger(literal.text)};
    if (min && max && value) return OrdersWithin(*min, *max, *value);
  } else if (is_number && field.type == DataType::kDouble) {
    const auto [min, max, value] =
        std::array{ParseDouble(known.min), ParseDouble(known.max), ParseDouble(literal.text)};
    // The literal may have more digits than a double.
    if (min.ok() && max.ok() && value.ok())
      return OrdersWithin(std::nextafter(*min, -HUGE_VAL), std::nextafter(*max, HUGE_VAL), *value);
  } else if (is_text && field.type == DataType::kString) {
    return OrdersWithin(Unquoted(known.min), Unquoted(known.max), literal.text);
  } else if ((is_number || is_text) && field.type == DataType::kTimestamp) {
    const auto [min, max, value] = std::array{ParseTimestamp(Unquoted(known.min)), ParseTimestamp(Unquoted(known.max)),
                                              ParseTimestamp(literal.text)};
    if (min.ok() && max.ok() && value.ok()) return OrdersWithin(*min, *max, *value);
  }
  return {};
}

class BoundsJudge {
 public:
  BoundsJudge(const Segment& segment, const Schema& schema)
      : rows_(segment.rows), schema_(schema), columns_(delta::StatisticsOf(segment)) {}

  Truths Of(const Expression& condition) const {
    if (condition.kind != Kind::kCall) return {};
    const std::vector<Expression>& terms = condition.arguments;
    switch (condition.function) {
      case Function::kAnd:
      case Function::kOr: {
        Truths truths = Of(terms.front());
        for (const Expression& term : std::span(terms).subspan(1))
          truths = (condition.function == Function::kAnd ? Both : Either)(truths, Of(term));
        return truths;
      }
      case Function::kNot:
        return Of(terms.front()).Negated();
      case Function::kIsNull: {
        const ColumnStatistics* known = Find(terms.front());
        return known == nullptr ? Truths() : Truths{known->nulls != 0, known->nulls != rows_};
      }
      case Function::kIn: {
        Truths truths{false, true};
        for (const Expression& entry : std::span(terms).subspan(1))
          truths = Either(truths, Compare(Function::kEqual, terms.front(), entry));
        return truths;
      }
      default:
        return terms.size() == 2 ? Compare(condition.function, terms[0], terms[1]) : Truths();
    }
  }

 private:
  const ColumnStatistics* Find(const Expression& column) const {
    const FieldSpec* field = column.kind == Kind::kColumn ? schema_.Find(column.text) : nullptr;
    if (field == nullptr || field->multi_value) return nullptr;
    const auto found = std::ranges::find(columns_, column.text, &ColumnStatistics::column);
    return found != columns_.end() && found->type == delta::ValueType(*field) ? &*found : nullptr;
  }

  Truths Compare(Function function, const Expression& left, const Expression& right) const {
    const bool flipped = left.kind != Kind::kColumn;
    const ColumnStatistics* known = Find(flipped ? right : left);
    if (known == nullptr) return {};
    auto [below, equal, above] = known->nulls == rows_
                                     ? Orders{false, false, false}
                                     : OrdersOf(*schema_.Find(known->column), *known, flipped ? left : right);
    if (flipped) std::swap(below, above);
    switch (function) {
      case Function::kEqual:
        return {equal, below || above};
      case Function::kNotEqual:
        return {below || above, equal};
      case Function::kLess:
        return {below, equal || above};
      case Function::kLessOrEqual:
        return {below || equal, above};
      case Function::kGreater:
        return {above, equal || below};
      case Function::kGreaterOrEqual:
        return {above || equal, below};
      default:
        return {};
    }
  }

  int64_t rows_;
  const Schema& schema_;
  std::vector<ColumnStatistics> columns_;
};

}  // namespace

bool MayMatch(const Expression& condition, const Segment& segment, const Schema& schema) {
  return BoundsJudge(segment, schema).Of(condition).may_hold;
}

}  // namespace tamp::segment_edit
