#pragma once

#include "common/model/expression.h"
#include "common/model/schema.h"
#include "common/model/segment.h"

namespace tamp::segment_edit {

// False only if the segment's statistics show that the condition is true of none of its rows.
bool MayMatch(const Expression& condition, const Segment& segment, const Schema& schema);

}  // namespace tamp::segment_edit
