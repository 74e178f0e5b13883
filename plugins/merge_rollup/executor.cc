#include "plugins/merge_rollup/executor.h"

#include "plugins/merge_rollup/config.h"
#include "plugins/merge_rollup/engine/merge.h"
#include "plugins/merge_rollup/engine/segment_inputs.h"

namespace tamp::merge_rollup {

Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) {
  TAMP_TRY(CheckMergeable(*order.definition));
  TAMP_ASSIGN(MergeSettings settings, FromSubtaskConfigs(*order.definition, order.configs));
  const MergeJob job{.table = order.definition,
                     .settings = std::move(settings),
                     .output_root = order.table_root,
                     .attempt_id = order.attempt_id,
                     .limits = PlanLimits(context.memory_bytes, context.threads)};
  SegmentInputs inputs(context.store, order.table_root, order.inputs, order.definition);
  TAMP_ASSIGN(MergeResult merged, Merge(job, inputs, context));

  Proposal proposal{
      .added = std::move(merged.segments),
      .rows = merged.rows,
      .changes_rows = job.settings.type != MergeType::kConcat || merged.changed_values || inputs.altered_rows(),
      .changes_keys = MayChangeKeys(*job.table, job.settings)};
  if (merged.copied_rows > 0) proposal.result["copiedRows"] = std::to_string(merged.copied_rows);
  for (const Segment& input : order.inputs) proposal.removed.push_back(input.name);
  return proposal;
}

}  // namespace tamp::merge_rollup
