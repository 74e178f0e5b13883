#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "common/columnar/array_tools.h"
#include "common/columnar/transform/evaluate.h"
#include "common/plugin/task_keys.h"
#include "plugins/segment_edit/bounds.h"
#include "plugins/segment_edit/edit.h"
#include "plugins/segment_edit/plugins.h"
#include "plugins/segment_edit/round.h"

namespace tamp::segment_edit {
namespace {

constexpr const char* kFilterKey = "purgeFilter";
constexpr const char* kThresholdKey = "lastPurgeTimeThresholdPeriod";

struct PurgeConfig {
  Expression filter;
  std::string note;
  Millis threshold = std::chrono::days(14);
  int64_t max_subtasks = INT64_MAX;
  std::vector<std::string> doubts;
};

// A row of nulls shows all that is wrong with it whatever the values.
Status TryOnNulls(const Expression& filter, const Schema& schema) {
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (const std::string& name : ColumnsOf(filter)) {
    const FieldSpec* field = schema.Find(name);
    if (field == nullptr) return Invalid("the schema has no column {}; text goes in single quotes", Quoted(name));
    fields.push_back(arrow::field(name, StorageType(*field)));
    TAMP_ASSIGN(columns.emplace_back(), NullArray(StorageType(*field), 1));
  }
  if (columns.empty()) return Invalid("it reads no column, so it would remove all rows or none");
  return transform::RowsWhere(filter, *arrow::RecordBatch::Make(arrow::schema(fields), 1, columns), schema).status();
}

Result<PurgeConfig> ParsePurgeConfig(const TableDefinition& table, const StringMap& block) {
  const TaskKeys keys{block};
  PurgeConfig config;
  TAMP_ASSIGN(config.doubts, CheckKeyNames(block, {kFilterKey, kThresholdKey}));
  const std::optional<std::string> text = keys.Text(kFilterKey);
  if (!text) return Invalid("{} is required: an expression that is true of the rows to remove", kFilterKey);
  TAMP_ASSIGN(config.filter, ParseExpression(*text).In(kFilterKey));
  TAMP_TRY(TryOnNulls(config.filter, table.schema).In(kFilterKey));
  config.note = NoteFor(*text);
  TAMP_ASSIGN(const std::optional<Millis> threshold, keys.Period(kThresholdKey));
  config.threshold = threshold.value_or(config.threshold);
  config.max_subtasks = keys.MaxSubtasks(config.max_subtasks, config.doubts);
  return config;
}

class PurgePlugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return kPurgeType; }

  Status Validate(const TableDefinition& table, const StringMap& task_config) const override {
    return ParsePurgeConfig(table, task_config).status();
  }

  Result<Plan> Generate(const PlanInput& input) const override {
    const TableState& table = input.table;
    TAMP_ASSIGN(const PurgeConfig config, ParsePurgeConfig(*table.definition, input.task_config));
    if (table.hold.held) return Conflict("the table is on hold, so nothing is purged");
    const auto excuse = [&](const Segment& segment, const TaskMark* mark) -> std::optional<Skip> {
      if (mark != nullptr && input.now - mark->time < config.threshold)
        return Skip{segment.name, "RECENTLY_PURGED", "until " + FormatIso(mark->time + config.threshold)};
      if (MayMatch(config.filter, segment, table.definition->schema)) return std::nullopt;
      return Skip{segment.name, "NO_MATCH", "its statistics rule the filter out"};
    };
    Plan plan{.warnings = config.doubts};
    const std::vector<std::string> blocked =
        PlanRound(input, {kPurgeType, config.note, config.max_subtasks, excuse}, plan);
    // An empty plan would say that the rows are gone.
    if (blocked.empty() || !plan.subtasks.empty()) return plan;
    return Conflict("{} segment(s) cannot be purged yet: {}. Wait for that subtask, or retry or cancel it",
                    blocked.size(), blocked.front());
  }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    const TableDefinition& table = *order.definition;
    const auto block = table.config.tasks.find(kPurgeType);
    if (block == table.config.tasks.end()) return Invalid("the table no longer lists {}", kPurgeType);
    TAMP_ASSIGN(const PurgeConfig config, ParsePurgeConfig(table, block->second));
    const auto matches = [&](const arrow::RecordBatch& batch) {
      return transform::RowsWhere(config.filter, batch, table.schema).In(kFilterKey);
    };
    return EditSegment(order,
                       {.name_prefix = "purged",
                        .mark = config.note,
                        .reading = order.definition,
                        .columns = ColumnsOf(config.filter),
                        .remove = matches,
                        .removes_hidden_rows = true},
                       context);
  }
};

}  // namespace

std::shared_ptr<const TaskPlugin> MakePurgePlugin() { return std::make_shared<PurgePlugin>(); }

}  // namespace tamp::segment_edit
