#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "controller/queue_index.h"

namespace tamp::controller {

// A minion that takes work.
struct Worker {
  std::string session;
  std::string_view name;
  std::span<const std::string> tags;
  int slots = 0;
  int64_t last_turn = 0;
  std::vector<const Subtask*> running;
  const Subtask* kept_for = nullptr;  // A suspect that waits for it to empty.

  // Beyond its slots a minion has a spare one, so that rewrites never shut ingestion out.
  bool HasSlot(bool to_ingest) const;
};

// What placing a subtask has to know of its table.
struct Surroundings {
  const TableState* table = nullptr;  // Null once deleted.
  const SubtasksById& loads;
  Instant now;
};

// Whether it is a load that has to wait for other loads of its table, however many minions are free.
bool WaitsItsTurn(const Subtask& subtask, const Surroundings& around);

// The minion that is to run the subtask now, or null if it has to wait.
Worker* Place(const Subtask& subtask, const Surroundings& around, std::span<Worker> workers);

// For a suspect that found no place: the minion that is nearest to having one, if a place is all that it lacks.
Worker* ChooseToEmpty(const Subtask& suspect, const Surroundings& around, std::span<Worker> workers);

}  // namespace tamp::controller
