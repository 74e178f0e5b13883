#include "common/model/schema.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include "common/base/json.h"
#include "common/model/config_object.h"
#include "common/model/expression.h"

namespace tamp {
namespace {

constexpr int32_t kMaxPrecision = 38;

// Both are in the order of their enums.
constexpr std::array<std::string_view, 11> kDataTypes{
    "INT", "LONG", "FLOAT", "DOUBLE", "BIG_DECIMAL", "BOOLEAN", "TIMESTAMP", "STRING", "JSON", "BYTES", "UUID"};
constexpr std::array<std::string_view, 4> kLengthStrategies{"TRIM_LENGTH", "ERROR", "SUBSTITUTE_DEFAULT_VALUE",
                                                            "NO_ACTION"};
constexpr std::array<std::string_view, 4> kVirtualColumns{"$docId", "$hostName", "$segmentName", "$partitionId"};

struct FieldList {
  const char* key;
  FieldKind kind;
  const char* field_type;
};
constexpr std::array<FieldList, 3> kFieldLists{{{"dimensionFieldSpecs", FieldKind::kDimension, "DIMENSION"},
                                                {"metricFieldSpecs", FieldKind::kMetric, "METRIC"},
                                                {"dateTimeFieldSpecs", FieldKind::kDateTime, "DATE_TIME"}}};

constexpr std::string_view kFieldKeys =
    "name dataType singleValueField defaultNullValue defaultNullValueString notNull maxLength maxLengthExceedStrategy "
    "allowTrailingZeros transformFunction fieldType description tags fieldId aliases metadata virtualColumnProvider "
    "precision scale format granularity sampleValue incomingGranularitySpec outgoingGranularitySpec";
constexpr std::array<KnownKeys, 5> kSchemaKeys{{
    {"",
     "schemaName dimensionFieldSpecs metricFieldSpecs dateTimeFieldSpecs complexFieldSpecs timeFieldSpec "
     "primaryKeyColumns enableColumnBasedNullHandling description tags"},
    {"/dimensionFieldSpecs/*", kFieldKeys},
    {"/metricFieldSpecs/*", kFieldKeys},
    {"/dateTimeFieldSpecs/*", kFieldKeys},
    {"/timeFieldSpec", kFieldKeys},
}};

template <typename Enum>
Result<Enum> ReadChoice(const ConfigObject& spec, std::string_view key, std::span<const std::string_view> names) {
  TAMP_ASSIGN(const std::string text, spec.RequiredText(key));
  const auto found = std::ranges::find(names, ToUpper(text));
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  return Invalid("{}: {} is not one of {}", spec.PathOf(key), Quoted(text), Join({names.begin(), names.end()}, ", "));
}

bool IsNumeric(DataType type) {
  return type == DataType::kInt || type == DataType::kLong || type == DataType::kFloat || type == DataType::kDouble ||
         type == DataType::kBigDecimal;
}

bool KindAllows(FieldKind kind, DataType type) {
  if (kind == FieldKind::kDimension || IsNumeric(type)) return true;
  if (kind == FieldKind::kMetric) return type == DataType::kBytes;
  return type == DataType::kString || type == DataType::kTimestamp;
}

bool IsHexadecimal(std::string_view text) {
  return text.size() % 2 == 0 && text.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

bool IsUuid(std::string text) {
  if (text.size() == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-') {
    std::erase(text, '-');
  }
  return text.size() == 32 && IsHexadecimal(text);
}

template <typename Float>
bool IsFloat(std::string_view text) {
  Float value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() && !std::isnan(value);
}

// Whether the text is a decimal number that the column holds without losing a digit.
bool FitsDecimal(std::string_view text, const FieldSpec& field) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const size_t e = text.find_first_of("eE");
  const std::optional<int64_t> exponent = e == std::string_view::npos ? 0 : ParseInteger(text.substr(e + 1));
  if (!exponent || !std::in_range<int32_t>(*exponent)) return false;
  std::string digits(text.substr(0, e));
  const size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string::npos) return false;
  const size_t first = digits.find_first_not_of('0');
  if (first == std::string::npos) return true;
  const int64_t shifted_point = static_cast<int64_t>(point) + *exponent;
  return shifted_point - static_cast<int64_t>(first) <= field.precision - field.scale &&
         static_cast<int64_t>(digits.find_last_not_of('0') + 1) - shifted_point <= field.scale;
}

bool IsValueOf(const FieldSpec& field, const std::string& text) {
  switch (field.type) {
    case DataType::kInt:
      return std::in_range<int32_t>(ParseInteger(text).value_or(INT64_MAX));
    case DataType::kLong:
      return ParseInteger(text).has_value();
    case DataType::kFloat:
      return IsFloat<float>(text);
    case DataType::kDouble:
      return IsFloat<double>(text);
    case DataType::kBigDecimal:
      return FitsDecimal(text, field);
    case DataType::kBoolean:
      return text == "0" || text == "1" || ParseBoolean(text).has_value();
    case DataType::kTimestamp:
      return TimeFormat::Parse("TIMESTAMP")->Read(text).ok();
    case DataType::kBytes:
      return IsHexadecimal(text);
    case DataType::kUuid:
      return IsUuid(text);
    case DataType::kString:
    case DataType::kJson:
      break;
  }
  return true;
}

Status CheckColumnName(std::string_view name) {
  TAMP_TRY(CheckName(name));
  if (std::ranges::count(kVirtualColumns, name) > 0 || ToLower(name).starts_with(kHiddenColumnPrefix)) {
    return Invalid("{} is reserved", Quoted(name));
  }
  return {};
}

Status ReadType(const ConfigObject& spec, FieldSpec& field) {
  TAMP_ASSIGN(field.type, ReadChoice<DataType>(spec, "dataType", kDataTypes));
  if (!KindAllows(field.kind, field.type)) {
    return Invalid("{}: a {} column cannot be {}", spec.PathOf("dataType"),
                   field.kind == FieldKind::kMetric ? "metric" : "date-time", DataTypeName(field.type));
  }
  if (field.type != DataType::kBigDecimal) return {};
  TAMP_ASSIGN(const std::optional<int32_t> precision, spec.Integer("precision", 1, kMaxPrecision));
  field.precision = precision.value_or(field.precision);
  TAMP_ASSIGN(const std::optional<int32_t> scale, spec.Integer("scale", 0, field.precision));
  field.scale = scale.value_or(precision ? 0 : field.scale);  // As in SQL, a precision alone means whole numbers.
  return {};
}

Status ReadValueRules(const ConfigObject& spec, FieldSpec& field) {
  if (spec.HasContent("transformFunction")) {
    TAMP_ASSIGN(const std::string transform, spec.Text("transformFunction"));
    TAMP_TRY(ParseExpression(transform).In(spec.PathOf("transformFunction")));
  }
  TAMP_TRY(spec.RefuseIfSet("virtualColumnProvider"));
  TAMP_ASSIGN(const bool single_value, spec.Boolean("singleValueField", true));
  field.multi_value = !single_value;
  if (field.multi_value && (field.kind != FieldKind::kDimension || field.type == DataType::kJson)) {
    return Invalid("{}: metric, date-time and JSON columns hold one value", spec.PathOf("singleValueField"));
  }
  TAMP_ASSIGN(field.not_null, spec.Boolean("notNull", false));

  TAMP_ASSIGN(field.default_null_value, spec.OptionalText("defaultNullValue"));
  if (field.default_null_value && !IsValueOf(field, *field.default_null_value)) {
    return Invalid("{}: {} does not fit the type {}", spec.PathOf("defaultNullValue"),
                   Quoted(*field.default_null_value), DataTypeName(field.type));
  }

  TAMP_ASSIGN(field.max_length, spec.Integer("maxLength", 1));
  if (spec.HasContent("maxLengthExceedStrategy")) {
    TAMP_ASSIGN(field.length_strategy, ReadChoice<LengthStrategy>(spec, "maxLengthExceedStrategy", kLengthStrategies));
  } else if (field.max_length && field.type == DataType::kString) {
    field.length_strategy = LengthStrategy::kTrim;
  }
  return {};
}

// 15:MINUTES, MINUTES|15 or MINUTES.
bool IsGranularity(std::string_view text) {
  const bool size_first = text.front() >= '0' && text.front() <= '9';
  std::vector<std::string> parts = Split(text, size_first ? ':' : '|');
  if (!size_first && parts.size() == 1) parts.emplace_back("1");
  if (parts.size() != 2) return false;
  return ParseTimeUnit(parts[size_first ? 1 : 0]).ok() && ParseInteger(parts[size_first ? 0 : 1]).value_or(0) > 0;
}

Result<TimeFormat> ReadTimeFormat(const ConfigObject& spec, DataType type) {
  std::string text = "TIMESTAMP";
  if (type != DataType::kTimestamp) {
    TAMP_ASSIGN(text, spec.RequiredText("format"));
  }
  TAMP_ASSIGN(TimeFormat format, TimeFormat::Parse(text).In(spec.PathOf("format")));

  TAMP_ASSIGN(const std::string granularity, spec.RequiredText("granularity"));
  if (!IsGranularity(granularity)) {
    return Invalid("{}: {} is not a size and a unit, such as 1:MILLISECONDS or MINUTES|15", spec.PathOf("granularity"),
                   Quoted(granularity));
  }

  TAMP_ASSIGN(const std::string sample, spec.Text("sampleValue"));
  if (sample.empty()) return format;
  TAMP_ASSIGN(const Instant time, format.Read(sample).In(spec.PathOf("sampleValue")));
  if (!IsValidTime(time)) {
    return Invalid("{}: {} is not a time from 1971 to 2071", spec.PathOf("sampleValue"), Quoted(sample));
  }
  return format;
}

Result<FieldSpec> ReadNameAndType(const ConfigObject& spec, FieldKind kind) {
  FieldSpec field{.kind = kind};
  TAMP_ASSIGN(field.name, spec.RequiredText("name"));
  TAMP_TRY(CheckColumnName(field.name).In(spec.PathOf("name")));
  TAMP_TRY(ReadType(spec, field).In("column " + Quoted(field.name)));
  return field;
}

Result<FieldSpec> ReadField(const ConfigObject& spec, FieldKind kind) {
  TAMP_ASSIGN(FieldSpec field, ReadNameAndType(spec, kind));
  const std::string column = "column " + Quoted(field.name);
  TAMP_TRY(ReadValueRules(spec, field).In(column));
  if (kind == FieldKind::kDateTime) {
    TAMP_ASSIGN(field.time_format, ReadTimeFormat(spec, field.type).In(column));
  }
  return field;
}

Result<FieldSpec> ReadGranularitySpec(const ConfigObject& time_spec, std::string_view key) {
  if (!time_spec.Has(key)) return Invalid("{} is required", time_spec.PathOf(key));
  TAMP_ASSIGN(const ConfigObject spec, time_spec.Object(key));
  TAMP_ASSIGN(FieldSpec field, ReadNameAndType(spec, FieldKind::kDateTime));
  TAMP_ASSIGN(const std::string unit, spec.RequiredText("timeType"));
  TAMP_TRY(ParseTimeUnit(ToUpper(unit)).In(spec.PathOf("timeType")));
  TAMP_ASSIGN(const std::optional<int32_t> size, spec.Integer("timeUnitSize", 1));
  TAMP_ASSIGN(const std::string kind, spec.Text("timeFormat", "EPOCH"));
  const std::string format =
      field.type == DataType::kTimestamp ? "TIMESTAMP" : fmt::format("{}:{}:{}", size.value_or(1), ToUpper(unit), kind);
  TAMP_ASSIGN(field.time_format, TimeFormat::Parse(format).In(spec.PathOf("timeFormat")));
  return field;
}

std::string FormatOf(const FieldSpec& field) { return field.time_format ? field.time_format->canonical() : ""; }

// The legacy spelling of one date-time column.
Result<FieldSpec> ReadTimeFieldSpec(const ConfigObject& spec) {
  TAMP_ASSIGN(FieldSpec field, ReadGranularitySpec(spec, "incomingGranularitySpec"));
  if (spec.Has("outgoingGranularitySpec")) {
    TAMP_ASSIGN(const FieldSpec outgoing, ReadGranularitySpec(spec, "outgoingGranularitySpec"));
    if (outgoing.name != field.name || outgoing.type != field.type || FormatOf(outgoing) != FormatOf(field)) {
      return Invalid("{} differs from incomingGranularitySpec, and converting between them is not supported",
                     spec.PathOf("outgoingGranularitySpec"));
    }
  }
  TAMP_TRY(ReadValueRules(spec, field));
  return field;
}

// Query engines ignore the case of a column's name, so two that differ only in case could not both be read.
Status CheckUnique(const std::vector<FieldSpec>& fields) {
  std::map<std::string, std::string> seen;
  for (const FieldSpec& field : fields) {
    const auto [earlier, is_new] = seen.emplace(ToLower(field.name), field.name);
    if (is_new) continue;
    if (earlier->second == field.name) return Invalid("the column {} is defined twice", Quoted(field.name));
    return Invalid("the columns {} and {} differ only in case", Quoted(earlier->second), Quoted(field.name));
  }
  return {};
}

Result<std::vector<FieldSpec>> ReadFields(const ConfigObject& root) {
  TAMP_TRY(root.RefuseIfSet("complexFieldSpecs"));
  std::vector<FieldSpec> fields;
  for (const FieldList& list : kFieldLists) {
    TAMP_ASSIGN(const std::vector<ConfigObject> specs, root.Objects(list.key));
    for (const ConfigObject& spec : specs) {
      TAMP_ASSIGN(fields.emplace_back(), ReadField(spec, list.kind));
    }
  }
  if (root.Has("timeFieldSpec")) {
    TAMP_ASSIGN(const ConfigObject spec, root.Object("timeFieldSpec"));
    TAMP_ASSIGN(fields.emplace_back(), ReadTimeFieldSpec(spec));
  }
  if (fields.empty()) {
    return Invalid("the schema has no columns: add dimensionFieldSpecs, metricFieldSpecs or dateTimeFieldSpecs");
  }
  TAMP_TRY(CheckUnique(fields));
  return fields;
}

// The shape of `document` has been checked.
std::string WithFieldTypes(Json document) {
  for (const FieldList& list : kFieldLists) {
    if (!document.contains(list.key)) continue;
    for (Json& spec : document[list.key]) spec["fieldType"] = list.field_type;
  }
  if (const auto time = document.find("timeFieldSpec"); time != document.end() && time->is_object()) {
    (*time)["fieldType"] = "TIME";
  }
  return DumpJson(document);
}

std::string DescribeType(const FieldSpec& field) {
  std::string text = fmt::format("{}{}", field.multi_value ? "multi-value " : "", DataTypeName(field.type));
  if (field.type == DataType::kBigDecimal) text += fmt::format("({}, {})", field.precision, field.scale);
  return text;
}

}  // namespace

std::string_view DataTypeName(DataType type) { return kDataTypes[static_cast<size_t>(type)]; }

const FieldSpec* Schema::Find(std::string_view column) const {
  const auto found = std::ranges::find(fields, column, &FieldSpec::name);
  return found == fields.end() ? nullptr : &*found;
}

Result<const FieldSpec*> Schema::FindSingleValue(std::string_view column) const {
  const FieldSpec* field = Find(column);
  if (field == nullptr) return Invalid("the schema {} has no column {}", Quoted(name), Quoted(column));
  if (field->multi_value) return Invalid("the column {} holds several values", Quoted(column));
  return field;
}

Result<Schema> ParseSchema(const Json& document) {
  TAMP_ASSIGN(const ConfigObject root, ConfigObject::Root(document, "a schema"));
  Schema schema;
  TAMP_ASSIGN(schema.name, root.RequiredText("schemaName"));
  TAMP_TRY(CheckResourceName(schema.name).In("schemaName"));
  TAMP_ASSIGN(schema.fields, ReadFields(root));
  TAMP_ASSIGN(schema.primary_key, root.Texts("primaryKeyColumns"));
  for (const std::string& column : schema.primary_key) {
    if (schema.Find(column) == nullptr) return Invalid("primaryKeyColumns: there is no column {}", Quoted(column));
  }
  TAMP_ASSIGN(schema.column_based_null_handling, root.Boolean("enableColumnBasedNullHandling", false));
  schema.document = WithFieldTypes(document);
  schema.unrecognized = UnrecognizedKeys(document, kSchemaKeys);
  return schema;
}

Status CheckCompatible(const Schema& before, const Schema& after) {
  for (const FieldSpec& old_field : before.fields) {
    const std::string column = Quoted(old_field.name);
    const FieldSpec* new_field = after.Find(old_field.name);
    if (new_field == nullptr) return Invalid("the column {} would be removed", column);
    if (DescribeType(old_field) != DescribeType(*new_field)) {
      return Invalid("the column {} would change from {} to {}", column, DescribeType(old_field),
                     DescribeType(*new_field));
    }
    if ((old_field.kind == FieldKind::kMetric) != (new_field->kind == FieldKind::kMetric)) {
      return Invalid("the column {} would move to or from the metrics, which changes what a rollup combines", column);
    }
    if (old_field.time_format && new_field->time_format && FormatOf(old_field) != FormatOf(*new_field)) {
      return Invalid("the column {} would change its format from {} to {}", column, Quoted(FormatOf(old_field)),
                     Quoted(FormatOf(*new_field)));
    }
  }
  if (!before.primary_key.empty() && before.primary_key != after.primary_key) {
    return Invalid("primaryKeyColumns would change from {} to {}", Quoted(Join(before.primary_key, ",")),
                   Quoted(Join(after.primary_key, ",")));
  }
  return {};
}

}  // namespace tamp
