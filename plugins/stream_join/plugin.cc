#include "plugins/stream_join/plugin.h"

#include "common/columnar/json/record_columns.h"
#include "common/stream/kafka.h"
#include "plugins/stream_join/changelog_topic.h"
#include "plugins/stream_join/executor.h"
#include "plugins/stream_join/generator.h"

namespace tamp::stream_join {
namespace {

constexpr Millis kInspectionTime = std::chrono::seconds(2);

class Plugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return kTaskType; }

  Status Validate(const TableDefinition& table, const StringMap& task_config) const override {
    TAMP_ASSIGN(const Config config, ParseConfig(table, task_config));
    TAMP_TRY(stream::CheckKafkaSettings(config.cluster()));
    return json::CheckRecordColumns(table.schema);
  }

  // Refused credentials, like a topic that is yet to be made, are no reason to refuse a table.
  Status Inspect(const TableDefinition& table, const StringMap& task_config, stream::Clusters& streams) const override {
    TAMP_ASSIGN(const Config config, ParseConfig(table, task_config));
    const auto cluster = streams.Get(config.cluster());
    BySide<int64_t> partitions;
    for (const Side side : kSides) {
      const Result<stream::TopicInfo> info = cluster->Describe(config.topic(side), {}, kInspectionTime);
      if (!info.ok()) return {};
      partitions[side] = std::ssize(*info);
    }
    TAMP_TRY(CheckCoPartitioned(config, partitions));
    if (config.changelog_topic.empty()) return {};
    const Result<StringMap> settings = streams.GetOutlet(config.cluster())->TopicSettings(config.changelog_topic);
    return settings.ok() ? CheckNotCompacted(config.changelog_topic, *settings) : Status();
  }

  Cadence Due(const TableState& table) const override {
    return table.config().tasks.contains(kTaskType) ? Cadence::kContinuous : Cadence::kNever;
  }

  std::vector<StreamSource> Sources(const TableDefinition& table, const StringMap& task_config) const override {
    const Result<Config> config = ParseConfig(table, task_config);
    if (!config.ok()) return {};
    return {config->streams[Side::kLeft].source, config->streams[Side::kRight].source};
  }

  Result<Plan> Generate(const PlanInput& input) const override { return PlanJoins(input); }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    return JoinPartition(order, context);
  }
};

}  // namespace

std::shared_ptr<const TaskPlugin> MakePlugin() { return std::make_shared<Plugin>(); }

}  // namespace tamp::stream_join
