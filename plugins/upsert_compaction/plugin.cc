#include "plugins/upsert_compaction/plugin.h"

#include "plugins/upsert_compaction/config.h"
#include "plugins/upsert_compaction/generator.h"

namespace tamp::upsert_compaction {
namespace {

Result<Proposal> Compact(const WorkOrder& order, const ExecutionContext& context) {
  TAMP_ASSIGN(const keys::CompactionSettings settings, FromSubtaskConfigs(order.configs));
  return keys::CompactNeighbours(order, settings, context);
}

class CompactionPlugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return kCompactionTaskType; }

  Status Validate(const TableDefinition& table, const StringMap& task_config) const override {
    return ParseCompactionConfig(table, task_config).status();
  }

  Result<Plan> Generate(const PlanInput& input) const override { return PlanCompactions(input); }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    TAMP_ASSIGN(Proposal proposal, Compact(order, context));
    for (Segment& output : proposal.added) output.time = order.inputs.front().time;
    return proposal;
  }
};

class MergePlugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return kMergeTaskType; }

  Status Validate(const TableDefinition& table, const StringMap& task_config) const override {
    return ParseMergeConfig(table, task_config).status();
  }

  Result<Plan> Generate(const PlanInput& input) const override { return PlanMerges(input); }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    return Compact(order, context);
  }
};

}  // namespace

std::shared_ptr<const TaskPlugin> MakeCompactionPlugin() { return std::make_shared<CompactionPlugin>(); }
std::shared_ptr<const TaskPlugin> MakeMergePlugin() { return std::make_shared<MergePlugin>(); }

}  // namespace tamp::upsert_compaction
