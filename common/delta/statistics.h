#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/model/schema.h"
#include "common/model/segment.h"

namespace tamp::delta {

// What is known of one single-value column of a file. No value lies outside the bounds, though none need equal them.
struct ColumnStatistics {
  static constexpr int64_t kUnknown = -1;

  std::string column;
  std::string type;   // Its ValueType when the file was written.
  int64_t nulls = 0;  // Or kUnknown.
  std::string min;    // These two are JSON values as a Delta log writes them, or both empty.
  std::string max;

  bool operator==(const ColumnStatistics&) const = default;
};

// For `Segment::statistics`. What cannot be read back counts as not known.
SharedText StoreStatistics(const std::vector<ColumnStatistics>& columns);
std::vector<ColumnStatistics> StatisticsOf(const Segment& segment);

// What `add.stats` holds. It leaves out the columns that `schema` lacks, or has with another type.
// It bounds all the columns or none: deltalake's pyarrow engine takes one missing bound to mean that no row matches.
std::string StatsString(const Segment& segment, const Schema& schema);

}  // namespace tamp::delta
