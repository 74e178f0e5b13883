#include "plugins/merge_rollup/compact.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "common/columnar/local_files.h"
#include "plugins/merge_rollup/engine/merge.h"
#include "plugins/merge_rollup/engine/segment_inputs.h"

namespace tamp::merge_rollup {
namespace {

class FileInputs final : public MergeInputs {
 public:
  FileInputs(LocalFiles& files, DefinitionPtr table) : files_(files), table_(std::move(table)) {}

  size_t count() const override { return files_.count(); }
  int64_t rows() const override { return files_.rows(); }
  bool may_keep_times() const override { return files_.has_hidden_columns(); }

  Status Read(size_t index, const std::vector<std::string>& hidden_columns, const ReadRoom& room,
              const Consumer& consume) override {
    TAMP_ASSIGN(const auto reader, files_.Open(index, table_, room, hidden_columns));
    while (true) {
      TAMP_ASSIGN(const BatchPtr batch, reader->Next());
      if (!batch) break;
      TAMP_TRY(consume(*batch));
    }
    files_.Finish(index, *reader);
    return {};
  }

  Result<std::optional<Copyable>> OpenToCopy(size_t index, const CopyRules& rules) override {
    if (!table_->config.partition_columns.empty()) return std::nullopt;
    TAMP_ASSIGN(auto file, files_.OpenToCopy(index, *table_, rules));
    if (!file) return std::nullopt;
    return Copyable{std::move(*file), Printable(files_.path(index))};
  }

 private:
  LocalFiles& files_;
  DefinitionPtr table_;
};

Status DeleteAll(DeepStore& store, const std::vector<Segment>& segments) {
  for (const Segment& segment : segments) TAMP_TRY(store.Delete(segment.file));
  return {};
}

// Replaces the result's segments with this step's, which go to `store`.
Status RunStep(const CompactJob& job, const std::vector<MergeSettings>& steps, size_t step, MergeInputs& inputs,
               DeepStore& store, const ExecutionContext& context, CompactResult& result) {
  const MergeSettings& settings = steps[step];
  const ExecutionContext step_context{.store = store,
                                      .scratch_dir = context.scratch_dir,
                                      .cancelled = context.cancelled,
                                      .report = [&](std::string_view stage, int64_t done, int64_t total) {
                                        context.report(fmt::format("{}: {}", settings.level, stage), done, total);
                                      }};
  const MergeJob merge{.table = job.table,
                       .settings = settings,
                       .attempt_id = step + 1 == steps.size() ? job.run_id : std::to_string(step),
                       .limits = PlanLimits(context.memory_bytes, context.threads)};
  TAMP_ASSIGN(MergeResult merged, Merge(merge, inputs, step_context));
  if (step == 0) result.rows.read = merged.rows.read;
  result.rows.combined += merged.rows.combined;
  result.spilled_bytes += merged.spilled_bytes;
  result.copied_rows = merged.copied_rows;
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

Result<CompactResult> Compact(const CompactJob& job, const std::vector<MergeSettings>& steps,
                              const ExecutionContext& context) {
  TAMP_ASSIGN(const auto scratch, OpenDeepStore(context.scratch_dir));
  const auto store_of = [&](size_t step) -> DeepStore& { return step + 1 == steps.size() ? context.store : *scratch; };
  LocalFiles files(job.files, job.reader_options);
  TAMP_TRY(files.Survey(context.cancelled));
  CompactResult result{.input_bytes = files.bytes()};
  FileInputs inputs(files, job.table);
  TAMP_TRY(RunStep(job, steps, 0, inputs, store_of(0), context, result));
  result.rows.dropped = files.dropped_rows();
  result.rows.read += result.rows.dropped;
  result.warnings = files.Warnings();

  for (size_t step = 1; step < steps.size(); ++step) {
    const std::vector<Segment> earlier = result.segments;
    SegmentInputs segments(*scratch, "", earlier, job.table);
    TAMP_TRY(RunStep(job, steps, step, segments, store_of(step), context, result));
    if (step + 1 < steps.size()) TAMP_TRY(DeleteAll(*scratch, earlier));
  }
  return KeepIfAccounted(std::move(result), files.rows_read(), context.store);
}

}  // namespace tamp::merge_rollup
