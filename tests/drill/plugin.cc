// `tamp` with one more task type, DrillTask, whose subtasks do no work and misbehave to order. Its keys:
//   subtasks     how many each run plans
//   hangWhile    a path: while that file exists, a subtask neither ends nor heeds a cancellation
//   crashWhile   a path: while that file exists, a subtask takes 64 MB and then kills its process
//   note         a text that a subtask reads from the table's definition, and gives as its result
#include <csignal>
#include <filesystem>
#include <thread>

#include "cli/plugins.h"

namespace tamp::test {
namespace {

class DrillPlugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return "DrillTask"; }
  Status Validate(const TableDefinition& /*table*/, const StringMap& /*task_config*/) const override { return {}; }

  Result<Plan> Generate(const PlanInput& input) const override {
    const int64_t count = ParseInteger(Lookup(input.task_config, "subtasks").value_or("")).value_or(1);
    return Plan{.subtasks = std::vector(static_cast<size_t>(count), SubtaskSpec{.configs = input.task_config})};
  }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    const Instant started = WallClock();
    const auto holds = [&](const char* key) {
      const std::optional<std::string> path = Lookup(order.configs, key);
      return path && std::filesystem::exists(*path);
    };
    context.report("drilling", 0, 1);
    while (holds("hangWhile")) std::this_thread::sleep_for(Millis(10));
    if (holds("crashWhile")) {
      const std::string ballast(size_t{64} << 20, 'x');
      context.report("swelling", static_cast<int64_t>(ballast.find('y')), 0);
      std::this_thread::sleep_for(Millis(800));
      static_cast<void>(std::raise(SIGKILL));
    }
    Proposal proposal{.changes_rows = false, .result = {{"startedMs", std::to_string(EpochMs(started))}}};
    if (order.configs.contains("note"))
      proposal.result["note"] = order.definition->config.tasks.at("DrillTask").at("note");
    return proposal;
  }
};

[[maybe_unused]] const bool kAdded = (cli::AddPlugin(std::make_shared<DrillPlugin>()), true);

}  // namespace
}  // namespace tamp::test
