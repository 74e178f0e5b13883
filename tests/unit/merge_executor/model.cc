#include "tests/unit/merge_executor/model.h"

#include <algorithm>
#include <cmath>

namespace tamp::test {
namespace {

using merge_rollup::Aggregation;
using merge_rollup::MergeSettings;
using merge_rollup::MergeType;
using Group = std::vector<ModelRow>;

std::u16string ToUtf16(const std::string& text) {
  std::u16string units;
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<uint8_t>(text[at++]);
    const int more = lead < 0x80 ? 0 : lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
    char32_t point = more == 0 ? lead : lead & (0x3f >> more);
    for (int i = 0; i < more; ++i) point = point << 6 | (text[at++] & 0x3f);
    if (point >= 0x10000) units.push_back(static_cast<char16_t>(0xd800 + ((point - 0x10000) >> 10)));
    units.push_back(static_cast<char16_t>(point >= 0x10000 ? 0xdc00 + (point & 0x3ff) : point));
  }
  return units;
}

bool Less(const FieldSpec& field, const Value& a, const Value& b) {
  if (a == b || b.null()) return false;
  if (a.null()) return true;
  if (a.kind == Value::Kind::kInteger) return a.integer < b.integer;
  if (a.kind == Value::Kind::kText) {
    return field.type == DataType::kBytes ? a.text < b.text : ToUtf16(a.text) < ToUtf16(b.text);
  }
  if (a.kind == Value::Kind::kReal) {
    return std::isnan(b.real) || a.real < b.real || (a.real == b.real && std::signbit(a.real));
  }
  if (a.items.size() != b.items.size()) return a.items.size() < b.items.size();
  const auto [from_a, from_b] = std::ranges::mismatch(a.items, b.items);
  return Less(field, *from_a, *from_b);
}

size_t IndexOf(const TableDefinition& table, const std::string& column) {
  return table.schema.Find(column) - table.schema.fields.data();
}

std::optional<int64_t> TimeOf(const TableDefinition& table, const Row& row) {
  const FieldSpec* field = table.time_field();
  if (field == nullptr) return std::nullopt;
  const Value& value = row[IndexOf(table, field->name)];
  if (value.null()) return std::nullopt;
  if (field->type == DataType::kTimestamp) return FloorTo(static_cast<int64_t>(value.integer), 1000) / 1000;
  const bool is_text = value.kind == Value::Kind::kText;
  return EpochMs(Must(field->time_format->Read(is_text ? value.text : fmt::format("{}", value.integer))));
}

Aggregation AggregationOf(const MergeSettings& settings, const FieldSpec& field) {
  return settings.aggregations.contains(field.name) ? settings.aggregations.at(field.name) : Aggregation::kSum;
}

std::vector<size_t> OrderingColumns(const TableDefinition& table, MergeType type) {
  std::vector<std::string> keys;
  std::vector<std::string> metrics;
  for (const FieldSpec& field : table.schema.fields) {
    (field.kind == FieldKind::kMetric ? metrics : keys).push_back(field.name);
  }
  std::ranges::sort(keys);
  std::ranges::sort(metrics);
  std::vector<std::string> names = table.config.sorted_columns;
  if (type != MergeType::kConcat) names.insert(names.end(), keys.begin(), keys.end());
  if (type == MergeType::kDedup) names.insert(names.end(), metrics.begin(), metrics.end());
  std::vector<size_t> columns;
  columns.reserve(names.size());
  for (const std::string& name : names) columns.push_back(IndexOf(table, name));
  return columns;
}

// The terms that add up to the group's total: as few as the type allows.
std::vector<Value> SumOf(const FieldSpec& field, size_t column, const Group& group) {
  Value total;
  for (const ModelRow& row : group) {
    const Value& value = row.values[column];
    if (value.null()) continue;
    total = total.null()                       ? value
            : value.kind == Value::Kind::kReal ? Value(total.real + value.real)
                                               : Value(total.integer + value.integer);
  }
  std::vector<Value> terms;
  const auto [low, high] = LimitsOf(field);
  while (total.integer > high || total.integer < low) {
    terms.emplace_back(total.integer > high ? high : low);
    total.integer -= terms.back().integer;
  }
  terms.push_back(total);
  return terms;
}

const ModelRow& Winner(const FieldSpec& field, Aggregation aggregation, size_t column, const Group& group) {
  const ModelRow* best = &group.front();
  for (const ModelRow& row : group) {
    if (row.values[column].null()) continue;
    if (best->values[column].null() ||
        (aggregation == Aggregation::kMin && Less(field, row.values[column], best->values[column])) ||
        (aggregation == Aggregation::kMax && Less(field, best->values[column], row.values[column])) ||
        (aggregation == Aggregation::kFirstWithTime && row.times[column] < best->times[column]) ||
        (aggregation == Aggregation::kLastWithTime && row.times[column] >= best->times[column])) {
      best = &row;
    }
  }
  return *best;
}

Group Combine(const TableDefinition& table, const MergeSettings& settings, const Group& group) {
  if (settings.type == MergeType::kConcat) return group;
  ModelRow combined = group.front();
  std::map<size_t, std::vector<Value>> sums;
  size_t rows = 1;
  for (size_t column = 0; column < table.schema.fields.size(); ++column) {
    const FieldSpec& field = table.schema.fields[column];
    if (field.kind != FieldKind::kMetric) continue;
    const Aggregation aggregation = AggregationOf(settings, field);
    if (aggregation == Aggregation::kSum && settings.type == MergeType::kRollup) {
      sums[column] = SumOf(field, column, group);
      rows = std::max(rows, sums[column].size());
    } else {
      const ModelRow& winner = Winner(field, aggregation, column, group);
      combined.values[column] = winner.values[column];
      combined.times[column] = winner.times[column];
    }
  }
  Group result(rows, combined);
  for (const auto& [column, terms] : sums) {
    const Value zero = terms[0].null() ? Value() : terms[0].kind == Value::Kind::kReal ? Value(0.0) : Value(0);
    for (size_t row = 0; row < rows; ++row) result[row].values[column] = row < terms.size() ? terms[row] : zero;
  }
  return result;
}

Group SortAndCombine(const TableDefinition& table, const MergeSettings& settings, const Group& rows) {
  const std::vector<size_t> order = OrderingColumns(table, settings.type);
  const auto before = [&](const ModelRow& a, const ModelRow& b) {
    for (const size_t column : order) {
      if (a.values[column] == b.values[column]) continue;
      return Less(table.schema.fields[column], a.values[column], b.values[column]);
    }
    return false;
  };
  std::map<ModelRow, Group, decltype(before)> groups(before);
  for (const ModelRow& row : rows) groups[row].push_back(row);
  Group result;
  for (const auto& [key, group] : groups) {
    for (ModelRow& row : Combine(table, settings, group)) result.push_back(std::move(row));
  }
  return result;
}

}  // namespace

Value TimeValue(const FieldSpec& field, int64_t epoch_ms) {
  if (field.type == DataType::kTimestamp) return epoch_ms * 1000;
  const std::string text = field.time_format->Write(FromEpochMs(epoch_ms));
  return field.type == DataType::kString ? Value(text) : Value(ParseInteger(text).value());
}

ModelRow NewRow(const TableDefinition& table, Row values) {
  std::vector<std::optional<int64_t>> times(values.size(), TimeOf(table, values));
  return {std::move(values), std::move(times)};
}

std::pair<Int128, Int128> LimitsOf(const FieldSpec& field) {
  if (field.type == DataType::kInt) return {INT32_MIN, INT32_MAX};
  if (field.type != DataType::kBigDecimal) return {INT64_MIN, INT64_MAX};
  Int128 power = 1;
  for (int digit = 0; digit < field.precision; ++digit) power *= 10;
  return {1 - power, power - 1};
}

std::vector<ModelSegment> ModelMerge(const TableDefinition& table, const MergeSettings& settings,
                                     std::vector<ModelRow> rows) {
  std::map<std::pair<std::optional<int64_t>, std::optional<int32_t>>, Group> divisions;
  for (ModelRow& row : rows) {
    for (const std::string& column : settings.erased_columns) row.values[IndexOf(table, column)] = {};
    if (const std::optional<int64_t> time = TimeOf(table, row.values); time && settings.round_to) {
      // Every format here that is too coarse for a period's start has its next value on a whole hour.
      const int64_t floor = FloorTo(*time, settings.round_to->count());
      Value& value = row.values[IndexOf(table, table.time_field()->name)];
      value = TimeValue(*table.time_field(), floor);
      for (int64_t later = floor; TimeOf(table, row.values) < floor; later += 3'600'000)
        value = TimeValue(*table.time_field(), later);
    }
    std::optional<int64_t> bucket = TimeOf(table, row.values);
    if (bucket) bucket = FloorTo(*bucket, settings.bucket->count());
    std::optional<int32_t> partition;
    for (const PartitionColumn& by : table.config.partition_columns) {
      partition = Must(by.function.PartitionOf(fmt::format("{}", row.values[IndexOf(table, by.column)].integer)));
    }
    divisions[{bucket, partition}].push_back(std::move(row));
  }

  std::vector<ModelSegment> segments;
  for (const auto& [division, members] : divisions) {
    int64_t count = 0;
    for (ModelRow& row : SortAndCombine(table, settings, members)) {
      if (count++ % settings.max_rows_per_segment == 0) segments.push_back({.partition = division.second});
      ModelSegment& segment = segments.back();
      if (const std::optional<int64_t> ms = TimeOf(table, row.values)) {
        const TimeRange so_far = segment.time.value_or(TimeRange{Instant::max(), Instant::min()});
        segment.time = {std::min(so_far.start, FromEpochMs(*ms)), std::max(so_far.end, FromEpochMs(*ms))};
      }
      segment.rows.push_back(std::move(row));
    }
  }
  return segments;
}

}  // namespace tamp::test
