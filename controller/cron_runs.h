#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/cron.h"
#include "controller/scheduler.h"

namespace tamp::controller {

// Fires the tables' schedules, and the one that covers all tables at a fixed interval.
//
// Each schedule has a stored mark, which moves in the same transaction as the subtasks of its firing. So a new leader
// repeats no firing, and makes up for those that fell due while there was no leader, with one run.
class CronRuns {
 public:
  // One table's schedule for one task type.
  struct Job {
    std::string table;
    std::string table_root;
    std::string task_type;
    std::string expression;
    std::optional<CronSchedule> schedule;  // Absent if the expression was stored without being checked.
    std::optional<Instant> next;
    std::optional<Instant> previous;
  };

  CronRuns(Term& term, Tables& tables, Scheduler& scheduler, std::map<std::string, ScheduleMark> marks);

  std::vector<Job> Jobs();
  // Null if the table has no schedule for the type.
  const Job* Find(const std::string& table_root, const std::string& task_type) const;
  // By its own schedule or the one for all tables. Absent if neither will run the type.
  std::optional<Instant> NextRun(const TableState& table, const std::string& task_type, const Settings& settings) const;
  // These two go back to when this leader took over.
  Instant running_since() const { return running_since_; }
  int64_t firings() const { return firings_; }
  // Follows changes to the tables' configs.
  void Sync();
  void Tick(const Settings& settings);

 private:
  Job NewJob(const TableState& table, const std::string& task_type, const std::string& expression);
  void Fire(const std::string& name, Job& job, const Settings& settings);
  void RunAtInterval(Millis interval);
  // A schedule that is new, or has changed, starts now.
  Instant ServedThrough(const std::string& name, const std::string& expression);
  void MarkNow(const std::string& name, const std::string& expression);
  void Unmark(const std::string& name);

  Term& term_;
  Tables& tables_;
  Scheduler& scheduler_;
  std::map<std::string, ScheduleMark> marks_;
  std::map<std::string, Job> jobs_;  // By the names of their marks.
  Instant running_since_ = term_.Now();
  int64_t firings_ = 0;
};

}  // namespace tamp::controller
