#pragma once

#include <string>
#include <string_view>
#include <unordered_set>

#include "common/model/table_state.h"

// Tells Tamp's files in a table's folder from other people's, by name alone.
namespace tamp {

// As the local store names a file until it is whole: `.<id>.<the end of its name>.tmp`, or `.<id>.tmp`.
bool IsTemporaryName(std::string_view file);
// As an upload is named in its folder.
bool IsUploadName(std::string_view file);

// Finds the files directly under a table's root that look like its segments, but that its state does not name.
// It costs one pass over the table to make, and is valid until the table changes.
class StraySegments {
 public:
  explicit StraySegments(const TableState& table);

  // True if an attempt at this table could have chosen the name, and no current, staged, backup, retired or condemned
  // segment has it. The attempt may still be running.
  bool Includes(std::string_view file) const;

 private:
  std::string table_part_;
  std::unordered_set<std::string_view> named_;
};

}  // namespace tamp
