#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/catalog/records.h"
#include "common/stream/stream.h"

// The leader's decisions on stream positions, apart from its calls and writes.
namespace tamp::controller {

using PartitionPositions = std::map<int32_t, StreamPosition>;

// The times whose offsets a look at the topic that begins now has to ask for.
std::vector<Instant> TimesWanted(const TableState& table, const StreamSource& source, Instant now);

// The positions that change, given a look at the topic that began at `began`: new partitions, seeks that can now be
// carried out, and partitions that have to halt.
PartitionPositions Reconcile(const TableState& table, const StreamSource& source, const stream::TopicInfo& info,
                             Instant began);

// The same, for a topic that has been found not to exist.
PartitionPositions Doubted(const TableState& table, const std::string& topic);

// Where a subtask's reads leave the table. Conflict if the positions have moved since it was planned.
Result<StreamPositions> PositionsAfter(const TableState& table, const Subtask& subtask, const Proposal& proposal,
                                       Instant now);
// Whether it got anywhere at all.
bool MadeProgress(const Subtask& subtask, const Proposal& proposal);

struct ResumeRequest {
  std::optional<StreamSeek> seek;  // With neither this nor `offset`, reading goes on where it stopped.
  std::optional<int64_t> offset;
  std::optional<std::string> topic;
  std::set<int32_t> partitions;  // None means all that are stopped: by the operator's pause, or by a halt.
};
Result<StreamPositions> PlanResume(const TableState& table, const std::vector<StreamSource>& sources,
                                   const ResumeRequest& request);

// A halt at a record that could not be taken is worth another try under a new config or schema.
StreamPositions ResumedByRedefinition(const TableState& table);

// Whether a file's rows would land in the partitions that the table's topic has their keys in.
Status CheckFileFitsStream(const TableState& table);

}  // namespace tamp::controller
