#pragma once

#include <string>

#include "common/model/segment.h"

// What a load of removed segments' rows needs besides `WorkOrder::undeletes`. Its proposal has at most one segment for
// each removed one, with the same times.
namespace tamp {

// In the order's configs: the positions of the winning deletes in that segment's file, as RowIds writes them.
inline std::string DeletesKey(const Segment& removed) { return "undelete.deletes." + removed.file; }

// In the proposal's result: why that segment was left out.
inline std::string DamageKey(const Segment& removed) { return "undelete.damaged." + removed.file; }

// In the subtask's configs: who asked for it.
inline constexpr const char* kUndeleteCallerKey = "undelete.caller";

}  // namespace tamp
