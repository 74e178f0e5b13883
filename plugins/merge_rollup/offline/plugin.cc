#include "plugins/merge_rollup/offline/plugin.h"

#include "plugins/merge_rollup/offline/config.h"
#include "plugins/merge_rollup/offline/executor.h"
#include "plugins/merge_rollup/offline/generator.h"

namespace tamp::merge_rollup {
namespace {

class MovePlugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return kMoveType; }

  Status Validate(const TableDefinition& table, const StringMap& task_config) const override {
    return ParseMoveConfig(table, task_config).status();
  }

  std::optional<std::string> Target(const TableDefinition& table) const override {
    return NameWithType(table.config.raw_name, TableType::kOffline);
  }

  Result<Plan> Generate(const PlanInput& input) const override { return PlanMove(input); }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    return MoveRows(order, context);
  }
};

}  // namespace

std::shared_ptr<const TaskPlugin> MakeMovePlugin() { return std::make_shared<MovePlugin>(); }

}  // namespace tamp::merge_rollup
