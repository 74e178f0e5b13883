#include "plugins/merge_rollup/engine/merge.h"

#include <arrow/record_batch.h>

#include "common/columnar/arrays.h"
#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/crew.h"
#include "common/columnar/segment_output.h"
#include "plugins/merge_rollup/engine/combine.h"
#include "plugins/merge_rollup/engine/layout.h"
#include "plugins/merge_rollup/engine/prepare.h"
#include "plugins/merge_rollup/engine/sorter.h"

namespace tamp::merge_rollup {
namespace {

Segment Describe(const MergeJob& job, const Division& division, int64_t number) {
  const TableConfig& config = job.table->config;
  const std::string bucket = division.first && job.settings.bucket ? fmt::format("{}_", *division.first) : "";
  const std::string name = fmt::format("merged_{}_{}_{}{}_{}", FileNamePart(job.settings.level),
                                       FileNamePart(config.raw_name), bucket, job.attempt_id, number);
  return {.name = name,
          .file = name + ".parquet",
          .partition = division.second,
          .partition_scheme = config.PartitionScheme(),
          .merge_level = job.settings.level};
}

OutputSpec PlanOutput(const MergeJob& job, const Layout& layout) {
  return {.table = job.table,
          .hidden_columns = layout.hidden_columns,
          .bucket_column = layout.bucket_column,
          .partition_column = layout.partition_column,
          .root = job.output_root,
          .max_rows_per_segment = job.settings.max_rows_per_segment,
          .row_group_bytes = job.limits.row_group_bytes,
          .describe = std::bind_front(Describe, std::cref(job))};
}

// inputs -> RowPreparer -> Sorter -> SegmentOutput. A concat that keeps the input's order goes round the sorter.
class Pipeline {
 public:
  Pipeline(const MergeJob& job, MergeInputs& inputs, const ExecutionContext& context)
      : limits_(job.limits),
        inputs_(inputs),
        context_(context),
        layout_(PlanLayout(*job.table, job.settings, inputs.may_keep_times())),
        shelf_(context.scratch_dir, limits_.shelf_bytes, limits_.passing_bytes),
        crew_(limits_.threads, limits_.waiting_bytes, context.cancelled),
        preparer_(*job.table, job.settings, layout_),
        sorter_(layout_, limits_, crew_, shelf_),
        output_(PlanOutput(job, layout_), context.store, crew_, shelf_, context.cancelled),
        sorting_(!layout_.keeps_input_order) {}

  Result<MergeResult> Run() {
    if (const Status status = Guarded([this] { return RunStages(); }); !status.ok()) {
      output_.DeleteFiles();
      return status;
    }
    return MergeResult{.segments = output_.Segments(),
                       .rows = {.read = rows_read_, .combined = sorter_.folded_rows()},
                       .changed_values = preparer_.changed_values(),
                       .spilled_bytes = shelf_.spilled_bytes()};
  }

 private:
  Status RunStages() {
    const ReadRoom room{limits_.reader_bytes, context_.scratch_dir, &context_.cancelled};
    const auto read = [&](size_t index) {
      return inputs_.Read(index, layout_.hidden_columns, room,
                          [&](const arrow::RecordBatch& batch) { return Consume(index, batch); });
    };
    TAMP_TRY(crew_.ForEach(inputs_.count(), read, [this] {
      sorting_ ? sorter_.EndInput() : output_.CloseAll();
      return Status();
    }));
    if (!sorting_) return {};
    return sorter_.Drain([this](const BatchPtr& batch) { return output_.AddSorted(batch); },
                         [this] {
                           output_.CloseAll();
                           return Status();
                         },
                         [this](int64_t done, int64_t total) { context_.report("merging", done, total); });
  }

  Status Consume(size_t index, const arrow::RecordBatch& input) {
    if (input.num_rows() == 0) return {};
    TAMP_ASSIGN(BatchPtr batch, preparer_.Prepare(input));
    bool scattered = false;
    if (!sorting_ && output_.DivisionEnds(*batch).size() > 2) {
      TAMP_ASSIGN(const Combined divided, SortAndCombine({batch}, layout_));
      batch = divided.batch;
      scattered = output_.DivisionEnds(*batch).size() > limits_.max_divisions_per_batch;
    }
    const int64_t bytes = ByteSize(*batch);
    return crew_.InOrder(index, bytes, [this, scattered, rows = std::move(batch)] { return Route(rows, scattered); });
  }

  Status Route(const BatchPtr& batch, bool scattered) {
    rows_read_ += batch->num_rows();
    context_.report("reading", rows_read_, inputs_.rows());
    // Tiny slices for many divisions would cost more than their rows. The sort is stable, and its rows follow those
    // that went straight to the output, so each division still keeps the input's order.
    if (scattered) sorting_ = true;
    if (!sorting_) return output_.Add(batch);
    sorter_.Add(batch);
    return {};
  }

  const Limits& limits_;
  MergeInputs& inputs_;
  const ExecutionContext& context_;
  const Layout layout_;
  Shelf shelf_;
  Crew crew_;
  RowPreparer preparer_;
  Sorter sorter_;
  SegmentOutput output_;
  std::atomic<bool> sorting_;
  int64_t rows_read_ = 0;
};

}  // namespace

Result<MergeResult> Merge(const MergeJob& job, MergeInputs& inputs, const ExecutionContext& context) {
  InitializeArrow();
  return Pipeline(job, inputs, context).Run();
}

}  // namespace tamp::merge_rollup
