#pragma once

#include <functional>
#include <string>

#include "common/columnar/input_file.h"
#include "common/plugin/executor.h"

namespace tamp::file_ingest {

using RowSink = std::function<Status(const BatchPtr& batch, const RowPlaces& places)>;

// Passes conformed rows to the sink, and notes its warnings and results in the proposal. The rows that it leaves out
// it counts there as read and as dropped. It may be called again, with an empty proposal, to start afresh.
using RowSource = std::function<Status(const RowSink& sink, Proposal& proposal)>;

// Writes the rows as a segment for each partition, through the key index if the table has one.
// `name` says in messages where they come from.
Result<Proposal> LoadRows(const WorkOrder& order, const ExecutionContext& context, const std::string& name,
                          const RowSource& source);

}  // namespace tamp::file_ingest
