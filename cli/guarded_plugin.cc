#include "cli/guarded_plugin.h"

#include <map>
#include <mutex>

#include "common/base/log.h"

namespace tamp::cli {
namespace {

// Stands in for a state that could not be made. Execute may rely on its state, so it is not called without one.
struct UnmadeState final : LocalState {
  explicit UnmadeState(Status failure) : cause(std::move(failure)) {}
  Status cause;
};

class GuardedPlugin final : public TaskPlugin {
 public:
  explicit GuardedPlugin(std::shared_ptr<const TaskPlugin> plugin)
      : plugin_(std::move(plugin)), type_(plugin_->type()) {}

  std::string_view type() const override { return type_; }

  Status Validate(const TableDefinition& table, const StringMap& task_config) const override {
    return Catching("Validate", [&] { return plugin_->Validate(table, task_config); });
  }

  Status Inspect(const TableDefinition& table, const StringMap& task_config, stream::Clusters& streams) const override {
    return OrElse(Status(), "Inspect", table, [&] { return plugin_->Inspect(table, task_config, streams); });
  }

  bool AppliesTo(const TableDefinition& table) const override {
    return OrElse(TaskPlugin::AppliesTo(table), "AppliesTo", table, [&] { return plugin_->AppliesTo(table); });
  }

  Cadence Due(const TableState& table) const override {
    return OrElse(TaskPlugin::Due(table), "Due", *table.definition, [&] { return plugin_->Due(table); });
  }

  std::vector<StreamSource> Sources(const TableDefinition& table, const StringMap& task_config) const override {
    return OrElse(TaskPlugin::Sources(table, task_config), "Sources", table,
                  [&] { return plugin_->Sources(table, task_config); });
  }

  std::vector<StreamCluster> Sinks(const TableDefinition& table, const StringMap& task_config) const override {
    return OrElse(TaskPlugin::Sinks(table, task_config), "Sinks", table,
                  [&] { return plugin_->Sinks(table, task_config); });
  }

  std::vector<SourceFolder> Folders(const TableDefinition& table, const StringMap& task_config) const override {
    return OrElse(TaskPlugin::Folders(table, task_config), "Folders", table,
                  [&] { return plugin_->Folders(table, task_config); });
  }

  std::optional<std::string> Target(const TableDefinition& table) const override {
    return OrElse(TaskPlugin::Target(table), "Target", table, [&] { return plugin_->Target(table); });
  }

  Result<Plan> Generate(const PlanInput& input) const override {
    return Catching("Generate", [&] { return plugin_->Generate(input); });
  }

  std::vector<Arrears> ArrearsOf(const PlanInput& input) const override {
    return OrElse(TaskPlugin::ArrearsOf(input), "ArrearsOf", *input.table.definition,
                  [&] { return plugin_->ArrearsOf(input); });
  }

  std::unique_ptr<LocalState> MakeLocalState() const override {
    std::unique_ptr<LocalState> state;
    const Status made = Catching("MakeLocalState", [&] {
      state = plugin_->MakeLocalState();
      return Status();
    });
    if (made.ok()) return state;
    LogError("{} cannot run on this minion: {}", type_, made.message());
    return std::make_unique<UnmadeState>(made);
  }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    if (const auto* unmade = dynamic_cast<const UnmadeState*>(context.local_state)) return unmade->cause;
    return Catching("Execute", [&] { return plugin_->Execute(order, context); });
  }

 private:
  template <typename Answer, typename Call>
  Answer OrElse(Answer answer, std::string_view method, const TableDefinition& table, const Call& call) const {
    const Status called = Catching(method, [&] {
      answer = call();
      return Status();
    });
    if (!called.ok() && IsTimeToLog(method)) {
      LogError({.table = table.config.name}, "{} on {}: {}", type_, table.config.name, called.message());
    }
    return answer;
  }

  // Some methods are called every second, for every table.
  bool IsTimeToLog(std::string_view method) const {
    const auto now = std::chrono::steady_clock::now();
    const std::lock_guard lock(mutex_);
    auto& quiet_until = quiet_until_[method];
    if (now < quiet_until) return false;
    quiet_until = now + std::chrono::minutes(1);
    return true;
  }

  const std::shared_ptr<const TaskPlugin> plugin_;
  const std::string type_;
  mutable std::mutex mutex_;
  mutable std::map<std::string_view, std::chrono::steady_clock::time_point> quiet_until_;
};

}  // namespace

std::shared_ptr<const TaskPlugin> GuardPlugin(std::shared_ptr<const TaskPlugin> plugin) {
  return std::make_shared<GuardedPlugin>(std::move(plugin));
}

}  // namespace tamp::cli
