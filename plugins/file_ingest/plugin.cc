#include "plugins/file_ingest/plugin.h"

#include "plugins/file_ingest/load.h"
#include "plugins/file_ingest/reload.h"
#include "plugins/file_ingest/staging.h"

namespace tamp::file_ingest {
namespace {

Result<Proposal> LoadUpload(const WorkOrder& order, const ExecutionContext& context) {
  const std::optional<std::string> upload = Lookup(order.configs, kUploadFileKey);
  if (!upload) return Invalid("{} needs the config {}", kTaskType, kUploadFileKey);
  std::string name = Lookup(order.configs, kUploadNameKey).value_or("");
  if (name.empty()) name = "the upload";
  return LoadRows(order, context, name, [&](const RowSink& sink, Proposal& proposal) -> Status {
    InputFile input{.name = name, .options = order.configs};
    input.room = {context.memory_bytes / 4, context.scratch_dir, &context.cancelled};
    TAMP_ASSIGN(input.file, context.store.Open(order.PathOf(*upload)));
    const int64_t bytes = input.file->size();
    TAMP_ASSIGN(const auto reader, OpenInputFile(std::move(input), order.definition));
    while (true) {
      TAMP_TRY(CheckCancelled(context));
      context.report("reading", static_cast<int64_t>(reader->fraction_read() * static_cast<double>(bytes)), bytes);
      TAMP_ASSIGN(const BatchPtr batch, reader->Next());
      if (!batch) break;
      TAMP_TRY(sink(batch, reader->places()));
    }
    proposal.rows.dropped += reader->dropped_rows();
    proposal.rows.read += reader->dropped_rows();
    proposal.warnings = reader->warnings();
    return {};
  });
}

class Plugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return kTaskType; }

  Status Validate(const TableDefinition& /*table*/, const StringMap& /*task_config*/) const override { return {}; }

  // Its subtasks come from uploads and undeletes, not from a schedule.
  Result<Plan> Generate(const PlanInput& /*input*/) const override { return Plan(); }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    return order.undeletes.empty() ? LoadUpload(order, context) : Reload(order, context);
  }
};

}  // namespace

std::shared_ptr<const TaskPlugin> MakePlugin() { return std::make_shared<Plugin>(); }

}  // namespace tamp::file_ingest
