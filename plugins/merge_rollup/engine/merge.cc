#include "plugins/merge_rollup/engine/merge.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "common/columnar/arrays.h"
#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/chunk_skim.h"
#include "common/columnar/crew.h"
#include "common/columnar/encoded_reader.h"
#include "common/columnar/segment_output.h"
#include "common/columnar/time_column.h"
#include "plugins/merge_rollup/engine/combine.h"
#include "plugins/merge_rollup/engine/layout.h"
#include "plugins/merge_rollup/engine/prepare.h"
#include "plugins/merge_rollup/engine/sorter.h"

namespace tamp::merge_rollup {
namespace {

using BufferPtr = std::shared_ptr<arrow::Buffer>;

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

// inputs -> RowPreparer -> Sorter -> SegmentOutput. A concat that keeps the input's order goes round the sorter, and
// its large row groups go to the output as they are.
class Pipeline {
 public:
  Pipeline(const MergeJob& job, MergeInputs& inputs, const ExecutionContext& context)
      : job_(job),
        limits_(job.limits),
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
                       .spilled_bytes = shelf_.spilled_bytes(),
                       .copied_rows = copied_rows_};
  }

 private:
  Status RunStages() {
    const ReadRoom room{limits_.reader_bytes, context_.scratch_dir, &context_.cancelled};
    const auto read = [&](size_t index) -> Status {
      std::vector<BufferPtr> first_row_groups;
      TAMP_ASSIGN(const auto copyable, OpenToCopy(index, room, first_row_groups));
      if (copyable) return Copy(index, *copyable, std::move(first_row_groups), room).In(copyable->label);
      first_row_groups.clear();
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

  bool MayCopy() const {
    const MergeSettings& settings = job_.settings;
    return settings.copies_chunks && layout_.keeps_input_order && !settings.round_to &&
           settings.erased_columns.empty() && layout_.hidden_columns.empty();
  }

  // `kept` gets the first of its row groups, if they had to be read.
  Result<std::optional<MergeInputs::Copyable>> OpenToCopy(size_t index, const ReadRoom& room,
                                                          std::vector<BufferPtr>& kept) {
    if (!MayCopy() || sorting_) return std::nullopt;
    // A row group that Tamp wrote may be a little over its limit.
    TAMP_ASSIGN(auto input, inputs_.OpenToCopy(index, {limits_.least_copied_rows, limits_.row_group_bytes * 3 / 2}));
    if (!input) return std::nullopt;
    const auto is_kept = [&](const CopyableFile::RowGroup& group) {
      return KeptIn(group, input->partition).has_value();
    };
    if (std::ranges::none_of(input->file.row_groups(), is_kept)) return std::nullopt;
    if (input->file.conformed() || !job_.settings.checks_copied_files) return input;
    TAMP_ASSIGN(const Soundness skimmed, Skim(input->file, kept).In(input->label));
    TAMP_ASSIGN(const bool sound, skimmed == Soundness::kUnknown ? HoldsWhatItStates(index, input->file, room)
                                                                 : skimmed == Soundness::kSound);
    return sound ? std::move(input) : std::nullopt;
  }

  Result<Soundness> Skim(const CopyableFile& file, std::vector<BufferPtr>& kept) const {
    int64_t read_bytes = 0;
    for (size_t at = 0; at < file.row_groups().size(); ++at) {
      if (context_.cancelled) return Cancelled("reading was cancelled");
      const Result<BufferPtr> bytes = file.Read(at);
      if (bytes.status().code() == Code::kInvalid) return Soundness::kUnsound;
      TAMP_TRY(bytes);
      const Soundness found = SkimRowGroup(*bytes, file.row_groups()[at], *job_.table);
      if (found != Soundness::kSound) return found;
      read_bytes += (*bytes)->size();
      if (read_bytes <= limits_.reader_bytes / 2) kept.push_back(*bytes);
    }
    return Soundness::kSound;
  }

  // Reads the file as if it were not to be copied, so that a damaged page or a bad value is refused in the same words.
  Result<bool> HoldsWhatItStates(size_t index, const CopyableFile& file, const ReadRoom& room) {
    const std::vector<CopyableFile::RowGroup>& stated = file.row_groups();
    std::vector<CopyableFile::RowGroup> found(1);
    TAMP_TRY(inputs_.Read(index, {}, room, [&](const arrow::RecordBatch& batch) -> Status {
      if (found.size() < stated.size() && found.back().rows == stated[found.size() - 1].rows) found.emplace_back();
      found.back().rows += batch.num_rows();
      if (!layout_.time_column) return {};
      TAMP_ASSIGN(const auto times, ToEpochMs(batch.column(*layout_.time_column), *job_.table->time_field()));
      Widen(found.back().time, RangeOf(*times));
      return {};
    }));
    return found == stated;
  }

  Status Copy(size_t index, const MergeInputs::Copyable& input, std::vector<BufferPtr> kept, const ReadRoom& room) {
    for (size_t at = 0; at < input.file.row_groups().size(); ++at) {
      const CopyableFile::RowGroup group = input.file.row_groups()[at];
      TAMP_ASSIGN(const BufferPtr bytes, at < kept.size() ? std::move(kept[at]) : input.file.Read(at));
      const std::optional<Division> division = KeptIn(group, input.partition);
      if (!division || sorting_) {
        TAMP_TRY(Decode(bytes, room, [&](const arrow::RecordBatch& batch) { return Consume(index, batch); }));
        continue;
      }
      TAMP_TRY(crew_.InOrder(index, bytes->size(), [=, this, label = input.label] {
        return RouteEncoded(bytes, group, *division, room).In(label);
      }));
    }
    return {};
  }

  // Nothing if it is too small or too large to keep, or its rows lie in several buckets.
  std::optional<Division> KeptIn(const CopyableFile::RowGroup& group, std::optional<int32_t> partition) const {
    if (group.rows < limits_.least_copied_rows || group.rows > job_.settings.max_rows_per_segment) return std::nullopt;
    if (!group.time) return Division{std::nullopt, partition};
    if (!job_.settings.bucket) return Division{0, partition};
    const Instant bucket = FloorTo(group.time->start, *job_.settings.bucket);
    if (bucket != FloorTo(group.time->end, *job_.settings.bucket)) return std::nullopt;
    return Division{EpochMs(bucket), partition};
  }

  Status Decode(const BufferPtr& row_group, const ReadRoom& room, const MergeInputs::Consumer& consume) const {
    TAMP_ASSIGN(const auto reader, OpenEncoded(row_group, job_.table, room));
    while (true) {
      TAMP_ASSIGN(const BatchPtr batch, reader->Next());
      if (!batch) return {};
      TAMP_TRY(consume(*batch));
    }
  }

  // Only now is it known whether the row group straddles two segments, or has to follow rows through the sorter.
  Status RouteEncoded(const BufferPtr& bytes, const CopyableFile::RowGroup& group, const Division& division,
                      const ReadRoom& room) {
    if (sorting_ || !output_.HasRoom(division, group.rows)) {
      return Decode(bytes, room, [this](const arrow::RecordBatch& rows) -> Status {
        TAMP_ASSIGN(const BatchPtr batch, preparer_.Prepare(rows));
        return Route(batch, /*scattered=*/false);
      });
    }
    copied_rows_ += group.rows;
    context_.report("reading", rows_read_ += group.rows, inputs_.rows());
    return output_.AddEncoded(division, bytes, group.rows, group.time);
  }

  Status Consume(size_t index, const arrow::RecordBatch& input) {
    if (input.num_rows() == 0) return {};
    TAMP_ASSIGN(BatchPtr batch, preparer_.Prepare(input));
    bool scattered = false;
    if (!sorting_ && output_.DivisionEnds(*batch).size() > 2) {
      TAMP_ASSIGN(const Combined divided, SortAndCombine({AsNarrowRows(*batch)}, layout_));
      batch = ValuesOf(divided.rows);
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

  const MergeJob& job_;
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
  int64_t copied_rows_ = 0;
};

}  // namespace

Result<MergeResult> Merge(const MergeJob& job, MergeInputs& inputs, const ExecutionContext& context) {
  InitializeArrow();
  return Pipeline(job, inputs, context).Run();
}

}  // namespace tamp::merge_rollup
