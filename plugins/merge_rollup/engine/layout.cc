#include "plugins/merge_rollup/engine/layout.h"

#include <algorithm>
#include <numeric>

namespace tamp::merge_rollup {
namespace {

int ColumnOf(const Schema& schema, const FieldSpec* field) {
  TAMP_CHECK(field != nullptr);
  return static_cast<int>(field - schema.fields.data());
}

void AddMetrics(const Schema& schema, const MergeSettings& settings, bool keep_times, Layout& layout) {
  for (const FieldSpec& field : schema.fields) {
    if (field.kind != FieldKind::kMetric) continue;
    Metric metric{.column = ColumnOf(schema, &field)};
    if (const auto chosen = settings.aggregations.find(field.name); chosen != settings.aggregations.end()) {
      metric.aggregation = chosen->second;
    }
    if (keep_times &&
        (metric.aggregation == Aggregation::kFirstWithTime || metric.aggregation == Aggregation::kLastWithTime)) {
      metric.time_column = layout.stored_columns++;
      layout.hidden_columns.push_back(HiddenTimeColumn(field.name));
    }
    layout.metrics.push_back(metric);
  }
}

void AddOrder(const TableDefinition& table, Layout& layout) {
  const Schema& schema = table.schema;
  const auto add = [&layout](std::optional<int> column) {
    if (column && std::ranges::count(layout.order, *column) == 0) layout.order.push_back(*column);
  };
  add(layout.bucket_column);
  add(layout.partition_column);
  for (const std::string& name : table.config.sorted_columns) add(ColumnOf(schema, schema.Find(name)));
  if (layout.type == MergeType::kConcat) return;

  std::vector<int> columns(schema.fields.size());
  std::iota(columns.begin(), columns.end(), 0);
  const auto is_metric = [&schema](int column) { return schema.fields[column].kind == FieldKind::kMetric; };
  std::ranges::sort(columns, {}, [&](int column) { return std::pair(is_metric(column), schema.fields[column].name); });
  for (const int column : columns) {
    if (layout.type == MergeType::kDedup || !is_metric(column)) add(column);
  }
}

}  // namespace

std::string HiddenTimeColumn(const std::string& metric) { return std::string(kHiddenColumnPrefix) + "time_" + metric; }

Layout PlanLayout(const TableDefinition& table, const MergeSettings& settings, bool inputs_keep_times) {
  Layout layout{.type = settings.type,
                .stored_columns = static_cast<int>(table.schema.fields.size()),
                .keeps_input_order = settings.type == MergeType::kConcat && table.config.sorted_columns.empty()};
  // Without rounding, rows combine only if their times are equal, so no time is lost.
  AddMetrics(table.schema, settings, settings.round_to || inputs_keep_times, layout);
  int next_column = layout.stored_columns;
  if (table.time_field() != nullptr) {
    layout.time_column = ColumnOf(table.schema, table.time_field());
    layout.bucket_column = next_column++;
  }
  if (!table.config.partition_columns.empty()) layout.partition_column = next_column;
  AddOrder(table, layout);
  return layout;
}

}  // namespace tamp::merge_rollup
