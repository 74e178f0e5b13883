#include "controller/cron_runs.h"

#include "common/base/log.h"
#include "common/catalog/layout.h"

namespace tamp::controller {
namespace {

constexpr Metric kFirings{"tamp_cron_firings_total", "Times that a table's schedule ran its generator."};
constexpr Metric kSkipped{"tamp_cron_skipped_total", "Times that a schedule was too late to fire."};

}  // namespace

CronRuns::CronRuns(Term& term, Tables& tables, Scheduler& scheduler, std::map<std::string, ScheduleMark> marks)
    : term_(term), tables_(tables), scheduler_(scheduler), marks_(std::move(marks)) {}

std::vector<CronRuns::Job> CronRuns::Jobs() {
  Sync();
  std::vector<Job> jobs;
  jobs.reserve(jobs_.size());
  for (const auto& [name, job] : jobs_) jobs.push_back(job);
  return jobs;
}

const CronRuns::Job* CronRuns::Find(const std::string& table_root, const std::string& task_type) const {
  const auto found = jobs_.find(layout::ScheduleName(table_root, task_type));
  return found == jobs_.end() ? nullptr : &found->second;
}

std::optional<Instant> CronRuns::NextRun(const TableState& table, const std::string& task_type,
                                         const Settings& settings) const {
  const Job* job = settings.cron_enabled ? Find(table.root, task_type) : nullptr;
  const std::optional<Instant> own = job == nullptr ? std::nullopt : job->next;
  const auto mark = marks_.find(layout::kPeriodicSchedule);
  if (mark == marks_.end() || !table.config().tasks.contains(task_type)) return own;
  return std::min<Instant>(own.value_or(Instant::max()), mark->second.through + settings.task_frequency);
}

void CronRuns::Sync() {
  std::map<std::string, Job> jobs;
  for (const TableState* table : tables_.Named()) {
    for (const std::string& type : scheduler_.TypesOf(*table)) {
      const std::string expression = Lookup(table->config().tasks.at(type), kScheduleKey).value_or("");
      if (expression.empty()) continue;
      const std::string name = layout::ScheduleName(table->root, type);
      Job& known = jobs_[name];
      jobs[name] = known.expression == expression ? std::move(known) : NewJob(*table, type, expression);
    }
  }
  jobs_ = std::move(jobs);
  std::vector<std::string> ended;
  for (const auto& [name, mark] : marks_) {
    if (name != layout::kPeriodicSchedule && !jobs_.contains(name)) ended.push_back(name);
  }
  for (const std::string& name : ended) Unmark(name);
}

CronRuns::Job CronRuns::NewJob(const TableState& table, const std::string& task_type, const std::string& expression) {
  Job job{table.name(), table.root, task_type, expression};
  const Result<CronSchedule> schedule = CronSchedule::Parse(expression);
  LogIfFailed(schedule.status().In(fmt::format("{} on {} is not scheduled", task_type, table.name())));
  if (!schedule.ok()) return job;
  job.schedule = *schedule;
  job.next = schedule->NextAfter(ServedThrough(layout::ScheduleName(table.root, task_type), expression));
  return job;
}

void CronRuns::Tick(const Settings& settings) {
  Sync();
  for (auto& [name, job] : jobs_) Fire(name, job, settings);
  RunAtInterval(settings.task_frequency);
}

void CronRuns::Fire(const std::string& name, Job& job, const Settings& settings) {
  const Instant now = term_.Now();
  if (!job.schedule || !job.next || *job.next > now) return;
  std::optional<Instant> due = job.next;
  if (settings.skip_late_firings && now - *due > settings.max_firing_delay) {
    LogWarning(About{job.table}, "{} on {} skips its firing of {}, which is late", job.task_type, job.table,
               FormatIso(*due));
    term_.metrics.Count(kSkipped, {{"table", job.table}, {"task_type", job.task_type}});
    due = job.schedule->NextAfter(now - settings.max_firing_delay);
  }
  job.next = job.schedule->NextAfter(now);
  term_.journal.Together([&] {
    if (settings.cron_enabled && due && *due <= now) {
      job.previous = due;
      ++firings_;
      term_.metrics.Count(kFirings, {{"table", job.table}, {"task_type", job.task_type}});
      scheduler_.Schedule(
          {.tables = {tables_.FindByRoot(job.table_root)}, .task_type = job.task_type, .triggered_by = kCronTrigger});
    }
    // Last: if the plan is too large for one transaction and only a part lands, the next leader plans the rest.
    MarkNow(name, job.expression);
  });
}

void CronRuns::RunAtInterval(Millis interval) {
  if (interval <= Millis(0)) return Unmark(layout::kPeriodicSchedule);
  if (term_.Now() - ServedThrough(layout::kPeriodicSchedule, "") < interval) return;
  term_.journal.Together([&] {
    scheduler_.Schedule({.tables = tables_.Named(), .triggered_by = kCronTrigger});
    MarkNow(layout::kPeriodicSchedule, "");
  });
}

Instant CronRuns::ServedThrough(const std::string& name, const std::string& expression) {
  if (const auto mark = marks_.find(name); mark == marks_.end() || mark->second.expression != expression) {
    MarkNow(name, expression);
  }
  return marks_.at(name).through;
}

void CronRuns::MarkNow(const std::string& name, const std::string& expression) {
  const auto [mark, is_new] = marks_.insert_or_assign(name, ScheduleMark{expression, term_.Now()});
  const std::string node = layout::Child(layout::kSchedules, name);
  term_.journal.Submit({is_new ? Op::Create(node, Encode(mark->second)) : Op::Set(node, Encode(mark->second))});
}

void CronRuns::Unmark(const std::string& name) {
  if (marks_.erase(name) > 0) term_.journal.Submit({Op::Delete(layout::Child(layout::kSchedules, name))});
}

}  // namespace tamp::controller
