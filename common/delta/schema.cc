#include "common/delta/schema.h"

#include <algorithm>

#include "common/base/json.h"

namespace tamp::delta {
namespace {

Json ColumnType(const FieldSpec& field) {
  if (!field.multi_value) return ValueType(field);
  return {{"type", "array"}, {"elementType", ValueType(field)}, {"containsNull", true}};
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

std::vector<std::string> SchemaChangeWarnings(const Schema& before, const TableDefinition& after) {
  std::vector<std::string> warnings;
  for (const FieldSpec& field : after.schema.fields) {
    const FieldSpec* earlier = before.Find(field.name);
    if (earlier == nullptr && after.FillValue(field)) {
      warnings.push_back(fmt::format(
          "{}: until its present segments are rewritten, Delta readers find null in the new column {}, where an "
          "export has its defaultNullValue",
          after.config.name, Quoted(field.name)));
    } else if (earlier != nullptr && ColumnType(*earlier) != ColumnType(field)) {
      warnings.push_back(fmt::format(
          "{}: until its present segments are rewritten, they hold the column {} in its old type, which Delta readers "
          "may refuse, or convert otherwise than an export does",
          after.config.name, Quoted(field.name)));
    }
  }
  return warnings;
}

}  // namespace tamp::delta
