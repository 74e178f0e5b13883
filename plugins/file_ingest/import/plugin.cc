#include "plugins/file_ingest/import/plugin.h"

#include "plugins/file_ingest/import/config.h"
#include "plugins/file_ingest/import/executor.h"
#include "plugins/file_ingest/import/generator.h"

namespace tamp::file_ingest {
namespace {

class ImportPlugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return kImportType; }

  Status Validate(const TableDefinition& table, const StringMap& task_config) const override {
    return ParseImportConfig(table, task_config).status();
  }

  std::vector<SourceFolder> Folders(const TableDefinition& table, const StringMap& task_config) const override {
    std::vector<SourceFolder> folders;
    if (const Result<ImportConfig> config = ParseImportConfig(table, task_config); config.ok()) {
      for (const ImportSource& source : config->sources) folders.push_back(source.folder);
    }
    return folders;
  }

  Result<Plan> Generate(const PlanInput& input) const override { return PlanImport(input); }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    return ImportFiles(order, context);
  }
};

}  // namespace

std::shared_ptr<const TaskPlugin> MakeImportPlugin() { return std::make_shared<ImportPlugin>(); }

}  // namespace tamp::file_ingest
