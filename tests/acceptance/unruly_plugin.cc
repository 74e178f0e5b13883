// A plugin library for test_plugins.py. The variable UNRULY_TYPE names its task type, and UNRULY_FAULT says what goes
// wrong as a server starts. A table's key `throwIn` lists the methods that throw for it.
#include <cstdlib>
#include <stdexcept>

#include "common/plugin/library.h"

namespace tamp::test {
namespace {

std::string Variable(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value == nullptr ? fallback : value;
}

bool HasFault(std::string_view fault) { return Variable("UNRULY_FAULT", "") == fault; }

class UnrulyPlugin final : public TaskPlugin {
 public:
  std::string_view type() const override {
    if (HasFault("type")) throw std::runtime_error("no name");
    return type_;
  }

  Status Validate(const TableDefinition& table, const StringMap& /*task_config*/) const override {
    ThrowIfAsked(table, "Validate");
    return {};
  }

  Status Inspect(const TableDefinition& table, const StringMap& task_config,
                 stream::Clusters& /*streams*/) const override {
    ThrowIfAsked(table, "Inspect");
    return task_config.contains("refuse") ? Invalid("refused on inspection") : Status();
  }

  bool AppliesTo(const TableDefinition& table) const override {
    if (table.config.raw_name == "bystander") throw std::runtime_error("AppliesTo is unruly");
    return false;
  }

  Cadence Due(const TableState& table) const override {
    ThrowIfAsked(*table.definition, "Due");
    return Cadence::kNever;
  }

  std::vector<StreamSource> Sources(const TableDefinition& table, const StringMap& /*task_config*/) const override {
    ThrowIfAsked(table, "Sources");
    return {};
  }

  std::vector<StreamCluster> Sinks(const TableDefinition& table, const StringMap& /*task_config*/) const override {
    ThrowIfAsked(table, "Sinks");
    return {};
  }

  Result<Plan> Generate(const PlanInput& input) const override {
    ThrowIfAsked(*input.table.definition, "Generate");
    return Plan{.subtasks = {SubtaskSpec{}}};
  }

  std::vector<Arrears> ArrearsOf(const PlanInput& input) const override {
    ThrowIfAsked(*input.table.definition, "ArrearsOf");
    return {};
  }

  std::unique_ptr<LocalState> MakeLocalState() const override {
    if (HasFault("state")) throw std::runtime_error("no room");
    return std::make_unique<LocalState>();
  }

  Result<Proposal> Execute(const WorkOrder& /*order*/, const ExecutionContext& context) const override {
    if (context.local_state == nullptr) return Invalid("the state is missing");
    throw 42;
  }

 private:
  void ThrowIfAsked(const TableDefinition& table, const std::string& method) const {
    const auto block = table.config.tasks.find(type_);
    if (block == table.config.tasks.end()) return;
    if (Lookup(block->second, "throwIn").value_or("").find(method) == std::string::npos) return;
    throw std::runtime_error(method + " is unruly");
  }

  const std::string type_ = Variable("UNRULY_TYPE", "UnrulyTask");
};

PluginList MakePlugins() {
  if (HasFault("throw")) throw std::runtime_error("no licence");
  if (HasFault("null")) return {nullptr};
  if (HasFault("none")) return {};
  return {std::make_shared<UnrulyPlugin>()};
}

[[maybe_unused]] const bool kInitialized = HasFault("initializer") ? throw std::runtime_error("too early") : true;

}  // namespace
}  // namespace tamp::test

TAMP_REGISTER_PLUGINS(tamp::test::MakePlugins())
