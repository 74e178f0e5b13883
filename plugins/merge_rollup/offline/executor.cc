#include "plugins/merge_rollup/offline/executor.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include "common/columnar/array_tools.h"
#include "common/columnar/row_filter.h"
#include "common/columnar/time_column.h"
#include "plugins/merge_rollup/engine/merge.h"
#include "plugins/merge_rollup/offline/config.h"

namespace tamp::merge_rollup {
namespace {

class WindowInputs final : public MergeInputs {
 public:
  // What became of one input. Only the thread that reads it writes here.
  struct Outcome {
    RowIds moved;
    std::optional<Instant> remainder;
  };

  WindowInputs(const WorkOrder& order, DeepStore& store, Instant end)
      : outcomes(order.inputs.size()), order_(order), store_(store), end_(end) {}

  size_t count() const override { return order_.inputs.size(); }
  int64_t rows() const override { return 0; }
  bool may_keep_times() const override { return false; }

  Status Read(size_t index, const std::vector<std::string>& hidden_columns, const ReadRoom& room,
              const Consumer& consume) override {
    const Segment& input = order_.inputs[index];
    const RowIds& earlier = order_.moved.at(input.name);
    const RowIds unmoved = input.ids() - earlier;
    TAMP_ASSIGN(auto reader, OpenSegment(store_, order_.source_root, input, order_.definition, hidden_columns, room));
    reader = WithoutRows(std::move(reader), earlier.PositionsIn(input.ids()));
    for (int64_t done = 0;;) {
      TAMP_ASSIGN(const BatchPtr batch, reader->Next());
      if (!batch) return {};
      const RowIds ids = unmoved.ByRank(std::exchange(done, done + batch->num_rows()), batch->num_rows());
      if (ids.size() != batch->num_rows()) return Corrupt("the segment {} has more rows than ids", input.name);
      TAMP_ASSIGN(const BatchPtr due, RowsInWindow(batch, ids, outcomes[index]));
      TAMP_TRY(consume(*due));
    }
  }

  std::vector<Outcome> outcomes;

 private:
  Result<BatchPtr> RowsInWindow(const BatchPtr& batch, const RowIds& ids, Outcome& outcome) const {
    const FieldSpec& field = *order_.definition->time_field();
    TAMP_ASSIGN(const auto times, ToEpochMs(batch->GetColumnByName(field.name), field));
    std::vector<int32_t> rows;
    for (int32_t row = 0; row < times->length(); ++row) {
      const Instant time = FromEpochMs(times->Value(row));
      if (times->IsNull(row) || time < end_) {
        rows.push_back(row);
      } else {
        outcome.remainder = std::min(outcome.remainder.value_or(time), time);
      }
    }
    if (std::ssize(rows) == batch->num_rows()) {
      outcome.moved |= ids;
      return batch;
    }
    outcome.moved |= ids.AtPositions(RowIds::Of(std::vector<int64_t>(rows.begin(), rows.end())));
    return TakeRows(batch, rows);
  }

  const WorkOrder& order_;
  DeepStore& store_;
  Instant end_;
};

}  // namespace

Result<Proposal> MoveRows(const WorkOrder& order, const ExecutionContext& context) {
  const std::optional<int64_t> end = ParseInteger(Lookup(order.configs, kWindowEndKey).value_or(""));
  if (!end || order.definition->time_field() == nullptr) return Invalid("a move needs a window and a time column");
  TAMP_ASSIGN(MergeSettings settings, FromSubtaskConfigs(*order.definition, order.configs));
  const MergeJob job{.table = order.definition,
                     .settings = std::move(settings),
                     .output_root = order.table_root,
                     .attempt_id = order.attempt_id,
                     .limits = PlanLimits(context.memory_bytes, context.threads)};
  WindowInputs inputs(order, context.store, FromEpochMs(*end));
  TAMP_ASSIGN(MergeResult merged, Merge(job, inputs, context));

  Proposal proposal{.added = std::move(merged.segments), .rows = merged.rows};
  // A merge level tells later tasks that the values are not the loaded ones, and that original times may be kept.
  if (job.settings.type != MergeType::kRollup && !job.settings.round_to) {
    for (Segment& segment : proposal.added) segment.merge_level.reset();
  }
  Remainders remainders = ReadRemainders(Lookup(order.configs, kRemaindersKey).value_or(""));
  for (size_t i = 0; i < order.inputs.size(); ++i) {
    auto& [moved, remainder] = inputs.outcomes[i];
    proposal.moved[order.inputs[i].name] = std::move(moved);
    if (remainder) remainders[order.inputs[i].file] = *remainder;
  }
  proposal.result = {{"rowsMoved", std::to_string(proposal.rows.read)}};
  proposal.plugin_state = {{kMoveWatermarkKey, Lookup(order.configs, kMoveWatermarkKey).value_or("")},
                           {kRemaindersKey, WriteRemainders(remainders)}};
  return proposal;
}

}  // namespace tamp::merge_rollup
