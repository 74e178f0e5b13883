#include "common/keys/compaction.h"

#include <algorithm>
#include <mutex>

#include "common/base/log.h"
#include "common/columnar/ordered_rewrite.h"
#include "common/columnar/segment_reader.h"
#include "common/columnar/segment_writer.h"

namespace tamp::keys {
namespace {

// A row's position is the rank of its id, so the ids of the output have to ascend as its rows do.
Status CheckNeighbours(const std::vector<Segment>& inputs) {
  if (inputs.empty()) return Internal("the subtask has no input");
  int64_t last_id = -1;
  for (const Segment& input : inputs) {
    const RowIds ids = input.ids();
    if (ids.empty() || ids.size() != input.rows) return Internal("{} does not have an id for each row", input.name);
    if (input.partition.value_or(0) != inputs.front().partition.value_or(0) || ids.front() <= last_id) {
      return Internal("{} does not follow the input before it in one partition", input.name);
    }
    last_id = ids.back();
  }
  return {};
}

class Compaction {
 public:
  Compaction(const WorkOrder& order, const CompactionSettings& settings, const ExecutionContext& context)
      : order_(order), settings_(settings), context_(context) {
    for (const Segment& input : order.inputs) kept_ |= input.ids();
    const PartitionKeys& keys = order.keys.Of(order.inputs.front());
    kept_ -= keys.superseded;
    if (settings.drops_deletes) kept_ -= keys.deletes;

    for (const Segment& input : order.inputs) {
      if (input.ids().CountShared(kept_) == 0) continue;
      for (int64_t first = 0; first < input.rows; first += kMaxRowGroupRows) {
        sources_.push_back({&input, {first, first + kMaxRowGroupRows, &kept_}});
      }
    }
  }

  Result<Proposal> Run() {
    TAMP_ASSIGN(proposal_.added, RewriteInOrder(PlanRewrite(), context_.store, context_.cancelled));
    const int64_t written = DescribeOutputs();
    if (written != kept_.size()) {
      for (const Segment& output : proposal_.added) LogIfFailed(context_.store.Delete(order_.PathOf(output.file)));
      return Internal("the inputs have {} valid rows, but {} were written", kept_.size(), written);
    }
    for (const Segment& input : order_.inputs) {
      proposal_.removed.push_back(input.name);
      proposal_.rows.read += input.rows;
    }
    proposal_.rows.dropped = proposal_.rows.read - written;
    return std::move(proposal_);
  }

 private:
  // A large segment is several sources, so that all threads can read it.
  struct Source {
    const Segment* segment = nullptr;
    SegmentPart part;
  };

  OrderedRewrite PlanRewrite() {
    return {.table = order_.definition,
            .sources = sources_.size(),
            .open = [this](size_t index, const ReadRoom& room) { return Open(sources_[index], room); },
            .max_rows_per_segment = settings_.max_rows_per_segment,
            .output_root = order_.table_root,
            .name_prefix = fmt::format("compacted__{}__{}__{}__", FileNamePart(order_.definition->config.raw_name),
                                       order_.inputs.front().partition.value_or(0), order_.attempt_id),
            .threads = context_.threads,
            .memory_bytes = context_.memory_bytes,
            .scratch_dir = context_.scratch_dir,
            .report = [this, total = kept_.size()](int64_t rows) { context_.report("compacting", rows, total); }};
  }

  Result<std::unique_ptr<BatchReader>> Open(const Source& source, const ReadRoom& room) {
    if (source.part.first_row == 0) TAMP_TRY(Verify(*source.segment));
    TAMP_ASSIGN(
        std::unique_ptr<SegmentReader> reader,
        OpenSegmentPart(context_.store, order_.table_root, *source.segment, order_.definition, source.part, room));
    const std::lock_guard lock(mutex_);
    if (reader->alters_rows()) proposal_.changes_rows = true;
    return reader;
  }

  Status Verify(const Segment& input) {
    Status intact = VerifySegment(context_.store, order_.table_root, input);
    if (intact.code() != Code::kCorrupt || !settings_.ignores_checksum) return intact;
    const std::lock_guard lock(mutex_);
    proposal_.warnings.push_back(fmt::format("{}; ignoreCrcMismatch is true, so it is used", intact.message()));
    proposal_.changes_rows = true;
    return {};
  }

  // Returns how many rows they have.
  int64_t DescribeOutputs() {
    const Segment& newest = *std::ranges::max_element(order_.inputs, {}, &Segment::created);
    const Segment& most_rewritten = *std::ranges::max_element(order_.inputs, {}, &Segment::minor_rewrites);
    int64_t rows = 0;
    for (Segment& output : proposal_.added) {
      output.partition = newest.partition;
      output.partition_scheme = newest.partition_scheme;
      output.minor_rewrites = most_rewritten.minor_rewrites;
      output.created = newest.created;
      output.kept_ids = kept_.ByRank(rows, output.rows);
      rows += output.rows;
    }
    return rows;
  }

  const WorkOrder& order_;
  const CompactionSettings& settings_;
  const ExecutionContext& context_;
  RowIds kept_;
  std::vector<Source> sources_;

  std::mutex mutex_;  // Guards the proposal while the threads run.
  Proposal proposal_{.changes_rows = false};
};

}  // namespace

Result<Proposal> CompactNeighbours(const WorkOrder& order, const CompactionSettings& settings,
                                   const ExecutionContext& context) {
  TAMP_TRY(CheckNeighbours(order.inputs));
  return Compaction(order, settings, context).Run();
}

}  // namespace tamp::keys
