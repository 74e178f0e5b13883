#include "common/columnar/json/token_column.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>

#include <algorithm>
#include <charconv>

#include "common/base/text.h"
#include "common/columnar/array_tools.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/value_parser.h"
#include "common/columnar/value_text.h"

namespace tamp::json {
namespace {

using Kind = Token::Kind;

template <typename T>
bool ReadPlain(const Token& token, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    value = token.text == "true";
    return token.kind == Kind::kBoolean;
  } else {
    const char* const end = std::to_address(token.text.end());
    const auto [stop, error] = std::from_chars(std::to_address(token.text.begin()), end, value);
    if (value == 0) value = 0;  // As when text is converted, a zero has no sign.
    return token.kind == Kind::kNumber && stop == end && error == std::errc();
  }
}

// Null if any value is not plain.
template <typename Builder, typename T>
Result<ArrayPtr> PlainColumn(std::span<const Token> tokens) {
  Builder builder;
  TAMP_TRY(FromArrow(builder.Reserve(std::ssize(tokens))));
  for (const Token& token : tokens) {
    if (token.kind == Kind::kNull) {
      builder.UnsafeAppendNull();
    } else if (T value{}; ReadPlain(token, value)) {
      builder.UnsafeAppend(value);
    } else {
      return ArrayPtr();
    }
  }
  return FinishArray(builder);
}

Result<ArrayPtr> TypedColumn(std::span<const Token> tokens, const FieldSpec& field) {
  if (field.multi_value) return ArrayPtr();
  if (field.type == DataType::kTimestamp) return PlainColumn<arrow::Int64Builder, int64_t>(tokens);
  if (field.time_format && field.time_format->kind() == TimeFormat::Kind::kPattern) return ArrayPtr();
  switch (field.type) {
    case DataType::kInt:
      return PlainColumn<arrow::Int32Builder, int32_t>(tokens);
    case DataType::kLong:
      return PlainColumn<arrow::Int64Builder, int64_t>(tokens);
    case DataType::kFloat:
      return PlainColumn<arrow::FloatBuilder, float>(tokens);
    case DataType::kDouble:
      return PlainColumn<arrow::DoubleBuilder, double>(tokens);
    case DataType::kBoolean:
      return PlainColumn<arrow::BooleanBuilder, bool>(tokens);
    default:
      return ArrayPtr();
  }
}

class TextColumn {
 public:
  TextColumn(const FieldSpec& field, JsonSplitter& splitter, BadValues& bad)
      : field_(field),
        splitter_(splitter),
        bad_(bad),
        holds_times_(field.time_format || field.type == DataType::kTimestamp),
        takes_any_text_(field.type == DataType::kString && !holds_times_) {}

  Result<ArrayPtr> Build(std::span<const Token> tokens) {
    TAMP_TRY(FromArrow(texts_->Reserve(std::ssize(tokens))));
    if (field_.multi_value) return BuildLists(tokens);
    for (const Token& token : tokens) {
      const bool unwraps = token.kind == Kind::kArray && !takes_any_text_ && field_.type != DataType::kJson;
      TAMP_TRY(unwraps ? AppendOnlyElement(token) : Append(token));
      ++row_;
    }
    return FinishArray(*texts_);
  }

 private:
  Result<ArrayPtr> BuildLists(std::span<const Token> tokens) {
    arrow::ListBuilder lists(arrow::default_memory_pool(), texts_);
    for (const Token& token : tokens) {
      TAMP_TRY(FromArrow(lists.Append(!IsMissing(token))));
      if (token.kind == Kind::kArray) {
        TAMP_TRY(AppendElements(token));
      } else if (!IsMissing(token)) {
        TAMP_TRY(Append(token));
      }
      ++row_;
    }
    return FinishArray(lists);
  }

  Status AppendElements(const Token& array) {
    Status appended;
    TAMP_TRY(splitter_.SplitArray(array.text, unescaped_, [&](const Token& element) {
      if (appended.ok()) appended = Append(element);
    }));
    return appended;
  }

  // As in a file, a list of one value stands for that value, and an empty one for none.
  Status AppendOnlyElement(const Token& array) {
    Token last;
    int64_t count = 0;
    TAMP_TRY(splitter_.SplitArray(array.text, unescaped_, [&](const Token& element) {
      last = element;
      ++count;
    }));
    if (count <= 1) return Append(last);
    return Refuse(fmt::format("a list of {} values does not fit a single-value column", count));
  }

  // Empty text is a value only where the column could hold it.
  bool IsMissing(const Token& token) const {
    if (token.kind == Kind::kNull) return true;
    if (!token.text.empty() || takes_any_text_ || field_.type == DataType::kBytes) return false;
    return field_.type != DataType::kJson || token.kind == Kind::kBytes;
  }

  Status Append(const Token& token) {
    if (IsMissing(token)) return FromArrow(texts_->AppendNull());
    if (token.kind == Kind::kBytes) return AppendBytes(token.text);
    if (takes_any_text_) return AppendText(token.text);
    if (token.kind == Kind::kString)
      return field_.type == DataType::kJson ? AppendJson(token.text) : AppendText(token.text);
    if (field_.type == DataType::kJson) return AppendText(token.text);
    const bool needs_string = field_.type == DataType::kBytes || field_.type == DataType::kUuid;
    if (token.kind == Kind::kBoolean && !needs_string && !holds_times_)
      return AppendText(token.text == "true" ? "1" : "0");
    if (token.kind == Kind::kNumber && !needs_string) return AppendText(token.text);
    return Refuse(fmt::format("{} is not {}, so it cannot be {}", QuotedBytes(token.text),
                              needs_string ? "a string" : "a number or a string",
                              holds_times_ ? "a time" : DataTypeName(field_.type)));
  }

  Status AppendBytes(std::string_view bytes) {
    if (field_.type == DataType::kBytes) return AppendText(Hex(bytes));
    if (IsUtf8(bytes)) return AppendText(bytes);
    return Refuse(fmt::format("{} is not valid UTF-8, so only a BYTES column can hold it", QuotedBytes(bytes)));
  }

  // Many producers send a document inside a string. Any other string is a document itself.
  Status AppendJson(std::string_view text) {
    const std::string_view trimmed = Trim(text);
    if ((trimmed.starts_with('{') || trimmed.starts_with('[')) && IsJson(text)) return AppendText(text);
    std::string quoted;
    AppendJsonString(text, quoted);
    return AppendText(quoted);
  }

  Status AppendText(std::string_view text) {
    const arrow::Status appended = texts_->Append(text);
    return appended.ok() ? Status() : FromArrow(appended);
  }

  Status Refuse(std::string problem) {
    if (bad_.empty() || bad_.back().index != row_) bad_.push_back({row_, std::move(problem)});
    return FromArrow(texts_->AppendNull());
  }

  const FieldSpec& field_;
  JsonSplitter& splitter_;
  BadValues& bad_;
  bool holds_times_;
  bool takes_any_text_;
  std::shared_ptr<arrow::StringBuilder> texts_ = std::make_shared<arrow::StringBuilder>();
  int64_t row_ = 0;
  Arena unescaped_;
};

}  // namespace

Result<ArrayPtr> ColumnOfTokens(std::span<const Token> tokens, const FieldSpec& field, JsonSplitter& splitter,
                                BadValues& bad) {
  TAMP_ASSIGN(ArrayPtr typed, TypedColumn(tokens, field));
  if (typed) return typed;
  return TextColumn(field, splitter, bad).Build(tokens);
}

}  // namespace tamp::json
