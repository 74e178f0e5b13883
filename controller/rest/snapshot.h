#pragma once

#include "common/base/json_fwd.h"
#include "common/deepstore/deep_store.h"
#include "common/model/table_state.h"

namespace tamp::controller {

// What a reader needs of one version of a table.
Json SnapshotOf(const DeepStore& store, const TableState& table, bool with_hidden_rows);

}  // namespace tamp::controller
