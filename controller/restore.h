#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/archive/reader.h"

// Takes tables into a cluster from their folders in the deep store, after the metastore that knew them was lost.
namespace tamp::controller {

class Leader;

// A table's folder that the cluster does not know.
struct FoundTable {
  std::string root;
  Status problem;  // Why it is not restored. The rest is empty if the folder could not be read.
  archive::Head head;
  int64_t missing_files = 0;  // Of current segments.
  int64_t unnamed_files = 0;  // Segments that no version names, such as those of commits that were never published.
};

// These two block. `wanted` are names of tables or of their folders, and none means all. The table that was written
// last comes first, and so has the first claim to its name.
Result<std::vector<FoundTable>> FindTables(DeepStore& store, const std::set<std::string>& known_roots,
                                           const std::vector<std::string>& wanted);
Result<CheckpointRecord> PrepareRestore(DeepStore& store, const Publication& publication, std::string_view unique_id);

// These two are for the loop. A table with unnamed files is put on hold, as the sweeper would delete them.
Status CheckRestore(const Leader& leader, const TableState& table);
Status Restore(Leader& leader, const FoundTable& found, const CheckpointRecord& checkpoint);

}  // namespace tamp::controller
