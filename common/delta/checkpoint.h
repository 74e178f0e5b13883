#pragma once

#include "common/deepstore/deep_store.h"
#include "common/model/publication.h"

namespace tamp::delta {

// Writes the Parquet checkpoint of this version, a row group at a time, and then points `_last_checkpoint` at it.
// It blocks, and is safe to repeat.
Status WriteCheckpoint(DeepStore& store, const Publication& publication);

}  // namespace tamp::delta
