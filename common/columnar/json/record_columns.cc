#include "common/columnar/json/record_columns.h"

#include <algorithm>
#include <vector>

#include "common/base/text.h"

namespace tamp::json {
namespace {

Status CheckType(const FieldSpec& field, const std::vector<DataType>& allowed) {
  if (std::ranges::count(allowed, field.type) > 0) return {};
  std::vector<std::string> names;
  names.reserve(allowed.size());
  for (const DataType type : allowed) names.emplace_back(DataTypeName(type));
  return Invalid("its type must be {}, not {}", Join(names, " or "), DataTypeName(field.type));
}

Status CheckColumn(const FieldSpec& field) {
  using enum DataType;
  const Origin origin = OriginOf(field.name);
  if (origin == Origin::kValue) {
    if (!field.name.starts_with("__metadata$")) return {};
    return Invalid("a record's metadata are offset, partition and recordTimestamp");
  }
  if (field.multi_value) return Invalid("it must be a single-value column");
  if (origin == Origin::kKey || origin == Origin::kHeader) return {};
  if (origin == Origin::kTimestamp)
    return field.time_format ? Status() : CheckType(field, {kLong, kTimestamp, kString});
  if (field.time_format) return Invalid("it cannot be a date-time column");
  return origin == Origin::kOffset ? CheckType(field, {kLong, kString}) : CheckType(field, {kInt, kLong, kString});
}

}  // namespace

Origin OriginOf(std::string_view column) {
  if (column == "__key") return Origin::kKey;
  if (column == "__metadata$offset") return Origin::kOffset;
  if (column == "__metadata$partition") return Origin::kPartition;
  if (column == "__metadata$recordTimestamp") return Origin::kTimestamp;
  return column.starts_with(kHeaderPrefix) ? Origin::kHeader : Origin::kValue;
}

Status CheckRecordColumns(const Schema& schema) {
  for (const FieldSpec& field : schema.fields) TAMP_TRY(CheckColumn(field).In("the column " + Quoted(field.name)));
  return {};
}

}  // namespace tamp::json
