#include "common/model/expression.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "common/base/text.h"
#include "common/model/expression_functions.h"

namespace tamp {
namespace expression_syntax {
namespace {

using Kind = Expression::Kind;

constexpr size_t kMaxTextBytes = size_t{256} << 10;
constexpr int kMaxNesting = 50;

struct Operator {
  std::string_view symbol;
  std::string_view function;
};
// A symbol comes before any other that it begins with.
constexpr auto kComparisons = std::to_array<Operator>({{"<=", "lessThanOrEqual"},
                                                       {">=", "greaterThanOrEqual"},
                                                       {"<>", "notEquals"},
                                                       {"!=", "notEquals"},
                                                       {"<", "lessThan"},
                                                       {">", "greaterThan"},
                                                       {"=", "equals"}});
constexpr auto kSums = std::to_array<Operator>({{"+", "plus"}, {"-", "minus"}});
constexpr auto kProducts = std::to_array<Operator>({{"*", "times"}, {"/", "divide"}, {"%", "mod"}});
constexpr auto kKeywords =
    std::to_array<std::string_view>({"and", "or", "not", "in", "is", "when", "then", "else", "end", "as"});

bool IsDecimalDigit(char c) { return c >= '0' && c <= '9'; }
bool IsInWord(char c) {
  const bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c & 0x80) != 0;
  return letter || IsDecimalDigit(c) || c == '_' || c == '$';
}

template <typename... Arguments>
Result<Expression> Call(std::string_view name, Arguments... arguments) {
  std::vector<Expression> list;
  (list.push_back(std::move(arguments)), ...);
  return MakeCall(name, std::move(list));
}

// Recursive descent, from the loosest operator to the tightest. White space is skipped after each token.
class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(Trim(text)) {}

  Result<Expression> Whole() {
    TAMP_ASSIGN(Expression expression, Nested());
    if (!rest_.empty()) return Expected("an operator");
    return expression;
  }

 private:
  using Rule = Result<Expression> (Parser::*)();

  Status Expected(std::string_view what) const {
    if (rest_.empty()) return Invalid("expected {}, but the expression ends", what);
    return Invalid("expected {} at {}", what, Quoted(Prefix(rest_, 40)));
  }

  void Skip(size_t bytes) { rest_ = Trim(rest_.substr(bytes)); }
  std::string_view Word() const { return {rest_.begin(), std::ranges::find_if_not(rest_, IsInWord)}; }

  // A keyword or a symbol.
  bool Take(std::string_view token) {
    const bool found = IsInWord(token.front()) ? EqualsIgnoreCase(Word(), token) : rest_.starts_with(token);
    if (found) Skip(token.size());
    return found;
  }

  Status Need(std::string_view token) { return Take(token) ? Status() : Expected(token); }

  template <size_t kCount>
  const Operator* TakeOperator(const std::array<Operator, kCount>& operators) {
    for (const Operator& each : operators) {
      if (Take(each.symbol)) return &each;
    }
    return nullptr;
  }

  Result<Expression> Deeper(Rule rule) {
    if (++nesting_ > kMaxNesting) return Invalid("it nests more than {} levels deep", kMaxNesting);
    Result<Expression> inner = (this->*rule)();
    --nesting_;
    return inner;
  }

  Result<Expression> Nested() { return Deeper(&Parser::Disjunction); }
  Result<Expression> Disjunction() { return Series("OR", &Parser::Conjunction); }
  Result<Expression> Conjunction() { return Series("AND", &Parser::Negation); }

  Result<Expression> Series(std::string_view keyword, Rule rule) {
    std::vector<Expression> terms;
    do {
      TAMP_ASSIGN(terms.emplace_back(), (this->*rule)());
    } while (Take(keyword));
    if (terms.size() == 1) return std::move(terms.front());
    return MakeCall(keyword, std::move(terms));
  }

  Result<Expression> Negation() {
    if (!Take("NOT")) return Predicate();
    TAMP_ASSIGN(Expression inner, Deeper(&Parser::Negation));
    return Call("NOT", std::move(inner));
  }

  Result<Expression> Predicate() {
    TAMP_ASSIGN(Expression left, Sum());
    if (const Operator* comparison = TakeOperator(kComparisons)) {
      TAMP_ASSIGN(Expression right, Sum());
      return Call(comparison->function, std::move(left), std::move(right));
    }
    const bool is = Take("IS");
    const bool negated = Take("NOT");
    if (is) TAMP_TRY(Need("NULL"));
    TAMP_ASSIGN(Expression test, is ? Call("isNull", std::move(left)) : Membership(std::move(left), negated));
    if (negated) return Call("NOT", std::move(test));
    return test;
  }

  Result<Expression> Membership(Expression left, bool required) {
    if (Take("IN")) {
      TAMP_TRY(Need("("));
      TAMP_ASSIGN(std::vector<Expression> list, List());
      list.insert(list.begin(), std::move(left));
      return MakeCall("IN", std::move(list));
    }
    if (Take("LIKE")) {
      TAMP_ASSIGN(Expression pattern, Sum());
      return Call("LIKE", std::move(left), std::move(pattern));
    }
    if (Take("BETWEEN")) return Between(std::move(left));
    if (required) return Expected("IN, LIKE or BETWEEN");
    return left;
  }

  Result<Expression> Between(Expression value) {
    // The value is written twice, so one BETWEEN inside another would double the tree at each level.
    if (std::exchange(copied_, copied_ + Size(value)) > kMaxTextBytes / 4) return Invalid("it is too large");
    TAMP_ASSIGN(Expression low, Sum());
    TAMP_TRY(Need("AND"));
    TAMP_ASSIGN(Expression high, Sum());
    TAMP_ASSIGN(low, Call("greaterThanOrEqual", value, std::move(low)));
    TAMP_ASSIGN(high, Call("lessThanOrEqual", std::move(value), std::move(high)));
    return Call("AND", std::move(low), std::move(high));
  }

  static size_t Size(const Expression& expression) {
    size_t size = 1 + expression.text.size();
    for (const Expression& argument : expression.arguments) size += Size(argument);
    return size;
  }

  Result<Expression> Sum() { return Chain(kSums, &Parser::Product); }
  Result<Expression> Product() { return Chain(kProducts, &Parser::Signed); }

  template <size_t kCount>
  Result<Expression> Chain(const std::array<Operator, kCount>& operators, Rule rule) {
    TAMP_ASSIGN(Expression left, (this->*rule)());
    while (true) {
      // In SQL it begins a comment, so it must not be read as two signs.
      if (rest_.starts_with("--")) return Expected("an operator");
      const Operator* found = TakeOperator(operators);
      if (found == nullptr) return left;
      TAMP_ASSIGN(Expression right, (this->*rule)());
      TAMP_ASSIGN(left, Call(found->function, std::move(left), std::move(right)));
    }
  }

  Result<Expression> Signed() {
    if (Take("+")) return Deeper(&Parser::Signed);
    if (!Take("-")) return Primary();
    TAMP_ASSIGN(Expression inner, Deeper(&Parser::Signed));
    if (inner.kind != Kind::kNumber || inner.text.starts_with('-')) {
      return Call("minus", Expression{Kind::kNumber, "0"}, std::move(inner));
    }
    return Expression{Kind::kNumber, "-" + inner.text};
  }

  Result<Expression> Primary() {
    if (Take("(")) {
      TAMP_ASSIGN(Expression inner, Nested());
      TAMP_TRY(Need(")"));
      return inner;
    }
    if (rest_.starts_with('\'')) {
      TAMP_ASSIGN(std::string text, InQuotes());
      return Expression{Kind::kString, std::move(text)};
    }
    if (!rest_.empty() && (IsDecimalDigit(rest_.front()) || rest_.front() == '.')) return Number();
    if (Take("NULL")) return Expression();
    if (Take("TRUE")) return Expression{Kind::kBoolean, "true"};
    if (Take("FALSE")) return Expression{Kind::kBoolean, "false"};
    if (Take("CASE")) return Case();
    const std::string_view word = Word();
    if (word.empty() || !Trim(rest_.substr(word.size())).starts_with('(')) return Column();
    TAMP_TRY(CheckFunctionName(word));
    Skip(word.size());
    TAMP_TRY(Need("("));
    if (EqualsIgnoreCase(word, "CAST")) return Cast();
    TAMP_ASSIGN(std::vector<Expression> arguments, List());
    return MakeCall(word, std::move(arguments));
  }

  // After the opening parenthesis, and up to the closing one.
  Result<std::vector<Expression>> List() {
    std::vector<Expression> list;
    if (Take(")")) return list;
    do {
      TAMP_ASSIGN(list.emplace_back(), Nested());
    } while (Take(","));
    TAMP_TRY(Need(")"));
    return list;
  }

  // A quote inside is doubled.
  Result<std::string> InQuotes() {
    const char quote = rest_.front();
    std::string text;
    for (size_t at = 1; at < rest_.size(); ++at) {
      if (rest_[at] == quote) {
        ++at;
        if (at == rest_.size() || rest_[at] != quote) {
          Skip(at);
          return text;
        }
      }
      text += rest_[at];
    }
    return Invalid("the quote at {} is never closed", Quoted(Prefix(rest_, 40)));
  }

  Result<Expression> Number() {
    size_t end = 0;
    const auto take = [&](std::string_view any) {
      const bool found = end < rest_.size() && any.find(rest_[end]) != std::string_view::npos;
      end += found ? 1 : 0;
      return found;
    };
    const auto digits = [&] {
      const size_t start = end;
      while (end < rest_.size() && IsDecimalDigit(rest_[end])) ++end;
      return end > start;
    };
    bool valid = digits();
    if (take(".")) valid = digits() || valid;
    if (take("eE")) {
      take("+-");
      valid = digits() && valid;
    }
    if (!valid || (end < rest_.size() && IsInWord(rest_[end]))) return Expected("a number");
    Expression number{Kind::kNumber, std::string(rest_.substr(0, end))};
    Skip(end);
    return number;
  }

  // a.b is the column of that name, as flattening makes it.
  Result<Expression> Column() {
    std::vector<std::string> parts;
    do {
      const std::string_view word = Word();
      if (rest_.starts_with('"') || rest_.starts_with('`')) {
        TAMP_ASSIGN(parts.emplace_back(), InQuotes());
        if (parts.back().empty()) return Invalid("a column's name is empty: text goes in single quotes");
      } else if (word.empty() || (parts.empty() && std::ranges::count(kKeywords, ToLower(word)) > 0)) {
        return Expected("a value");
      } else {
        parts.emplace_back(word);
        Skip(word.size());
      }
    } while (Take("."));
    std::string name = Join(parts, ".");
    if (name.size() > kMaxFieldNameBytes)
      return Invalid("{} is longer than {} bytes", Quoted(name), kMaxFieldNameBytes);
    return Expression{Kind::kColumn, std::move(name)};
  }

  Result<Expression> Cast() {
    TAMP_ASSIGN(Expression value, Nested());
    Expression type{Kind::kString};
    if (Take(",")) {
      TAMP_ASSIGN(type, Nested());
    } else {
      TAMP_TRY(Need("AS"));
      type.text = Word();
      Skip(type.text.size());
    }
    TAMP_TRY(Need(")"));
    return Call("CAST", std::move(value), std::move(type));
  }

  Result<Expression> Case() {
    std::optional<Expression> subject;
    if (!EqualsIgnoreCase(Word(), "WHEN")) {
      TAMP_ASSIGN(subject, Nested());
    }
    TAMP_TRY(Need("WHEN"));
    std::vector<Expression> arguments;
    do {
      TAMP_ASSIGN(Expression condition, Nested());
      if (subject) {
        if (std::exchange(copied_, copied_ + Size(*subject)) > kMaxTextBytes / 4) return Invalid("it is too large");
        TAMP_ASSIGN(condition, Call("equals", *subject, std::move(condition)));
      }
      arguments.push_back(std::move(condition));
      TAMP_TRY(Need("THEN"));
      TAMP_ASSIGN(arguments.emplace_back(), Nested());
    } while (Take("WHEN"));
    if (Take("ELSE")) {
      TAMP_ASSIGN(arguments.emplace_back(), Nested());
    }
    TAMP_TRY(Need("END"));
    return MakeCall("caseWhen", std::move(arguments));
  }

  std::string_view rest_;
  int nesting_ = 0;
  size_t copied_ = 0;  // The size of the parts that BETWEEN and CASE have written out again.
};

void CollectColumns(const Expression& expression, std::set<std::string_view>& seen, std::vector<std::string>& columns) {
  if (expression.kind == Kind::kColumn && seen.insert(expression.text).second) columns.push_back(expression.text);
  for (const Expression& argument : expression.arguments) CollectColumns(argument, seen, columns);
}

}  // namespace
}  // namespace expression_syntax

Result<Expression> ParseExpression(std::string_view text) {
  using expression_syntax::kMaxTextBytes;
  if (text.size() > kMaxTextBytes) return Invalid("it is longer than {}", FormatSize(kMaxTextBytes));
  return expression_syntax::Parser(text).Whole();
}

std::vector<std::string> ColumnsOf(const Expression& expression) {
  std::set<std::string_view> seen;
  std::vector<std::string> columns;
  expression_syntax::CollectColumns(expression, seen, columns);
  return columns;
}

}  // namespace tamp
