#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/model/table_state.h"

// The part of `Apply` that stages, switches and reverts sets of segments.
namespace tamp {

// Whether a name is fit to upload a segment under.
Status CheckUploadName(std::string_view name);

// The segments of `set` that an upload under this name replaces.
std::vector<std::string> SegmentsNamed(const SegmentMap& set, std::string_view name);

// The id of the staged replacement that awaits this upload, or that will replace this current segment. Else empty.
std::string ReplacementAwaiting(const TableState& state, std::string_view upload_name);
std::string ReplacementOf(const TableState& state, std::string_view segment);

// The names that it awaits or, once completed, those that were switched in.
std::vector<std::string> SegmentsTo(const Replacement& replacement);

// Whether a load into this set, under this name if it has one, may go ahead.
Status CheckLoadTarget(const TableState& state, const std::string& set, const std::string& upload_name);

// All that a commit has to do with replacements.
Status CheckReplacements(const TableState& state, const Commit& commit);
// Gives the segments that leave every set.
std::vector<Segment> ApplyReplacements(TableState& state, const Commit& commit);

}  // namespace tamp
