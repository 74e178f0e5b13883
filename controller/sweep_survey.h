#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/deepstore/deep_store.h"

namespace tamp::controller {

// What the deep store said of one table, just before a sweep was planned.
struct Survey {
  int64_t published = -1;  // As known before the store was asked.
  // The files in each of Tamp's folders, by its path under the root, where the root itself is "". Empty unless listed.
  std::map<std::string, std::vector<StoredFile>, std::less<>> folders;
  // When each entry of the Delta log was written. With `all_dated`, an entry that is not here does not exist.
  std::map<int64_t, Instant> entry_times;
  bool all_dated = false;
  std::optional<int64_t> last_checkpoint;  // The version that `_last_checkpoint` names.

  bool listed() const { return !folders.empty(); }
  const std::vector<StoredFile>& FilesIn(std::string_view folder) const;
};

// These block. The first lists the table's folders, and the second only finds out when these versions were published.
Result<Survey> ListTable(DeepStore& store, const std::string& root, int64_t published);
Result<Survey> DateVersions(DeepStore& store, const std::string& root, int64_t published,
                            const std::set<int64_t>& versions);

}  // namespace tamp::controller
