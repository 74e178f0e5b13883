#include "cli/guarded_plugin.h"

#include <map>
#include <mutex>

#include "common/base/log.h"

namespace tamp::cli {
namespace {

class GuardedPlugin final : public TaskPlugin {
 public:
  explicit GuardedPlugin(std::shared_ptr<const TaskPlugin> plugin)
      : plugin_(std::move(plugin)), type_(plugin_->type()) {}

  std::string_view type() const override { return type_; }

  Status Validate(const TableDefinition& table, const StringMap& task_config) const override {
    return Catching("Validate", [&] { return plugin_->Validate(table, task_config); });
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

  Result<Plan> Generate(const PlanInput& input) const override {
    return Catching("Generate", [&] { return plugin_->Generate(input); });
  }

  std::vector<Arrears> ArrearsOf(const PlanInput& input) const override {
    return OrElse(TaskPlugin::ArrearsOf(input), "ArrearsOf", *input.table.definition,
                  [&] { return plugin_->ArrearsOf(input); });
  }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    return Catching("Execute", [&] { return plugin_->Execute(order, context); });
  }

 private:
  template <typename Answer, typename Call>
  Answer OrElse(Answer fallback, std::string_view method, const TableDefinition& table, const Call& call) const {
    Result<Answer> answer = Catching(method, [&]() -> Result<Answer> { return call(); });
    if (answer.ok()) return std::move(*answer);
    if (IsTimeToLog(method)) {
      LogError({.table = table.config.name}, "{} on {}: {}", type_, table.config.name, answer.status().message());
    }
    return fallback;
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
