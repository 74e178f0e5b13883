#include "plugins/merge_rollup/engine/prepare.h"

#include <arrow/array/array_primitive.h>
#include <arrow/compute/exec.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <limits>
#include <map>

#include "common/columnar/arrays.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/conform.h"
#include "common/columnar/integer_bounds.h"
#include "common/columnar/partitioner.h"
#include "common/columnar/raw_vector.h"
#include "common/columnar/time_column.h"
#include "common/columnar/vectorized.h"

namespace tamp::merge_rollup {
namespace {

using Times = std::shared_ptr<arrow::Int64Array>;

// These values, null where `like` is.
Times WithNullsOf(const ArrayPtr& like, const RawVector<int64_t>& values) {
  return std::make_shared<arrow::Int64Array>(like->length(), values.buffer(), JoinValidity({&like, 1}),
                                             like->null_count());
}

// For times that lie less than 2^31 after `first`, which starts a period. Doubles divide those exactly, and many at
// once.
void FloorNearTimes(const int64_t* in, int64_t first, int64_t step, std::span<int64_t> floors) {
  Vectorized([=, per_step = 1 / static_cast<double>(step)] {
    for (size_t row = 0; row < floors.size(); ++row) {
      // The mask is for whatever lies under a null.
      const auto offset = static_cast<int32_t>((static_cast<uint64_t>(in[row]) - first) & INT32_MAX);
      const auto periods = static_cast<int32_t>((offset + 0.5) * per_step);  // NOLINT(bugprone-incorrect-roundings)
      floors[row] = static_cast<int64_t>(static_cast<uint64_t>(first) + static_cast<uint32_t>(periods * step));
    }
  });
}

Times FloorTimes(const Times& times, Millis period) {
  const int64_t step = period.count();
  const int64_t earliest = std::numeric_limits<int64_t>::min() / step * step;
  const int64_t* in = times->raw_values();
  const RawVector<int64_t> floors(times->length());
  const auto bounds = BoundsOf<int64_t>(*times).value_or(IntegerBounds<int64_t>{0, 0});
  const int64_t first = FloorTo(std::max(bounds.min, earliest), step);
  if (first == FloorTo(std::max(bounds.max, earliest), step)) {
    std::ranges::fill(floors, first);
  } else if (bounds.min >= first && static_cast<uint64_t>(bounds.max) - first <= INT32_MAX) {
    FloorNearTimes(in, first, step, floors);
  } else {
    for (size_t row = 0; row < floors.size(); ++row) floors[row] = FloorTo(std::max(in[row], earliest), step);
  }
  return WithNullsOf(times, floors);
}

// A format may be too coarse for the start of a period: a local date cannot hold midnight UTC. Cutting it back would
// land in the period before, and every later merge would move it one more. So such a start moves forward instead, to
// the first time that the format can hold. Null if no row needs that.
Times WritableFloors(const Times& exact, const arrow::Int64Array& floors, const arrow::Int64Array& stored,
                     const TimeFormat& format) {
  if (&stored == &floors || stored.Equals(floors)) return nullptr;
  const arrow::Int64Array& times = *exact;
  std::map<int64_t, int64_t> moved;
  const RawVector<int64_t> writable(times.length(), 0);
  for (int64_t row = 0; row < times.length(); ++row) {
    if (times.IsNull(row)) continue;
    writable[row] = floors.Value(row);
    if (stored.Value(row) >= floors.Value(row)) continue;
    const auto [entry, is_new] = moved.try_emplace(floors.Value(row));
    if (is_new) entry->second = EpochMs(format.FirstWritable(FromEpochMs(entry->first), FromEpochMs(times.Value(row))));
    writable[row] = entry->second;
  }
  return WithNullsOf(exact, writable);
}

// Rounds `times` down, and gives them as a column of the field.
Result<ArrayPtr> Round(Times& times, Millis period, const FieldSpec& field) {
  const Times floors = FloorTimes(times, period);
  TAMP_ASSIGN(ArrayPtr rounded, FromEpochMs(floors, field));
  TAMP_ASSIGN(Times stored, ToEpochMs(rounded, field));
  if (const Times writable = WritableFloors(times, *floors, *stored, *field.time_format)) {
    TAMP_ASSIGN(rounded, FromEpochMs(writable, field));
    TAMP_ASSIGN(stored, ToEpochMs(rounded, field));
  }
  times = std::move(stored);
  return rounded;
}

Result<ArrayPtr> Coalesce(const ArrayPtr& preferred, const ArrayPtr& fallback) {
  TAMP_ASSIGN(const arrow::Datum result, FromArrow(arrow::compute::CallFunction("coalesce", {preferred, fallback})));
  return result.make_array();
}

}  // namespace

Result<BatchPtr> RowPreparer::Prepare(const arrow::RecordBatch& batch) {
  TAMP_CHECK(batch.num_columns() == layout_.stored_columns);
  std::vector<ArrayPtr> columns = batch.columns();
  for (size_t column = 0; column < table_.schema.fields.size(); ++column) {
    const FieldSpec& field = table_.schema.fields[column];
    if (std::ranges::count(settings_.erased_columns, field.name) == 0) continue;
    TAMP_ASSIGN(ArrayPtr missing, MissingColumn(table_, field, batch.num_rows()));
    TAMP_TRY(Replace(columns[column], std::move(missing)));
  }
  std::vector<ArrayPtr> division;
  if (layout_.time_column) {
    TAMP_ASSIGN(division.emplace_back(), PrepareTime(*layout_.time_column, columns));
  }
  if (layout_.partition_column) {
    TAMP_ASSIGN(division.emplace_back(), Partitions(*batch.schema(), columns));
  }
  columns.insert(columns.end(), division.begin(), division.end());
  return MakeBatch(std::move(columns));
}

Status RowPreparer::Replace(ArrayPtr& column, ArrayPtr replacement) {
  if (!changed_values_) {
    TAMP_ASSIGN(const bool same, SameValues(column, replacement));
    if (!same) changed_values_ = true;
  }
  column = std::move(replacement);
  return {};
}

// Returns the start of each row's bucket.
Result<ArrayPtr> RowPreparer::PrepareTime(int time_column, std::vector<ArrayPtr>& columns) {
  const FieldSpec& field = table_.schema.fields[time_column];
  TAMP_ASSIGN(Times times, ToEpochMs(columns[time_column], field));
  if (!layout_.hidden_columns.empty()) {
    TAMP_ASSIGN(const Times exact, ToEpochNanos(columns[time_column], field));
    for (const Metric& metric : layout_.metrics) {
      if (!metric.time_column) continue;
      TAMP_ASSIGN(columns[*metric.time_column], Coalesce(columns[*metric.time_column], exact));
    }
  }
  if (settings_.round_to) {
    TAMP_ASSIGN(ArrayPtr rounded, Round(times, *settings_.round_to, field));
    TAMP_TRY(Replace(columns[time_column], std::move(rounded)));
  }
  return settings_.bucket ? FloorTimes(times, *settings_.bucket)
                          : WithNullsOf(times, RawVector<int64_t>(times->length(), 0));
}

Result<ArrayPtr> RowPreparer::Partitions(const arrow::Schema& names, const std::vector<ArrayPtr>& columns) const {
  arrow::FieldVector fields;
  for (int column = 0; column < names.num_fields(); ++column) {
    fields.push_back(names.field(column)->WithType(columns[column]->type()));
  }
  const int64_t rows = columns.front()->length();
  TAMP_ASSIGN(std::vector<int32_t> partitions,
              PartitionRows(*arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, columns), table_));
  return std::make_shared<arrow::Int32Array>(rows, arrow::Buffer::FromVector(std::move(partitions)));
}

}  // namespace tamp::merge_rollup
