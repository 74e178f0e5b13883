#include "common/columnar/csv/cell_column.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_nested.h>

#include <algorithm>

#include "common/columnar/array_tools.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/csv/spelling.h"
#include "common/columnar/value_parser.h"

namespace tamp::csv {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// Spreadsheets count days from 1900. These are the counts for 1971 to 2071.
bool IsSerialDate(std::string_view text) {
  const int64_t days = ParseInteger(text.substr(0, text.find('.'))).value_or(0);
  return days >= 25'934 && days <= 62'459;
}

}  // namespace

CellColumn::CellColumn(const FieldSpec& field, const Options& options, const Layout& layout)
    : field_(field),
      options_(options),
      layout_(layout),
      numbers_(HoldsNumbers(field)),
      times_(HoldsTimes(field)),
      texts_(std::make_shared<arrow::StringBuilder>()) {
  if (field.multi_value) lists_ = std::make_unique<arrow::ListBuilder>(arrow::default_memory_pool(), texts_);
}

CellColumn::~CellColumn() = default;

Status CellColumn::AppendNull() { return FromArrow(lists_ ? lists_->AppendNull() : texts_->AppendNull()); }

Result<ArrayPtr> CellColumn::Finish() { return lists_ ? FinishArray(*lists_) : FinishArray(*texts_); }

Status CellColumn::Append(std::string_view text, bool quoted) {
  if (IsNull(text, quoted)) return AppendNull();
  if (lists_) return AppendList(text);
  if (times_) TAMP_TRY(RespellDate(text));
  if (numbers_) TAMP_TRY(RespellNumber(text));
  if (texts_->length() < texts_->capacity() &&
      std::ssize(text) <
          std::min(texts_->value_data_capacity(), texts_->memory_limit()) - texts_->value_data_length()) {
    texts_->UnsafeAppend(text);
    return {};
  }
  const arrow::Status appended = texts_->Append(text);
  return appended.ok() ? Status() : FromArrow(appended);
}

bool CellColumn::IsNull(std::string_view text, bool quoted) {
  if (!text.empty() && text != options_.null_text) return false;
  // Quotes make it a value only where the column could hold it.
  const bool could_hold = field_.type == DataType::kString || (field_.type == DataType::kBytes && text.empty());
  if (!quoted || !could_hold || times_ || (lists_ && text.empty())) return true;
  if (layout_.always_quoted) notes_.insert("every cell is quoted, so \"\" was read as a missing value");
  return layout_.always_quoted;
}

Status CellColumn::AppendList(std::string_view text) {
  TAMP_TRY(FromArrow(lists_->Append()));
  if (!options_.list_delimiter) return FromArrow(texts_->Append(text));
  if (const auto elements = ParseJsonList(text)) {
    for (const std::optional<std::string>& element : *elements) {
      TAMP_TRY(FromArrow(element ? texts_->Append(*element) : texts_->AppendNull()));
    }
    return {};
  }
  for (const std::string& element : Split(text, *options_.list_delimiter)) {
    if (!element.empty()) TAMP_TRY(FromArrow(texts_->Append(element)));
  }
  return {};
}

Status CellColumn::RespellDate(std::string_view& text) {
  if (field_.type == DataType::kTimestamp && text.size() >= 5 && IsSerialDate(text)) {
    notes_.insert("numbers that look like spreadsheet dates were read as epoch milliseconds");
  }
  if (field_.type == DataType::kTimestamp && text.size() == 8 && IsCompactDate(text)) {
    notes_.insert("numbers that look like dates, as 20260304 does, were read as epoch milliseconds");
  }
  const bool iso = text.size() > 5 && text[4] == '-' && IsDigit(text[0]) && IsDigit(text[2]) && IsDigit(text[5]);
  if (iso || std::ranges::all_of(text, IsDigit)) return {};
  if (field_.time_format && field_.time_format->Read(text).ok()) return {};
  // Any part of 04/03/26 could be the year, so the file's other dates cannot settle it.
  const bool short_years = options_.date_order.has_value();
  const std::optional<std::string> day_first = IsoDate(text, DateOrder::kDayFirst, short_years);
  const std::optional<std::string> month_first = IsoDate(text, DateOrder::kMonthFirst, short_years);
  if (!day_first && !month_first && !short_years && HasShortYear(text)) {
    return Invalid("{} has a year of two digits: if that comes last, set recordReader.prop.dateOrder to DMY or MDY",
                   Quoted(text));
  }
  std::optional<std::string> chosen = day_first ? day_first : month_first;
  if (day_first != month_first && layout_.date_order) {
    const bool by_day = layout_.date_order == DateOrder::kDayFirst;
    chosen = by_day ? day_first : month_first;
    if (!options_.date_order) notes_.insert(by_day ? "dates were read day first" : "dates were read month first");
  } else if (day_first != month_first && day_first && month_first) {
    return Invalid("{} could be {} or {}: set recordReader.prop.dateOrder to DMY or MDY", Quoted(text), *day_first,
                   *month_first);
  }
  if (chosen) text = respelled_ = *chosen;
  return {};
}

Status CellColumn::RespellNumber(std::string_view& text) {
  bool point = false;
  bool unusual = false;
  for (const char c : text) {
    point = point || c == '.';
    unusual = unusual || c == ',' || c == ' ' || c == '\'' || (c & 0x80) != 0;
  }
  if (point && field_.type == DataType::kLong && text.find("E+") != std::string_view::npos) {
    notes_.insert("integers have an exponent, as in 1.23E+15: a spreadsheet may have cut their digits");
  }
  if (!unusual && (!point || layout_.decimal_mark == '.')) return {};
  // A pattern such as yyyy.MMdd has its own idea of a point.
  if (field_.time_format && field_.time_format->kind() == TimeFormat::Kind::kPattern) return {};

  const std::optional<std::string> with_point = PlainNumber(Trim(text), '.');
  const std::optional<std::string> with_comma = PlainNumber(Trim(text), ',');
  if (!with_point && !with_comma) return {};
  if (!unusual && !layout_.decimal_mark && with_point) {
    if (with_comma && layout_.syntax.delimiter == ';') {
      notes_.insert(
          "the point in numbers such as 1.234 was read as a decimal point (recordReader.prop.decimalSeparator)");
    }
    return {};
  }
  const std::optional<std::string>& chosen = layout_.decimal_mark == ',' ? with_comma : with_point;
  if (!chosen && options_.decimal_mark) {
    if (unusual) return {};
    return Invalid("{} has a decimal point, but recordReader.prop.decimalSeparator is a comma", Quoted(text));
  }
  if (!chosen || (!layout_.decimal_mark && with_point != with_comma)) {
    return Invalid(
        "{} depends on the decimal separator, and the file does not keep clearly to one: set "
        "recordReader.prop.decimalSeparator to '.' or ','",
        Quoted(text));
  }
  if (!options_.decimal_mark && with_point != with_comma) {
    notes_.insert(layout_.decimal_mark == ',' ? "numbers were read with a decimal comma"
                                              : "commas in numbers were read as thousands separators");
  }
  text = respelled_ = *chosen;
  return {};
}

}  // namespace tamp::csv
