#include "plugins/merge_rollup/compact.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "common/columnar/input_file.h"
#include "common/columnar/parquet_reader.h"
#include "plugins/merge_rollup/engine/merge.h"
#include "plugins/merge_rollup/engine/segment_inputs.h"

namespace tamp::merge_rollup {
namespace {

class FileInputs final : public MergeInputs {
 public:
  explicit FileInputs(const CompactJob& job) : job_(job) {}

  // Learns what the Parquet footers tell. A file that has none is left for Read to judge.
  Status Survey(const std::atomic<bool>& cancelled) {
    bool all_counted = true;
    for (const std::string& path : job_.files) {
      if (cancelled) return Cancelled("the merge was cancelled");
      TAMP_ASSIGN(const auto file, OpenLocalFile(path));
      bytes_ += file->size();
      const auto parquet = OpenParquet(file, [this](const std::string& column) {
        may_keep_times_ = may_keep_times_ || column.starts_with(kHiddenColumnPrefix);
        return false;
      });
      all_counted = all_counted && parquet.ok();
      if (parquet.ok()) rows_ += (*parquet)->rows();
    }
    if (!all_counted) rows_ = 0;
    return {};
  }

  size_t count() const override { return job_.files.size(); }
  int64_t rows() const override { return rows_; }
  bool may_keep_times() const override { return may_keep_times_; }

  Status Read(size_t index, const std::vector<std::string>& hidden_columns, const ReadRoom& room,
              const Consumer& consume) override {
    const std::string& path = job_.files[index];
    TAMP_ASSIGN(auto file, OpenLocalFile(path));
    TAMP_ASSIGN(const auto reader,
                OpenInputFile({std::move(file), path, job_.reader_options, hidden_columns, room}, job_.table));
    while (true) {
      TAMP_ASSIGN(const BatchPtr batch, reader->Next());
      if (!batch) break;
      TAMP_TRY(consume(*batch));
    }
    const std::lock_guard lock(mutex_);
    dropped_rows_ += reader->dropped_rows();
    if (std::vector<std::string> lines = reader->warnings(); !lines.empty()) warnings_[index] = std::move(lines);
    return {};
  }

  int64_t bytes() const { return bytes_; }
  int64_t dropped_rows() const { return dropped_rows_; }

  // Files tend to share their faults, so the first few speak for all.
  std::vector<std::string> Warnings() const {
    constexpr size_t kMaxFiles = 3;
    std::vector<std::string> lines;
    size_t files = 0;
    for (const auto& [index, of_file] : warnings_) {
      if (++files > kMaxFiles) break;
      lines.insert(lines.end(), of_file.begin(), of_file.end());
    }
    if (files > kMaxFiles) lines.push_back(fmt::format("{} files have warnings in all", warnings_.size()));
    return lines;
  }

 private:
  const CompactJob& job_;
  int64_t rows_ = 0;
  int64_t bytes_ = 0;
  bool may_keep_times_ = false;

  std::mutex mutex_;
  int64_t dropped_rows_ = 0;
  std::map<size_t, std::vector<std::string>> warnings_;
};

Status CheckAccount(const CompactResult& result, int64_t input_rows) {
  int64_t written = 0;
  for (const Segment& segment : result.segments) written += segment.rows;
  const RowAccount& rows = result.rows;
  if (input_rows > 0 && input_rows != rows.read) {
    return Internal("the files hold {} rows, but {} were read", input_rows, rows.read);
  }
  if (rows.read == written + rows.combined + rows.dropped) return {};
  return Internal("{} rows were read, but {} were written, {} combined and {} dropped", rows.read, written,
                  rows.combined, rows.dropped);
}

Status DeleteAll(DeepStore& store, const std::vector<Segment>& segments) {
  for (const Segment& segment : segments) TAMP_TRY(store.Delete(segment.file));
  return {};
}

// Replaces the result's segments with this step's, which go to `store`.
Status RunStep(const CompactJob& job, size_t step, MergeInputs& inputs, DeepStore& store,
               const ExecutionContext& context, CompactResult& result) {
  const MergeSettings& settings = job.steps[step];
  const ExecutionContext step_context{.store = store,
                                      .scratch_dir = context.scratch_dir,
                                      .cancelled = context.cancelled,
                                      .report = [&](std::string_view stage, int64_t done, int64_t total) {
                                        context.report(fmt::format("{}: {}", settings.level, stage), done, total);
                                      }};
  const MergeJob merge{.table = job.table,
                       .settings = settings,
                       .attempt_id = step + 1 == job.steps.size() ? job.run_id : std::to_string(step),
                       .limits = PlanLimits(context.memory_bytes, context.threads)};
  TAMP_ASSIGN(MergeResult merged, Merge(merge, inputs, step_context));
  if (step == 0) result.rows.read = merged.rows.read;
  result.rows.combined += merged.rows.combined;
  result.spilled_bytes += merged.spilled_bytes;
  result.segments = std::move(merged.segments);
  return {};
}

}  // namespace

Result<std::vector<MergeSettings>> CompactionSteps(const TableDefinition& table,
                                                   const std::optional<std::string>& level) {
  std::vector<Level> levels;
  if (const auto block = table.config.tasks.find(kTaskType); block != table.config.tasks.end()) {
    TAMP_ASSIGN(levels, ParseLevels(table, block->second).In(kTaskType));
  }
  std::vector<MergeSettings> steps;
  std::vector<std::string> names;
  for (const Level& configured : levels) {
    names.push_back(Quoted(configured.settings.level));
    if (!level || EqualsIgnoreCase(*level, configured.settings.level)) steps.push_back(configured.settings);
  }
  if (level && steps.empty()) {
    return Invalid("there is no merge level {}: the table has {}", Quoted(*level),
                   names.empty() ? "none" : Join(names, ", "));
  }
  if (steps.empty()) steps.push_back({.level = "concat"});
  return steps;
}

std::vector<std::string> CompactionDoubts(const TableDefinition& table) {
  std::vector<std::string> doubts;
  for (const auto& [type, block] : table.config.tasks) {
    if (type != kTaskType) {
      doubts.push_back(fmt::format("the task {} is ignored: only {} applies", Quoted(type), kTaskType));
    } else if (const Result<std::vector<Level>> levels = ParseLevels(table, block); levels.ok()) {
      std::ranges::move(Doubts(table, block, *levels), std::back_inserter(doubts));
    }
  }
  return doubts;
}

Result<CompactResult> Compact(const CompactJob& job, const ExecutionContext& context) {
  TAMP_ASSIGN(const auto scratch, OpenDeepStore(context.scratch_dir));
  const auto store_of = [&](size_t step) -> DeepStore& {
    return step + 1 == job.steps.size() ? context.store : *scratch;
  };
  FileInputs files(job);
  TAMP_TRY(files.Survey(context.cancelled));
  CompactResult result{.input_bytes = files.bytes()};
  TAMP_TRY(RunStep(job, 0, files, store_of(0), context, result));
  result.rows.dropped = files.dropped_rows();
  result.rows.read += result.rows.dropped;
  result.warnings = files.Warnings();

  for (size_t step = 1; step < job.steps.size(); ++step) {
    const std::vector<Segment> earlier = result.segments;
    SegmentInputs segments(*scratch, "", earlier, job.table);
    TAMP_TRY(RunStep(job, step, segments, store_of(step), context, result));
    if (step + 1 < job.steps.size()) TAMP_TRY(DeleteAll(*scratch, earlier));
  }
  if (const Status account = CheckAccount(result, files.rows()); !account.ok()) {
    TAMP_TRY(DeleteAll(context.store, result.segments).In(account.message()));
    return account;
  }
  return result;
}

}  // namespace tamp::merge_rollup
