#include "common/delta/statistics.h"

#include "common/base/json.h"
#include "common/delta/schema.h"

namespace tamp::delta {
namespace {

// With a comma after it. An object with no entries is left out.
std::string Member(std::string_view key, const std::vector<std::string>& entries) {
  return entries.empty() ? "" : fmt::format(R"("{}":{{{}}},)", key, Join(entries, ","));
}

}  // namespace

SharedText StoreStatistics(const std::vector<ColumnStatistics>& columns) {
  if (columns.empty()) return {};
  Json rows = Json::array();
  for (const ColumnStatistics& each : columns) {
    rows.push_back(Json::array({each.column, each.type, each.nulls, each.min, each.max}));
  }
  return SharedText(DumpJson(rows));
}

std::vector<ColumnStatistics> StatisticsOf(const Segment& segment) try {
  std::vector<ColumnStatistics> columns;
  if (segment.statistics.view().empty()) return columns;
  for (const Json& row : Json::parse(segment.statistics.view())) {
    columns.push_back({row.at(0), row.at(1), row.at(2), row.at(3), row.at(4)});
  }
  return columns;
} catch (const Json::exception&) {
  return {};
}

// By hand, since a JSON library would round a decimal's digits.
std::string StatsString(const Segment& segment, const Schema& schema) {
  std::vector<std::string> mins;
  std::vector<std::string> maxes;
  std::vector<std::string> nulls;
  bool all_bounded = true;
  for (const ColumnStatistics& each : StatisticsOf(segment)) {
    const FieldSpec* field = schema.Find(each.column);
    if (field == nullptr || field->multi_value || ValueType(*field) != each.type) {
      all_bounded = false;
      continue;
    }
    const std::string key = DumpJson(each.column) + ":";
    if (each.nulls != ColumnStatistics::kUnknown) nulls.push_back(key + std::to_string(each.nulls));
    if (each.min.empty()) {
      all_bounded &= each.nulls == segment.rows || field->type == DataType::kBytes;
      continue;
    }
    mins.push_back(key + each.min);
    maxes.push_back(key + each.max);
  }
  const std::string bounds = all_bounded ? Member("minValues", mins) + Member("maxValues", maxes) : "";
  // Never tight, or an engine could answer MIN or MAX with a bound that was cut short or whose row is hidden.
  return fmt::format(R"({{"numRecords":{},{}{}"tightBounds":false}})", segment.rows, bounds,
                     Member("nullCount", nulls));
}

}  // namespace tamp::delta
