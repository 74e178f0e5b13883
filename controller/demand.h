#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "common/base/time.h"

namespace tamp::controller {

class Leader;

// Stands for the empty tag, of subtasks that any minion may run.
inline constexpr const char* kAnyMinion = "minion_any";

struct TagDemand {
  int64_t dispatchable = 0;  // They lack only a free slot.
  int64_t running = 0;
  int64_t minions = 0;            // Those that take such work now.
  std::optional<Instant> oldest;  // When the first of the dispatchable was planned, or last held.
  std::set<std::string> tables;   // Those of the dispatchable.
};

// Unfinished work, split into what more minions would speed up and what they would not.
struct Demand {
  std::map<std::string, TagDemand> by_tag;
  std::map<std::tuple<std::string, std::string, std::string>, int64_t> held;  // By reason, table and task type.
};

// Its cost does not grow with a backlog of rewrites.
Demand SurveyDemand(const Leader& leader);

}  // namespace tamp::controller
