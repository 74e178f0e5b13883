#pragma once

#include <string>

#include "common/model/table_state.h"

// Rows that move from a REALTIME table to its OFFLINE twin. The twin records their ids in the commit that adds them, so
// none moves twice, however the source's segments are compacted meanwhile.
namespace tamp {

// Names the sequence that the segment's row ids come from. No other table, partition or index has the same one.
std::string IdSpaceName(const TableState& source, const Segment& segment);

// The ids of the segment's rows that `target` has.
RowIds MovedRowsOf(const TableState& source, const Segment& segment, const TableState& target);

Status CheckMovedOnce(const TableState& target, const Commit& commit);

// Whether segments that are removed this way have to keep their ids, for the case that they are undeleted.
bool NeedsFormerIds(const TableState& state, Operation removed_by);

}  // namespace tamp
