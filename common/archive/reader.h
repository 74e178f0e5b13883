#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/catalog/records.h"
#include "common/deepstore/deep_store.h"

// Reads what has been published of a table, from the deep store alone. Calls block.
namespace tamp::archive {

// The folders that may be tables' roots.
Result<std::vector<std::string>> ListRoots(DeepStore& store);

// The table at a published version. NotFound if the log no longer goes back that far.
Result<TableState> ReadVersion(DeepStore& store, const std::string& root, int64_t version);

struct Head {
  Publication publication;
  Instant time;  // Of its last commit.
  bool has_delta_log = true;
};
// The table at the last version of its Delta log, or if that is gone, of its own records. NotFound if there is none.
Result<Head> ReadHead(DeepStore& store, const std::string& root);

struct HistoryRange {
  int64_t newest = 0;  // A published version.
  size_t limit = 0;
  bool definitions_only = false;  // These are kept for the table's whole life.
};
// Newest first, for as far back as they are kept.
Result<std::vector<ArchivedCommit>> ReadHistory(DeepStore& store, const std::string& root, const HistoryRange& range);

// Removes the records of config changes after this version, which a lost cluster began to publish.
Status ForgetDefinitionsAfter(DeepStore& store, const std::string& root, int64_t version);

}  // namespace tamp::archive
