#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/model/table_state.h"

// The part of `Apply` that brings removed segments back.
//
// Each comes back at most once: as it was, which takes it out of `retired`, or through a load of its rows, which makes
// it a replaced one. Once its rows no longer fit the table, its `removed_by` says why: kDefine, kSwitch or kRevert.
namespace tamp {

// Why a removed segment cannot come back.
enum class Obstacle : uint8_t {
  kReplaced,      // Other segments took over its rows, or a replacement has done away with them.
  kTableChanged,  // The time column, the keys or their partitions have changed since.
  kNotRecorded,   // An earlier release removed it, and did not record which of its rows readers saw.
  kNameInUse,
};

// Whether other segments took over its rows, so that the table has lost none.
bool RowsWereKept(const RetiredSegment& retired);

// For each of these keys of `retired`. Of two that need one name, the first gets it.
std::vector<std::optional<Obstacle>> ObstaclesTo(const TableState& state, const std::vector<std::string>& keys);

// Whether only a load can bring its rows back, since they have to be weighed or filtered.
bool NeedsLoad(const TableState& state, const RetiredSegment& retired);
// The positions of the rows that such a load does not read.
RowIds RowsLeftBehind(const TableState& state, const RetiredSegment& retired);

// Whether a load, or else a kUndelete, can bring these back now.
Status CheckUndeletion(const TableState& state, const std::vector<std::string>& keys, Operation by);
void ApplyUndeletion(TableState& state, const Commit& commit);

// Whether the rows that were removed under one definition do not fit the next.
bool OutdatesRemoved(const TableDefinition& table, const TableDefinition& next);
// Rules out the removed segments that the commit outdates. It comes before the commit changes anything else.
void OutdateRemoved(TableState& state, const Commit& commit);

}  // namespace tamp
