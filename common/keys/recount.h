#pragma once

#include "common/plugin/executor.h"

namespace tamp::keys {

// For the minion, after any executor: if the proposal rewrites segments of a keyed table and keeps their keys, reads
// the keys back from the files, and sets its `output_keys` and `input_keys`. After an error its files are deleted.
Status RecountRewrite(const WorkOrder& order, const ExecutionContext& context, Proposal& proposal);

}  // namespace tamp::keys
