#pragma once

#include <map>
#include <string>

#include "controller/task_queue.h"

namespace tamp::controller {

// Each map is by session.
struct Fleet {
  const std::map<std::string, MinionRecord>& minions;
  const std::map<std::string, int>& running;
  const std::map<std::string, int64_t>& last_turn;
};

// The session of the minion that is to run the subtask now, or null if it has to wait. `table` is null once deleted.
const std::string* Place(const Subtask& subtask, const TableState* table, const TaskQueue& queue, const Fleet& fleet,
                         Instant now);

}  // namespace tamp::controller
