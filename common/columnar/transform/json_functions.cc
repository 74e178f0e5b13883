#include <arrow/type.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/columnar/json/json_splitter.h"
#include "common/columnar/transform/coerce.h"
#include "common/columnar/transform/functions.h"
#include "common/columnar/value_parser.h"
#include "common/columnar/value_text.h"
#include "common/model/expression_functions.h"

namespace tamp::transform {
namespace {

using TokenKind = json::Token::Kind;

// Without the white space between tokens. The text is valid JSON.
void AppendCompact(std::string_view text, std::string& out) {
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (in_string || (c != ' ' && c != '\n' && c != '\r' && c != '\t')) out += c;
    if (c == '\\') out += text[++i];
  }
}

void AppendToken(const json::Token& token, std::string& out) {
  if (token.kind == TokenKind::kString) return AppendJsonString(token.text, out);
  AppendCompact(token.kind == TokenKind::kNull ? "null" : token.text, out);
}

// Finds one path in one document after another. What it finds lasts until the next.
class PathFinder {
 public:
  PathFinder(std::vector<JsonStep> steps, const Budget& budget) : steps_(std::move(steps)), budget_(budget) {}

  // Whether the path can match several values, which then make a list.
  bool has_wildcard() const { return std::ranges::count(steps_, JsonStep::Kind::kEvery, &JsonStep::kind) > 0; }

  Result<std::span<const json::Token>> Find(std::string_view text) {
    arena_.Clear();
    found_.clear();
    const std::string_view document = Trim(text);
    if (document.empty()) return found_;
    const bool object = document.starts_with('{');
    // An object is checked as it is split.
    if ((!object || steps_.empty()) && !IsJson(document)) return Invalid("{} is not valid JSON", QuotedBytes(text));
    const TokenKind kind = object                      ? TokenKind::kObject
                           : document.starts_with('[') ? TokenKind::kArray
                                                       : TokenKind::kNumber;
    if (document != "null") found_.push_back({arena_.Copy(document), kind});
    for (const JsonStep& step : steps_) {
      parents_.swap(found_);
      found_.clear();
      for (const json::Token& parent : parents_) {
        if (parent.kind == TokenKind::kObject) TAMP_TRY(StepIntoObject(step, parent.text));
        if (parent.kind == TokenKind::kArray) TAMP_TRY(StepIntoArray(step, parent.text));
      }
    }
    return found_;
  }

 private:
  Status StepIntoObject(const JsonStep& step, std::string_view text) {
    const Status split = splitter_.SplitObject(text, arena_, members_);
    if (!split.ok()) return Invalid("the value {}", split.message());
    const json::Token* named = nullptr;
    for (const json::Member& member : members_) {
      if (step.kind == JsonStep::Kind::kEvery) found_.push_back(member.value);
      if (step.kind == JsonStep::Kind::kMember && member.name == step.name) named = &member.value;
    }
    if (named != nullptr) found_.push_back(*named);
    return {};
  }

  Status StepIntoArray(const JsonStep& step, std::string_view text) {
    if (step.kind == JsonStep::Kind::kMember) return {};
    int64_t count = 0;
    const Status split = splitter_.SplitArray(text, arena_, [&](const json::Token&) { ++count; });
    if (!split.ok()) return Invalid("the value {}", split.message());
    const bool every = step.kind == JsonStep::Kind::kEvery;
    if (every) TAMP_TRY(Budget(budget_).Spend((std::ssize(found_) + count) * int64_t{sizeof(json::Token)}));
    const int64_t wanted = step.index < 0 ? count + step.index : step.index;
    int64_t index = 0;
    return splitter_.SplitArray(text, arena_, [&](const json::Token& element) {
      if (index++ == wanted || every) found_.push_back(element);
    });
  }

  std::vector<JsonStep> steps_;
  const Budget& budget_;
  json::JsonSplitter splitter_;
  json::Arena arena_;
  std::vector<json::Member> members_;
  std::vector<json::Token> parents_;
  std::vector<json::Token> found_;
};

// A string as its text, and anything else as JSON.
Cell CellOfMatches(std::span<const json::Token> found, bool wildcard, bool as_list) {
  if (!wildcard && (found.empty() || found[0].kind == TokenKind::kNull)) return {};
  const bool single = !wildcard && (!as_list || found[0].kind == TokenKind::kArray);
  if (single && found[0].kind == TokenKind::kString) return std::string(found[0].text);
  std::string text = single ? "" : "[";
  for (const json::Token& token : found) {
    if (&token != found.data()) text += ',';
    AppendToken(token, text);
  }
  if (!single) text += ']';
  return text;
}

Result<Value> FormatJson(const Value& value, Budget& budget) {
  return MapRows({&value, 1}, arrow::utf8(), Sort::kLoose, budget, [&](int64_t row) {
    std::string text;
    if (value.type() == arrow::Type::STRING && value.sort != Sort::kText && IsJson(TextAt(value, row))) {
      AppendCompact(TextAt(value, row), text);
    } else {
      AppendJson(*value.array, row, text);
    }
    return Cell(std::move(text));
  });
}

Result<Value> AsResultOf(Function function, const Value& value, Budget& budget) {
  if (function == Function::kJsonPathLong) return AsLongs(value, budget);
  if (function == Function::kJsonPathDouble) return AsField(value, {.type = DataType::kDouble}, budget);
  if (function == Function::kJsonPathString) return AsField(value, {.type = DataType::kString}, budget);
  return value;
}

}  // namespace

Result<Value> CallJson(const Expression& call, std::span<const Value> arguments, Budget& budget) {
  const Function function = call.function;
  if (function == Function::kJsonFormat) return FormatJson(arguments[0], budget);
  TAMP_ASSIGN(std::vector<JsonStep> steps, ParseJsonPath(call.arguments[1].text));
  PathFinder finder(std::move(steps), budget);
  const bool tests = function == Function::kJsonPathExists;
  const bool or_empty = function == Function::kJsonPathArrayOrEmpty;
  const bool wildcard = finder.has_wildcard();
  TAMP_ASSIGN(const Value documents, AsTexts(arguments[0], budget));
  const auto find = [&](int64_t row) -> Result<Cell> {
    TAMP_ASSIGN(const auto found, finder.Find(TextAt(documents, row)));
    if (tests) return Cell(!found.empty() && (wildcard || found[0].kind != TokenKind::kNull));
    return CellOfMatches(found, wildcard, or_empty || function == Function::kJsonPathArray);
  };
  TAMP_ASSIGN(Value result, MapRows({&documents, 1}, tests ? arrow::boolean() : arrow::utf8(),
                                    tests ? Sort::kOther : Sort::kLoose, budget, find));
  TAMP_ASSIGN(result, AsResultOf(function, result, budget));
  if (arguments.size() < 3 && !or_empty && !tests) return result;

  // As in Pinot, the default also stands in for what cannot be read.
  result.faults = documents.faults;
  TAMP_ASSIGN(const Value fallback, tests      ? Constant(false, Sort::kOther)
                                    : or_empty ? Constant(std::string("[]"), Sort::kLoose)
                                               : AsResultOf(function, arguments[2], budget));
  return Coalesce(std::array{result, fallback}, budget);
}

}  // namespace tamp::transform
