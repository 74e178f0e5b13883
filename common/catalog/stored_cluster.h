#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/catalog/commit_log.h"
#include "common/catalog/record_store.h"

namespace tamp {

// All that a new leader takes over.
struct StoredCluster {
  std::string id;
  ClusterConfig config;
  std::map<std::string, Schema, std::less<>> schemas;
  std::vector<CommitLog> tables;
  std::vector<Subtask> subtasks;
  ControlsRecord controls;
  std::map<std::string, ScheduleMark> schedule_marks;
  std::vector<std::string> inboxes;  // The minion sessions that have one.
  StringMap large_records;           // Node to file, for each record kept by reference.
};

// Creates the cluster's first nodes if they are absent, and then does CheckDeepStore. Blocks.
Status JoinCluster(const Stores& stores, IdSource& ids);

// Whether the deep store is the one that the cluster was created with. Blocks.
Status CheckDeepStore(const Stores& stores);

// Whether some cluster's marker is there. A write would succeed in the empty folder that a lost mount leaves. Blocks.
Status CheckMounted(DeepStore& store);

// Blocks. Call it after fencing out earlier leaders, so that nothing changes meanwhile.
Result<StoredCluster> LoadCluster(const Stores& stores);

}  // namespace tamp
