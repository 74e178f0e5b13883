#include "plugins/merge_rollup/plugin.h"

#include "plugins/merge_rollup/config.h"
#include "plugins/merge_rollup/executor.h"
#include "plugins/merge_rollup/generator.h"

namespace tamp::merge_rollup {
namespace {

class MergeRollupPlugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return kTaskType; }

  Status Validate(const TableDefinition& table, const StringMap& task_config) const override {
    TAMP_TRY(CheckMergeable(table));
    return ParseLevels(table, task_config).status();
  }

  Result<Plan> Generate(const PlanInput& input) const override { return merge_rollup::Generate(input); }

  std::vector<Arrears> ArrearsOf(const PlanInput& input) const override { return merge_rollup::ArrearsOf(input); }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    return merge_rollup::Execute(order, context);
  }
};

}  // namespace

std::shared_ptr<const TaskPlugin> MakePlugin() { return std::make_shared<MergeRollupPlugin>(); }

}  // namespace tamp::merge_rollup
