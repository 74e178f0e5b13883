#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/stream/stream.h"
#include "controller/health_gate.h"
#include "controller/task_queue.h"

namespace tamp::controller {

// Watches the topics that tables read, keeps their positions in step with them, and pauses partitions during outages.
// All that it holds is found out again by a new leader.
class Streams final : private health::Listener {
 public:
  // A paused partition is first `resuming`, which lets a subtask try it. It leaves the set once that has committed, or
  // when there turns out to be nothing to read.
  struct Pause {
    std::string reason;
    Instant since;
    bool resuming = false;
  };
  struct Partition {
    std::optional<OffsetRange> offsets;  // From the latest look that reached it.
    std::optional<Pause> pause;
    int64_t wanted_until = 0;  // Offsets below it are not to wait for the commit interval.
    int fruitless_reads = 0;   // In a row, while the leader saw nothing wrong.
  };
  struct Topic {
    StreamSource source;
    std::map<int32_t, Partition> partitions;
    std::optional<Instant> looked_at;  // When the latest look that has ended began.
    Status problem;                    // What that look met.

    int64_t look = 0;  // Tells the current look, or the timer for the next, from those that have been given up.
    bool looking = false;
    bool look_again = false;
  };
  using Topics = std::map<std::string, Topic, std::less<>>;  // By name.

  Streams(Term& term, Tables& tables, TaskQueue& queue, HealthGate& gate);
  ~Streams() override;

  // After a look at one of the table's topics.
  std::function<void(const TableState&)> on_look = [](const TableState&) {};

  // Call it after HealthGate::Sync.
  void Sync();
  void LookNow(const std::string& table_root);

  const Topics& TopicsOf(std::string_view table_root) const;
  StreamViews ViewsOf(const TableState& table) const;
  // The pause that keeps the subtask from being dispatched, if there is one.
  const Pause* HoldOn(const Subtask& subtask) const;
  int64_t PausedPartitions(const health::Target& target) const;

  // Has all that the leader has seen of the partition read without waiting.
  void Hurry(const std::string& table_root, const std::string& topic, int32_t partition);

  // False if the outage is an ordinary failure: by the cluster's settings, or because only minions keep meeting it.
  bool Excuses(const Subtask& subtask, const Outage& outage, bool made_progress);
  void OnCommitted(const Subtask& subtask, const Proposal& proposal);

 private:
  void OnTransition(const health::Target& target, const health::TargetStatus& status) override;
  Topic* Find(std::string_view table_root, std::string_view topic);
  void Look(const std::string& root, Topic& topic);
  void OnLook(const TableState& table, Topic& topic, const Result<stream::TopicInfo>& info, Instant began);
  bool TakeOffsets(const TableState& table, Topic& topic, const stream::TopicInfo& info, Instant began);
  void MovePositions(const TableState& table, const Topic& topic, const Result<stream::TopicInfo>& info, Instant began);
  void PausePartition(const std::string& root, Topic& topic, int32_t partition, const std::string& reason);
  void Unpause(const TableState& table, Topic& topic, int32_t partition);
  bool WaitsForBroker(const std::string& root, const Topic& topic) const;
  void DropReaders(const std::string& root, const std::string& topic);

  Term& term_;
  Tables& tables_;
  TaskQueue& queue_;
  HealthGate& gate_;
  Scope scope_;
  int64_t looks_ = 0;
  std::map<std::string, Topics, std::less<>> topics_;  // By table root.
  std::map<SubtaskId, int> fruitless_writes_;  // Outages that a subtask with no reads has met, and the leader has not.
};

}  // namespace tamp::controller
