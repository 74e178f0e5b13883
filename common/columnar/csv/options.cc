#include "common/columnar/csv/options.h"

#include <algorithm>
#include <array>

namespace tamp::csv {
namespace {

constexpr std::string_view kPrefix = "recordReader.prop.";

// Options of Pinot's readers that have no effect on the rows.
constexpr std::array<std::string_view, 4> kHarmless{"quoteMode", "recordSeparator", "useParquetAvroRecordReader",
                                                    "useParquetNativeRecordReader"};

Status Read(std::string_view text, std::optional<char>& character) {
  if (text == "\\t" || EqualsIgnoreCase(text, "tab")) text = "\t";
  const bool usable = text.size() == 1 && text != "\n" && text != "\r" && (text[0] & 0x80) == 0;
  if (!usable && !text.empty()) return Invalid("{} is not a single ASCII character", Quoted(text));
  character = usable ? std::optional(text[0]) : std::nullopt;
  return {};
}

Status Read(std::string_view text, bool& flag) {
  const std::optional<bool> value = ParseBoolean(Trim(text));
  if (!value) return Invalid("{} is neither true nor false", Quoted(text));
  flag = *value;
  return {};
}

Status ApplyFileFormat(std::string_view text, Options& options) {
  const std::string name = ToUpper(Trim(text));
  if (name == "DEFAULT" || name == "EXCEL" || name == "RFC4180") return {};
  if (name != "TDF" && name != "MYSQL") {
    return Invalid("{} is not supported: use DEFAULT, EXCEL, RFC4180, TDF or MYSQL", Quoted(text));
  }
  options.syntax.delimiter = '\t';
  options.delimiter_given = true;
  if (name == "MYSQL") {
    options.syntax.quote.reset();
    options.syntax.escape = '\\';
    options.null_text = "\\N";
  }
  return {};
}

Status ApplyDelimiter(std::string_view text, Options& options) {
  std::optional<char> delimiter;
  TAMP_TRY(Read(text, delimiter));
  if (!delimiter) return Invalid("it is empty");
  options.syntax.delimiter = *delimiter;
  options.delimiter_given = true;
  return {};
}

// For Pinot's ways to pass over bad lines, which lose rows without a count.
Status RequireStrict(std::string_view text, bool strict_value) {
  bool value = false;
  TAMP_TRY(Read(text, value));
  if (value == strict_value) return {};
  return Invalid("it is not supported: set ingestionConfig.continueOnError in the table's config");
}

Status Apply(std::string_view name, const std::string& value, Options& options, bool& lists) {
  if (name == "delimiter") return ApplyDelimiter(value, options);
  if (name == "quoteCharacter") return Read(value, options.syntax.quote);
  if (name == "escapeCharacter") return Read(value, options.syntax.escape);
  if (name == "commentMarker") return Read(value, options.syntax.comment);
  if (name == "ignoreSurroundingSpaces") return Read(value, options.syntax.trim);
  if (name == "multiValueDelimiter") return Read(value, options.list_delimiter);
  if (name == "multiValueDelimiterEnabled") return Read(value, lists);
  if (name == "skipHeader") return Read(value, options.skip_header);
  if (name == "ignoreEmptyLines") return Read(value, options.skip_empty_rows);
  if (name == "skipUnParseableLines") return RequireStrict(value, false);
  if (name == "stopOnError") return RequireStrict(value, true);
  if (name == "header") {
    if (!Trim(value).empty()) options.header = value;
  } else if (name == "nullStringValue") {
    options.null_text = value;
  } else if (name == "encoding") {
    options.encoding = Trim(value);
  } else if (name == "decimalSeparator") {
    if (value != "." && value != ",") return Invalid("{} is neither a point nor a comma", Quoted(value));
    options.decimal_mark = value[0];
  } else if (name == "dateOrder") {
    const std::string order = ToUpper(Trim(value));
    if (order != "DMY" && order != "MDY") return Invalid("{} is neither DMY nor MDY", Quoted(value));
    options.date_order = order == "DMY" ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  } else if (name != "fileFormat" && std::ranges::count(kHarmless, name) == 0) {
    return Invalid("this option is not supported");
  }
  return {};
}

}  // namespace

Result<Options> ParseOptions(const StringMap& configs) {
  Options options;
  // It comes first, since it only sets what the other options start from.
  if (const auto format = Lookup(configs, "recordReader.prop.fileFormat")) {
    TAMP_TRY(ApplyFileFormat(*format, options).In("recordReader.prop.fileFormat"));
  }
  bool lists = true;
  for (const auto& [key, value] : configs) {
    if (!key.starts_with(kPrefix)) continue;
    TAMP_TRY(Apply(std::string_view(key).substr(kPrefix.size()), value, options, lists).In(Printable(key)));
  }
  if (!lists) options.list_delimiter.reset();
  Syntax& syntax = options.syntax;
  if (syntax.escape == syntax.quote) syntax.escape.reset();  // A doubled quote is always understood.
  if (syntax.delimiter == syntax.quote || syntax.delimiter == syntax.escape || syntax.delimiter == syntax.comment) {
    return Invalid("recordReader.prop.delimiter: it is also the quote, escape or comment character");
  }
  return options;
}

}  // namespace tamp::csv
