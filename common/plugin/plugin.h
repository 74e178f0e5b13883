#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/plugin/executor.h"
#include "common/plugin/generator.h"

namespace tamp {

// How a task type runs besides on request and on its schedule.
enum class Cadence : uint8_t {
  kNever,
  kWhenIdle,    // While no load is waiting, and for at most a fifth of the time.
  kContinuous,  // Whenever the table or its streams change, and as time passes. Few finished tasks stay listed.
};

// A task type. It holds no state of its own, and is called from several threads.
class TaskPlugin {
 public:
  virtual ~TaskPlugin() = default;

  // As table configs spell it. It holds no underscore.
  virtual std::string_view type() const = 0;

  // Checks a table's block for this type when the table or its schema is written. An error names the key.
  virtual Status Validate(const TableDefinition& table, const StringMap& task_config) const = 0;
  // Checks a valid block against Kafka, before the table is written. It may block for a few seconds. Only an Invalid
  // error refuses the table, so one can be made during an outage.
  virtual Status Inspect(const TableDefinition& /*table*/, const StringMap& /*task_config*/,
                         stream::Clusters& /*streams*/) const {
    return {};
  }

  // Whether the table has this type without listing it. It is then run when it is asked for by name, and when due.
  virtual bool AppliesTo(const TableDefinition& /*table*/) const { return false; }
  // How the table needs it now, though nobody has asked. It is called every second, so it has to be cheap.
  virtual Cadence Due(const TableState& /*table*/) const { return Cadence::kNever; }
  // The topics that it reads for the table. The leader watches them, and the table's work depends on their clusters.
  virtual std::vector<StreamSource> Sources(const TableDefinition& /*table*/, const StringMap& /*task_config*/) const {
    return {};
  }
  // The clusters that it writes to for the table. Its own subtasks wait while one is down, and no others do.
  virtual std::vector<StreamCluster> Sinks(const TableDefinition& /*table*/, const StringMap& /*task_config*/) const {
    return {};
  }
  // The folders that it loads files from. The leader lists them before it plans.
  virtual std::vector<SourceFolder> Folders(const TableDefinition& /*table*/, const StringMap& /*task_config*/) const {
    return {};
  }
  // The table that it moves rows to, by its name with its type. Its plugin state is stored there.
  virtual std::optional<std::string> Target(const TableDefinition& /*table*/) const { return std::nullopt; }

  // A pure function. With no new data, config or time, running its plans must lead to an empty plan.
  virtual Result<Plan> Generate(const PlanInput& input) const = 0;

  // For monitoring. It ignores claims, and should cost no more than a walk through the segments.
  virtual std::vector<Arrears> ArrearsOf(const PlanInput& /*input*/) const { return {}; }

  // Called once by each minion, as it starts.
  virtual std::unique_ptr<LocalState> MakeLocalState() const { return nullptr; }

  // Blocks. After an error no file that it wrote remains. An Invalid error ends the subtask without another attempt.
  virtual Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const = 0;
};

struct PluginSet {
  std::vector<std::shared_ptr<const TaskPlugin>> all;
  // The type among them that turns an uploaded file into segments. Tables do not list it, and nobody schedules it.
  std::string upload_type;

  const TaskPlugin* Find(std::string_view type) const {
    for (const auto& plugin : all) {
      if (plugin->type() == type) return plugin.get();
    }
    return nullptr;
  }

  const TaskPlugin* FindListable(std::string_view type) const { return type == upload_type ? nullptr : Find(type); }
};

}  // namespace tamp
