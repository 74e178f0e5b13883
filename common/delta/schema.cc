#include "common/delta/schema.h"

#include <algorithm>

#include "common/base/json.h"

namespace tamp::delta {
namespace {

Json ColumnType(const FieldSpec& field) {
  if (!field.multi_value) return ValueType(field);
  return {{"type", "array"}, {"elementType", ValueType(field)}, {"containsNull", true}};
}

bool IsLeading(const Schema& schema, const FieldSpec& field) {
  const auto is_single = [](const FieldSpec& each) { return !each.multi_value; };
  return !field.multi_value && std::count_if(schema.fields.data(), &field, is_single) < kLeadingColumns;
}

// Empty if Delta readers find in older files what an export does.
std::string DifferenceIn(const FieldSpec& field, const TableDefinition& before, const TableDefinition& after) {
  const std::string column = Quoted(field.name);
  const FieldSpec* earlier = before.schema.Find(field.name);
  const auto is_namesake = [&](const FieldSpec& each) { return EqualsIgnoreCase(each.name, field.name); };
  if (earlier == nullptr && std::ranges::any_of(before.schema.fields, is_namesake)) {
    return fmt::format("DuckDB finds the old column's values in {}, where an export and other readers have none",
                       column);
  }
  if (earlier != nullptr && ColumnType(*earlier) != ColumnType(field)) {
    return fmt::format(
        "they hold the column {} in its old type, which Delta readers may refuse, or convert otherwise than an export "
        "does",
        column);
  }
  if (const auto fill = after.FillValue(field); fill && (earlier == nullptr || before.FillValue(*earlier) != fill)) {
    return fmt::format(
        "Delta readers find null in the rows that are older than the column {}, where an export has its "
        "defaultNullValue",
        column);
  }
  if (earlier != nullptr && IsLeading(after.schema, field) && !IsLeading(before.schema, *earlier)) {
    return fmt::format(
        "they may have no bounds for the column {}, which is now among the first {}. deltalake's pyarrow engine then "
        "misses their rows when it filters on it",
        column, kLeadingColumns);
  }
  return "";
}

}  // namespace

std::string ValueType(const FieldSpec& field) {
  switch (field.type) {
    case DataType::kInt:
      return "integer";
    case DataType::kLong:
      return "long";
    case DataType::kFloat:
      return "float";
    case DataType::kDouble:
      return "double";
    case DataType::kBigDecimal:
      return fmt::format("decimal({},{})", field.precision, field.scale);
    case DataType::kBoolean:
      return "boolean";
    case DataType::kTimestamp:
      return "timestamp";
    case DataType::kBytes:
      return "binary";
    case DataType::kString:
    case DataType::kJson:
    case DataType::kUuid:
      break;
  }
  return "string";
}

std::string SchemaString(const Schema& schema) {
  Json fields = Json::array();
  for (const FieldSpec& field : schema.fields) {
    // Even a `notNull` column is missing from the files that are older than it.
    fields.push_back(
        {{"name", field.name}, {"type", ColumnType(field)}, {"nullable", true}, {"metadata", Json::object()}});
  }
  return DumpJson({{"type", "struct"}, {"fields", std::move(fields)}});
}

bool KeepsColumns(const Schema& before, const Schema& after) {
  return std::ranges::all_of(before.fields, [&](const FieldSpec& field) {
    const FieldSpec* next = after.Find(field.name);
    return next != nullptr && ColumnType(*next) == ColumnType(field);
  });
}

std::vector<std::string> SchemaChangeWarnings(const TableDefinition& before, const TableDefinition& after) {
  std::vector<std::string> warnings;
  for (const FieldSpec& field : after.schema.fields) {
    const std::string difference = DifferenceIn(field, before, after);
    if (!difference.empty()) {
      warnings.push_back(
          fmt::format("{}: until its present segments are rewritten, {}", after.config.name, difference));
    }
  }
  return warnings;
}

}  // namespace tamp::delta
