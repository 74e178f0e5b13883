#include "controller/sweeper.h"

#include <algorithm>
#include <random>

#include "controller/settings.h"

namespace tamp::controller {
namespace {

constexpr const char* kSweepAuthor = "Sweeper";
constexpr size_t kFilesPerCommit = 1000;
constexpr size_t kFilesPerRound = 20 * kFilesPerCommit;
constexpr int kMaxStoreCalls = 4;
constexpr Millis kSweepRetryDelay = std::chrono::seconds(30);

constexpr Metric kSegmentFiles{"tamp_files_deleted_total", "Files of removed segments that were deleted."};
constexpr Metric kSweptFiles{"tamp_swept_files_total", "Files that the sweeper deleted, by kind."};
constexpr Metric kSweptBytes{"tamp_swept_bytes_total", "Bytes in the files that the sweeper deleted, by kind."};
constexpr Metric kSweepFailures{"tamp_sweep_failures_total", "Sweeps that met an error."};

void CountDeleted(Metrics& metrics, const std::string& table, const std::vector<SweptFile>& files) {
  std::map<FileKind, FileTotal> by_kind;
  for (const SweptFile& file : files) by_kind[file.kind].Add(file);
  for (const auto& [kind, total] : by_kind) {
    const Labels labels{{"table", table}, {"kind", ToLower(KindName(kind))}};
    metrics.Count(kSweptFiles, labels, static_cast<double>(total.files));
    metrics.Count(kSweptBytes, labels, static_cast<double>(total.bytes));
    if (kind == FileKind::kSegment) metrics.Count(kSegmentFiles, {{"table", table}}, static_cast<double>(total.files));
  }
}

SweepReport Forecast(SweepPlan plan) {
  SweepReport report{.kept = std::move(plan.kept)};
  for (const auto* files : {&plan.condemned, &plan.segments, &plan.others, &plan.log}) {
    for (const SweptFile& file : *files) report.deleted.Add(file, file);
  }
  return report;
}

}  // namespace

Status CheckNotOnHold(const TableState& table) {
  if (!table.hold.held) return {};
  const std::string reason = table.hold.reason.empty() ? "" : fmt::format(" ({})", Quoted(table.hold.reason));
  return Conflict("table {} has been on hold since {}{}: release it first", table.name(), FormatIso(table.hold.time),
                  reason);
}

Sweeper::Sweeper(Term& term, Tables& tables, TaskQueue& queue)
    : term_(term), tables_(tables), queue_(queue), scope_(term.loop) {
  for (const std::string& root : tables_.Roots()) ResumeIfOwed(*tables_.FindByRoot(root));
}

// The next leader may put the table on hold.
Sweeper::~Sweeper() {
  for (const auto& [root, run] : runs_) *run.stop = true;
}

void Sweeper::ResumeIfOwed(const TableState& table) {
  if (AwaitsSweep(table, SettingsOrDefaults(term_.config).min_grace)) ScheduleRevisit(table.root, {term_.Now()});
}

void Sweeper::OnHoldChanged(const TableState& table) {
  if (!table.hold.held) return ResumeIfOwed(table);
  if (const auto run = runs_.find(table.root); run != runs_.end()) *run->second.stop = true;
}

void Sweeper::ScheduleRevisit(const std::string& root, Revisit revisit) {
  Revisit& due = revisits_.try_emplace(root, revisit).first->second;
  due = {std::min(due.at, revisit.at), due.list || revisit.list};
}

void Sweeper::Tick() {
  for (auto entry = revisits_.begin(); entry != revisits_.end();) {
    if (term_.Now() <= entry->second.at || runs_.contains(entry->first)) {
      ++entry;
      continue;
    }
    const auto due = revisits_.extract(entry++);
    Sweep(due.key(), due.mapped().list ? Reach::kEverything : Reach::kRemoved);
  }
  for (auto& [root, run] : runs_) {
    const Publisher::Progress progress = tables_.publisher().ProgressOf(root);
    if (progress.problem.ok() || !progress.waiting_since) continue;
    const Status held_up =
        Unavailable("the sweep goes on once the table can be published: {}", progress.problem.message());
    for (const Reply& reply : std::exchange(run.request.replies, {})) reply(held_up);
    if (!run.next) continue;
    for (const Reply& reply : std::exchange(run.next->replies, {})) reply(held_up);
  }
}

void Sweeper::Sweep(const std::string& root, Reach reach, Reply reply) {
  const auto running = runs_.find(root);
  Request request = running == runs_.end() ? Request() : std::move(running->second.next).value_or(Request());
  request.reach = std::max(request.reach, reach);
  if (!term_.caller.empty()) request.caller = term_.caller;
  if (reply) request.replies.push_back(std::move(reply));
  if (running == runs_.end()) return Begin(root, std::move(request));
  running->second.next = std::move(request);
}

void Sweeper::DryRun(const std::string& root, Reply reply) {
  CallStore([deep = term_.stores.deep, root, published = Published(root)] { return ListTable(*deep, root, published); },
            [this, root, reply = std::move(reply)](Result<Survey> found) {
              if (!found.ok()) term_.on_deep_store_error(found.status());
              if (!found.ok()) return reply(found.status());
              const auto survey = std::make_shared<const Survey>(std::move(*found));
              tables_.publisher().Inspect(root, [this, root, reply, survey](const DeltaState& delta) {
                Result<SweepPlan> plan = PlanSweep(ViewOf(root, delta), *survey);
                plan.ok() ? reply(Forecast(std::move(*plan))) : reply(plan.status());
              });
            });
}

void Sweeper::Begin(const std::string& root, Request request) {
  const TableState* table = tables_.FindByRoot(root);
  if (const Status free = table == nullptr ? NotFound("the table was deleted") : CheckNotOnHold(*table); !free.ok()) {
    for (const Reply& reply : request.replies) reply(free);
    return;
  }
  if (table->dropped) request.reach = Reach::kEverything;
  // This sweep will say anew what is worth a revisit.
  const auto revisit = revisits_.find(root);
  if (revisit != revisits_.end() && (request.reach == Reach::kEverything || !revisit->second.list)) {
    revisits_.erase(revisit);
  }
  BeginRound(runs_[root] = {.root = root, .request = std::move(request)});
}

void Sweeper::BeginRound(Run& run) {
  tables_.publisher().Inspect(run.root, [this, &run](const DeltaState& delta) {
    const int64_t published = Published(run.root);
    const bool list = run.request.reach == Reach::kEverything;
    const std::set<int64_t> versions = list ? std::set<int64_t>() : VersionsToDate(ViewOf(run.root, delta), published);
    CallStore(
        [deep = term_.stores.deep, root = run.root, published, list, versions] {
          return list ? ListTable(*deep, root, published) : DateVersions(*deep, root, published, versions);
        },
        [this, &run](Result<Survey> survey) { OnSurvey(run, std::move(survey)); });
  });
}

void Sweeper::OnSurvey(Run& run, Result<Survey> survey) {
  if (!survey.ok()) {
    Fail(run, survey.status());
    return Finish(run);
  }
  const auto found = std::make_shared<const Survey>(std::move(*survey));
  tables_.publisher().Inspect(run.root, [this, &run, found](const DeltaState& delta) {
    Result<SweepPlan> plan = PlanSweep(ViewOf(run.root, delta), *found);
    if (plan.ok()) return Condemn(run, std::move(*plan));
    run.error = plan.status();
    Finish(run);
  });
}

void Sweeper::Condemn(Run& run, SweepPlan plan) {
  const TableState& table = *tables_.FindByRoot(run.root);
  run.report.kept = std::move(plan.kept);
  if (plan.revisit) ScheduleRevisit(run.root, *plan.revisit);
  if (plan.erase_table) return Erase(run);
  run.planned_under = table.definition;
  run.log.assign(std::make_move_iterator(plan.log.begin()), std::make_move_iterator(plan.log.end()));
  run.condemned.clear();

  const size_t due = plan.segments.size() + plan.others.size();
  const size_t taken = std::min(due, kFilesPerRound);
  run.more = taken < due;
  for (size_t first = 0; first < taken; first += kFilesPerCommit) {
    Commit commit;
    for (size_t i = first; i < std::min(first + kFilesPerCommit, taken); ++i) {
      const bool segment = i < plan.segments.size();
      SweptFile& file = segment ? plan.segments[i] : plan.others[i - plan.segments.size()];
      (segment ? commit.condemned : commit.condemned_files).push_back(file.key);
      run.condemned.push_back(std::move(file));
    }
    run.error = Append(run, std::move(commit));
    if (!run.error.ok()) return Finish(run);
  }
  // Files that an earlier sweep failed on come last, and in a new order, so that they cannot hold up the others.
  if (!plan.condemned.empty())
    std::ranges::shuffle(plan.condemned, std::mt19937_64(std::hash<std::string>()(term_.ids.ShortId())));
  std::ranges::move(plan.condemned, std::back_inserter(run.condemned));
  if (run.condemned.empty()) return CleanLog(run);
  tables_.publisher().WhenPublished(run.root, table.version, [this, &run] { DeleteCondemned(run); });
}

void Sweeper::DeleteCondemned(Run& run) {
  DeleteSome(run, run.condemned, DeleteSideBySide, [this, &run](const Deletion& deletion) {
    Commit commit;
    for (const SweptFile& file : deletion.gone) commit.purged.push_back(file.key);
    if (!deletion.gone.empty()) LogIfFailed(Append(run, std::move(commit)));
    if (!deletion.gone.empty() && !run.condemned.empty()) return DeleteCondemned(run);
    if (!run.more) return CleanLog(run);
    run.error.ok() && !*run.stop ? BeginRound(run) : Finish(run);
  });
}

void Sweeper::CleanLog(Run& run) {
  if (run.log.empty() || *run.stop) return Finish(run);
  // A new config may keep the log for longer.
  const bool redefined = tables_.FindByRoot(run.root)->definition != run.planned_under;
  if (redefined || !tables_.publisher().ProgressOf(run.root).problem.ok()) {
    ScheduleRevisit(run.root, {term_.Now() + kSweepRetryDelay, true});
    return Finish(run);
  }
  DeleteSome(run, run.log, DeleteInOrder,
             [this, &run](const Deletion& deletion) { deletion.error.ok() ? CleanLog(run) : Finish(run); });
}

// In a later event, as the publisher is in the middle of one. It takes a checkpoint first, so it may take two tries.
void Sweeper::Erase(Run& run) {
  scope_.Post([this, &run] {
    tables_.EraseIfSpent(run.root);
    if (tables_.FindByRoot(run.root) != nullptr) ScheduleRevisit(run.root, {term_.Now()});
    Finish(run);
  });
}

void Sweeper::DeleteSome(Run& run, std::deque<SweptFile>& files, decltype(&DeleteInOrder) how,
                         std::function<void(const Deletion&)> then) {
  const auto end = files.begin() + static_cast<ptrdiff_t>(std::min(files.size(), kFilesPerCommit));
  std::vector<SweptFile> some(std::make_move_iterator(files.begin()), std::make_move_iterator(end));
  files.erase(files.begin(), end);
  // The wait proves the lead, and that the checkpoint which the plan went by is durable.
  term_.journal.WhenDurable([this, &run, how, some = std::move(some), then = std::move(then)] {
    CallStore([deep = term_.stores.deep, root = run.root, how, some,
               stop = run.stop] { return how(*deep, root, some, *stop); },
              [this, &run, then](const Deletion& deletion) {
                CountDeleted(term_.metrics, tables_.FindByRoot(run.root)->name(), deletion.gone);
                for (const SweptFile& file : deletion.gone) run.report.deleted.Add(file, file);
                if (!deletion.error.ok()) Fail(run, deletion.error);
                then(deletion);
              });
  });
}

void Sweeper::Fail(Run& run, const Status& error) {
  if (run.error.ok()) run.error = error;
  term_.on_deep_store_error(error);
  ScheduleRevisit(run.root, {term_.Now() + kSweepRetryDelay, run.request.reach == Reach::kEverything});
}

void Sweeper::Finish(Run& run) {
  Run ended = std::move(runs_.extract(run.root).mapped());
  if (const TableState* table = tables_.FindByRoot(ended.root)) {
    const FileTotal& total = ended.report.deleted.total;
    if (total.files > 0)
      LogInfo(About{table->name()}, "deleted {} file(s) of {}, {}", total.files, table->name(),
              FormatSize(total.bytes));
    term_.metrics.Count(kSweepFailures, {{"table", table->name()}}, ended.error.ok() ? 0 : 1);
    if (!ended.error.ok()) {
      LogWarning(About{table->name()}, "sweeping {} failed: {}", table->name(), ended.error.message());
    } else if (*ended.stop) {
      ended.error = Conflict("a hold on table {} stopped the sweep, after {} file(s)", table->name(), total.files);
      if (!table->hold.held) ResumeIfOwed(*table);
    }
  }
  for (Reply& reply : ended.request.replies) {
    const Result<SweepReport> result = ended.error.ok() ? Result<SweepReport>(ended.report) : ended.error;
    term_.journal.WhenDurable([reply = std::move(reply), result] { reply(result); });
  }
  if (ended.next) Begin(ended.root, std::move(*ended.next));
}

Status Sweeper::Append(const Run& run, Commit commit) {
  commit.author = kSweepAuthor;
  term_.caller = run.request.caller;
  Status appended = tables_.Append(run.root, std::move(commit));
  term_.caller.clear();
  return appended;
}

SweepView Sweeper::ViewOf(const std::string& root, const DeltaState& delta) const {
  const TableState& table = *tables_.FindByRoot(root);
  FilesInUse in_use = FilesInUseBy(queue_.Unfinished(root), table);
  for (const Subtask* subtask : queue_.Running()) {
    if (subtask->spec.target_root == root) in_use.attempts.insert(subtask->attempt_id);
  }
  return {.table = table,
          .delta = delta,
          .in_use = std::move(in_use),
          .checkpoint = tables_.CheckpointOf(root).version,
          .min_grace = SettingsOrDefaults(term_.config).min_grace,
          .now = term_.Now(),
          .divergence = tables_.publisher().ProgressOf(root).Divergence()};
}

template <typename Work, typename Then>
void Sweeper::CallStore(Work work, Then then) {
  waiting_calls_.emplace_back([this, work = std::move(work), then = std::move(then)] {
    scope_.Await(work, [this, then](auto&& result) {
      --running_calls_;
      then(std::forward<decltype(result)>(result));
      StartStoreCalls();
    });
  });
  StartStoreCalls();
}

void Sweeper::StartStoreCalls() {
  for (; running_calls_ < kMaxStoreCalls && !waiting_calls_.empty(); waiting_calls_.pop_front()) {
    ++running_calls_;
    waiting_calls_.front()();
  }
}

}  // namespace tamp::controller
