#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/controls.h"
#include "controller/task_queue.h"

namespace tamp::controller {

// A file that has been copied, as it came, under its table's root.
struct StagedUpload {
  std::string table_root;
  std::string file;  // Relative to that root.
  std::string name;  // What the sender called it.
  uint64_t checksum = 0;
  StringMap reader_options;
  std::string idempotency_key;
  std::optional<NamedUpload> named;
};

// Whether the table as it stands would take the upload, whatever the file holds. A repeat of a load always passes.
Status CheckUpload(const TableState& table, const StagedUpload& upload);

struct LoadResult {
  std::vector<std::string> segments;
  int64_t rows = 0;
  std::vector<std::string> warnings;
  int64_t rows_left_out = 0;
  StringMap left_unread;  // Of an undelete, whose `rows` are the live ones: what is wrong, by DamageKey.
};

// Has minions load uploaded files, and the rows of removed segments. Each load is a subtask, so it outlives a leader;
// it is forgotten as soon as it ends.
class Uploads {
 public:
  using Reply = std::function<void(const Result<LoadResult>&)>;

  Uploads(Term& term, Tables& tables, TaskQueue& queue, const Controls& controls);

  // Takes over the file. `reply` is called once the outcome is durable, and dropped if the lead is lost first.
  void Load(const StagedUpload& upload, Reply reply);
  // Takes keys in `retired`. A table's reloads run in order, and one that fails takes the later ones with it.
  void Reload(const TableState& table, std::vector<std::string> removed, Reply reply);
  // Gives up on uploads that have waited too long for any minion to exist.
  void Tick(bool any_minion);

 private:
  Subtask NewSubtask(const TableState& table) const;
  void Answer(Reply reply, const Result<LoadResult>& result);
  bool JoinEarlierLoad(const TableState& table, const StagedUpload& upload, Reply& reply);
  void OnFinish(const Subtask& subtask, const Outcome& outcome);
  Result<LoadResult> ResultOf(const Subtask& subtask, const Outcome& outcome) const;
  void CleanUp(const Subtask& subtask);
  void DropReloadsAfter(const Subtask& failed);

  Term& term_;
  Tables& tables_;
  TaskQueue& queue_;
  const Controls& controls_;
  Scope scope_;
  std::map<SubtaskId, std::vector<Reply>> pending_;
  Instant minion_last_seen_;
};

}  // namespace tamp::controller
