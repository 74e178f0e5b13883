#pragma once

#include <string>
#include <vector>

#include "common/model/table_state.h"

// The part of `Apply` that keeps a table's key counts and its rows' standing.
namespace tamp {

// Whether the rows that the table holds, in any set, keep their keys' meaning under `next`.
Status CheckKeysKept(const TableState& state, const TableDefinition& next);

// Whether a commit's signals agree with what it does to the rows of `set`. Its removed segments are in that set.
Status CheckKeyChanges(const TableState& state, const SetView& set, const Commit& commit);

// These two come before the state takes the commit's segments, definition or version.
void ApplyKeyChanges(const TableState& state, const SegmentMap& segments, KeyState& keys, const Commit& commit);
void RedefineKeys(TableState& state, const Commit& commit);

// The signals of a commit that removes these current segments with all their rows.
KeyChanges SignalsOfRemoval(const TableState& state, const std::vector<std::string>& segments);
// The same for the rows that a rewrite leaves out of its output.
KeyChanges SignalsOfPurge(const TableState& state, const Commit& commit);

// What a subtask that reads only these segments needs of the keys.
KeyState KeysWithin(const KeyState& keys, const std::vector<Segment>& segments);

}  // namespace tamp
