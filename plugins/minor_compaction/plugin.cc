#include "plugins/minor_compaction/plugin.h"

#include "common/keys/compaction.h"
#include "plugins/minor_compaction/config.h"
#include "plugins/minor_compaction/generator.h"

namespace tamp::minor_compaction {
namespace {

class MinorCompactionPlugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return kTaskType; }

  Status Validate(const TableDefinition& /*table*/, const StringMap& task_config) const override {
    return ParseConfig(task_config).status();
  }

  bool AppliesTo(const TableDefinition& table) const override {
    return !table.config.streams.empty() || table.config.tasks.contains("StreamJoinTask");
  }

  Cadence Due(const TableState& table) const override {
    const auto block = table.config().tasks.find(kTaskType);
    const bool on = block == table.config().tasks.end() ? AppliesTo(*table.definition) : IsEnabled(block->second);
    return on ? Cadence::kContinuous : Cadence::kNever;
  }

  Result<Plan> Generate(const PlanInput& input) const override { return minor_compaction::Generate(input); }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    TAMP_ASSIGN(Proposal proposal, keys::CompactNeighbours(order, {}, context));
    for (Segment& output : proposal.added) ++output.minor_rewrites;
    return proposal;
  }
};

}  // namespace

std::shared_ptr<const TaskPlugin> MakePlugin() { return std::make_shared<MinorCompactionPlugin>(); }

}  // namespace tamp::minor_compaction
