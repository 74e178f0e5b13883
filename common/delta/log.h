#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/model/publication.h"

// Turns commits into versions of a Delta log. Nothing here does I/O, and the bytes depend on the commits alone.
namespace tamp::delta {

struct Entry {
  int64_t version = 0;
  std::string actions;  // For EntryFile.
  std::string vectors;  // For VectorFile. Empty if the version writes none.

  int64_t segments_added = 0;
  int64_t segments_removed = 0;
  int64_t live_rows_gained = 0;
};

// Applies the commit, and gives its version. `publication` is untouched if the commit does not follow it.
Result<Entry> Advance(Publication& publication, const Commit& commit);

// For a table whose earlier commits are gone: gives its present version as one that states the whole table.
Entry Begin(Publication& publication);

// The id of the commit that an entry is for, if it gives one.
std::optional<std::string> CommitIdIn(std::string_view actions);
// Whether both are entries for one commit. Two releases may differ in the rest.
bool SameCommit(std::string_view actions, std::string_view other);

}  // namespace tamp::delta
