#pragma once

#include <cstdint>
#include <string>

#include "common/model/table_state.h"

// Over how many partitions a table's keys lie.
namespace tamp {

int64_t FilePartitions(const TableConfig& config);
int64_t CountPresent(const std::map<int32_t, StreamPosition>& positions);

// For the rows that the table has had so far, whether from this topic, another one or files.
int64_t KeySpread(const TableState& table, const std::string& topic);

}  // namespace tamp
