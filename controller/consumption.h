#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "controller/stream_plan.h"
#include "controller/streams.h"

namespace tamp::controller {

// What operators ask of a table's streams, and what they are told of its records.
class Consumption {
 public:
  // A forced commit. It lives in this leader's memory alone.
  struct Job {
    std::string id;
    std::string table_root;
    Instant time;
    std::map<std::pair<std::string, int32_t>, int64_t> ends;  // By topic and partition.
  };

  Consumption(Term& term, Tables& tables, TaskQueue& queue, Streams& streams);

  // Invalid for a table that reads no stream.
  Status CheckReadsStreams(const TableState& table) const;

  Status Pause(const TableState& table, const std::string& comment);
  Status Resume(const TableState& table, const ResumeRequest& request, const std::string& comment);

  // Of all that the leader has seen so far in these partitions; none means all. Gives the job's id.
  Result<std::string> ForceCommit(const TableState& table, const std::set<int32_t>& partitions);
  Result<const Job*> FindJob(std::string_view id) const;
  // The partitions, as topic-partition, that have yet to commit.
  std::vector<std::string> Outstanding(const Job& job) const;

 private:
  void OnFinish(const Subtask& subtask, const Outcome& outcome);
  void Account(const std::string& table, const StreamProgress& progress);

  Term& term_;
  Tables& tables_;
  TaskQueue& queue_;
  Streams& streams_;
  std::deque<Job> jobs_;                                         // The latest few.
  std::map<std::string, std::set<std::string>> unknown_fields_;  // Those that have been logged, by table.
};

}  // namespace tamp::controller
