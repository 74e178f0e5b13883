#pragma once

#include <string>
#include <string_view>

#include "common/catalog/records.h"
#include "common/deepstore/deep_store.h"

// A table's state at one version, in the deep store. It is written and read a segment at a time. Calls block.
namespace tamp {

Result<CheckpointRecord> WriteCheckpointFile(DeepStore& store, Publication publication, std::string_view unique_id);

struct CheckpointContents {
  Publication publication;
  bool has_delta_log = false;  // False before format 3. `publication.delta` is then empty.
  uint64_t checksum = 0;
};
// An error names the file.
Result<CheckpointContents> ReadCheckpointFile(DeepStore& store, const std::string& file);

}  // namespace tamp
