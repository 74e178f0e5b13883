#include "plugins/distinct_values/plugin.h"

#include "common/stream/kafka.h"
#include "plugins/distinct_values/config.h"
#include "plugins/distinct_values/executor.h"
#include "plugins/distinct_values/generator.h"
#include "plugins/distinct_values/seen_cache.h"

namespace tamp::distinct_values {
namespace {

class Plugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return kTaskType; }

  Status Validate(const TableDefinition& table, const StringMap& task_config) const override {
    TAMP_ASSIGN(const Config config, ParseConfig(table, task_config));
    return stream::CheckKafkaSettings(config.cluster);
  }

  Cadence Due(const TableState& table) const override {
    const auto block = table.config().tasks.find(kTaskType);
    const bool unscheduled =
        block != table.config().tasks.end() && Lookup(block->second, "schedule").value_or("").empty();
    return unscheduled ? Cadence::kContinuous : Cadence::kNever;
  }

  std::vector<StreamCluster> Sinks(const TableDefinition& table, const StringMap& task_config) const override {
    const Result<Config> config = ParseConfig(table, task_config);
    return config.ok() ? std::vector{config->cluster} : std::vector<StreamCluster>();
  }

  Result<Plan> Generate(const PlanInput& input) const override { return PlanFeed(input); }

  std::unique_ptr<LocalState> MakeLocalState() const override { return std::make_unique<SeenCache>(); }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    return Publish(order, context);
  }
};

}  // namespace

std::shared_ptr<const TaskPlugin> MakePlugin() { return std::make_shared<Plugin>(); }

}  // namespace tamp::distinct_values
