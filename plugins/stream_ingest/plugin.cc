#include "plugins/stream_ingest/plugin.h"

#include "common/columnar/json/record_columns.h"
#include "common/intake/avro_settings.h"
#include "common/stream/kafka.h"
#include "plugins/stream_ingest/executor.h"
#include "plugins/stream_ingest/generator.h"

namespace tamp::stream_ingest {
namespace {

class Plugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return kTaskType; }

  Status Validate(const TableDefinition& table, const StringMap& /*task_config*/) const override {
    if (!AppliesTo(table)) return Invalid("the table has no streamConfigs or streamConfigMaps");
    for (const StreamConfig& config : table.config.streams) {
      TAMP_TRY(stream::CheckKafkaSettings(config.source.cluster));
      if (config.avro) TAMP_TRY(intake::CheckAvroSettings(*config.avro));
    }
    return json::CheckRecordColumns(table.schema);
  }

  bool AppliesTo(const TableDefinition& table) const override { return !table.config.streams.empty(); }

  Cadence Due(const TableState& table) const override {
    return AppliesTo(*table.definition) ? Cadence::kContinuous : Cadence::kNever;
  }

  std::vector<StreamSource> Sources(const TableDefinition& table, const StringMap& /*task_config*/) const override {
    std::vector<StreamSource> sources;
    sources.reserve(table.config.streams.size());
    for (const StreamConfig& config : table.config.streams) sources.push_back(config.source);
    return sources;
  }

  Result<Plan> Generate(const PlanInput& input) const override { return PlanReads(input); }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    return Ingest(order, context, registries_);
  }

 private:
  // It is small. As a LocalState it would take an equal share of memory from the task types that need theirs.
  mutable Registries registries_;
};

}  // namespace

std::shared_ptr<const TaskPlugin> MakePlugin() { return std::make_shared<Plugin>(); }

}  // namespace tamp::stream_ingest
