#include "controller/admin.h"

#include <algorithm>

#include "common/base/cron.h"
#include "common/base/log.h"
#include "common/catalog/layout.h"
#include "common/model/key_ledger.h"
#include "controller/needs.h"
#include "controller/retention_plan.h"
#include "controller/scheduler.h"
#include "controller/stream_plan.h"

namespace tamp::controller {
namespace {

constexpr size_t kMaxReasonBytes = 1000;

Commit Redefine(const TableState& table, DefinitionPtr definition) {
  return {.operation = Operation::kDefine,
          .author = kRestAuthor,
          .definition = std::move(definition),
          .positions = ResumedByRedefinition(table)};
}

std::string FormatOf(const FieldSpec& field) { return field.time_format ? field.time_format->canonical() : ""; }

std::string Describe(const RetentionLoss& loss) {
  return fmt::format("{} expire {} of the table's {} rows, in {} segment(s){}", loss.certain ? "would" : "could",
                     loss.rows, loss.table_rows, loss.segments,
                     loss.certain ? "" : ", as their times are not recorded");
}

Status CheckNoColumnReturns(const TableState& table, const Schema& next) {
  for (const FieldSpec& field : next.fields) {
    if (!table.removed_columns.contains(ToLower(field.name))) continue;
    return Invalid(
        "it once had a column {}, which older files may still hold. Its values would come back, or if their type "
        "differs, make those files unreadable: choose another name, or pass force=true",
        Quoted(field.name));
  }
  return {};
}

std::optional<StringMap> WorkSettings(const TableConfig& config, const std::string& task_type) {
  const auto block = config.tasks.find(task_type);
  if (block == config.tasks.end()) return std::nullopt;
  StringMap settings = block->second;
  for (const char* key : {kScheduleKey, kHealthUrlsKey, kIgnoreHealthKey}) settings.erase(key);
  return settings;
}

}  // namespace

Admin::Admin(Term& term, Tables& tables, TaskQueue& queue, Sweeper& sweeper, Schemas schemas)
    : term_(term), tables_(tables), queue_(queue), sweeper_(sweeper), schemas_(std::move(schemas)) {}

Result<const Schema*> Admin::FindSchema(std::string_view name) const {
  const auto found = schemas_.find(name);
  if (found == schemas_.end()) return NotFound("schema {} does not exist", Quoted(name));
  return &found->second;
}

std::vector<const TableState*> Admin::TablesUsing(std::string_view schema) const {
  std::vector<const TableState*> tables;
  for (const TableType type : {TableType::kOffline, TableType::kRealtime}) {
    if (const TableState* table = tables_.Find(NameWithType(schema, type))) tables.push_back(table);
  }
  return tables;
}

Status Admin::PutSchema(const Schema& schema, bool force) {
  const auto stored = schemas_.find(schema.name);
  const bool exists = stored != schemas_.end();
  if (exists && stored->second.document == schema.document) return {};
  if (exists && !force) TAMP_TRY(CheckCompatible(stored->second, schema));

  std::map<std::string, DefinitionPtr> definitions;  // By table root.
  for (const TableState* table : TablesUsing(schema.name)) {
    const std::string context = fmt::format("the schema does not fit table {}", table->name());
    TAMP_ASSIGN(DefinitionPtr next, DefineTable(schema, table->config()).In(context));
    if (CheckTasks(*table->definition).ok()) TAMP_TRY(CheckTasks(*next).In(context));
    TAMP_TRY(CheckTimeColumnKept(*table, *next).In(context));
    TAMP_TRY(CheckKeysKept(*table, *next).In(context));
    if (!force) TAMP_TRY(CheckNoColumnReturns(*table, schema).In(context));
    definitions[table->root] = std::move(next);
  }

  const std::string node = layout::SchemaNode(schema.name);
  Transaction ops{exists ? Op::Set(node, Encode(schema)) : Op::Create(node, Encode(schema))};
  for (const auto& [root, definition] : definitions) {
    Result<Transaction> commit = tables_.Stage(root, Redefine(*tables_.FindByRoot(root), definition));
    std::ranges::move(*commit, std::back_inserter(ops));
  }
  schemas_[schema.name] = schema;
  term_.journal.Submit(std::move(ops));
  return {};
}

Status Admin::DeleteSchema(std::string_view name) {
  TAMP_TRY(FindSchema(name));
  if (const auto users = TablesUsing(name); !users.empty()) {
    return Conflict("schema {} is used by table {}", Quoted(name), users.front()->name());
  }
  term_.journal.Submit({Op::Delete(layout::SchemaNode(name))});
  schemas_.erase(schemas_.find(name));
  return {};
}

Result<DefinitionPtr> Admin::Define(TableConfig config, bool check_tasks) const {
  const Result<const Schema*> schema = FindSchema(config.raw_name);
  if (!schema.ok()) return Invalid("{}: create it before the table", schema.status().message());
  for (const TableState* twin : TablesUsing(config.raw_name)) {
    if (twin->name() != config.name && twin->config().time_column != config.time_column) {
      return Invalid("segmentsConfig.timeColumnName must be the same as in {}", twin->name());
    }
  }
  TAMP_ASSIGN(DefinitionPtr definition, DefineTable(**schema, std::move(config)));
  if (check_tasks) TAMP_TRY(CheckTasks(*definition));
  return definition;
}

Status Admin::CheckTasks(const TableDefinition& table) const {
  for (const auto& [type, block] : table.config.tasks) {
    const TaskPlugin* plugin = term_.plugins.FindListable(type);
    if (plugin == nullptr) return Invalid("task.taskTypeConfigsMap: the task type {} is not supported", Quoted(type));
    if (const std::string cron = Lookup(block, kScheduleKey).value_or(""); !cron.empty()) {
      TAMP_TRY(CronSchedule::Parse(cron).In(kScheduleKey).In(type));
    }
    TAMP_TRY(CheckHealthKeys(block).In(type));
  }
  for (const auto& plugin : term_.plugins.all) {
    if (const StringMap* block = BlockFor(table, *plugin)) TAMP_TRY(plugin->Validate(table, *block).In(plugin->type()));
  }
  return {};
}

// Segments record their time range when they are written. Under another column or format, retention would go by
// times that the rows no longer have.
Status Admin::CheckTimeColumnKept(const TableState& table, const TableDefinition& next) const {
  const FieldSpec* before = table.definition->time_field();
  const bool empty = table.segments.empty() && std::ranges::all_of(table.replacements, [](const auto& entry) {
                       return entry.second.segments.empty();
                     });
  if (before == nullptr || (empty && queue_.Unfinished(table.root).empty())) return {};
  const FieldSpec* after = next.time_field();
  if (after != nullptr && after->name == before->name && FormatOf(*after) == FormatOf(*before)) return {};
  return Invalid("timeColumnName {} and its format cannot change while the table has rows", Quoted(before->name));
}

Status Admin::UpdateTable(DefinitionPtr definition, bool force) {
  const TableConfig& config = definition->config;
  TAMP_ASSIGN(const TableState* table, tables_.ResolveOne(config.name));
  if (config.document == table->config().document && config.variables == table->config().variables) return {};
  TAMP_TRY(CheckTimeColumnKept(*table, *definition));
  TAMP_TRY(CheckKeysKept(*table, *definition));
  if (const auto setting = ChangedKeySetting(table->config(), config); setting && !force) {
    return Invalid("{} changes only with force=true, and rows that are loaded already stay as they were decided",
                   *setting);
  }
  const RetentionLoss loss = LossUnder(*table, term_.config, config, term_.config, term_.Now());
  if (!force && loss.large()) return Conflict("this retention {}; pass force=true to accept that", Describe(loss));
  DropOutdatedSubtasks(*table, config);
  return tables_.Append(table->root, Redefine(*table, std::move(definition)));
}

// A subtask keeps the settings that it was planned with, so a mistake in them would outlive its correction.
void Admin::DropOutdatedSubtasks(const TableState& table, const TableConfig& next) {
  for (const Subtask* subtask : queue_.Claimants(table.root)) {
    const std::optional<StringMap> before = WorkSettings(table.config(), subtask->task.type);
    const std::optional<StringMap> after = WorkSettings(next, subtask->task.type);
    if (before == after || (after && subtask->attempts > 0 && !subtask->parked)) continue;
    queue_.Finish(subtask->id, {SubtaskState::kDropped, Conflict("the table's settings for its task type changed")});
  }
}

Status Admin::DeleteTables(const std::vector<const TableState*>& tables, std::optional<Millis> keep_files_for,
                           bool ignore_running) {
  for (const TableState* table : tables) {
    TAMP_TRY(CheckNotOnHold(*table));
    for (const Subtask* subtask : queue_.Unfinished(table->root)) {
      if (subtask->state != SubtaskState::kRunning || ignore_running || subtask->task.triggered_by == kDueTrigger)
        continue;
      return Invalid("{} is running on {}: wait for it, or pass ignoreActiveTasks=true", subtask->name, table->name());
    }
  }
  for (const TableState* table : tables) {
    const std::string root = table->root;
    for (const Subtask* subtask : queue_.Claimants(root)) {
      queue_.Finish(subtask->id, {SubtaskState::kDropped, NotFound("the table was deleted")});
    }
    Commit commit{
        .operation = Operation::kDrop, .author = kRestAuthor, .keep_removed_for = keep_files_for, .changes_rows = true};
    for (const auto& [name, segment] : table->segments) commit.removed.push_back(name);
    LogInfo(About{table->name()}, "deleting table {}", table->name());
    TAMP_TRY(tables_.Append(root, std::move(commit)));
    sweeper_.Sweep(root, Sweeper::Reach::kRemoved);
  }
  return {};
}

Status Admin::DeleteSegments(const TableState& table, std::vector<std::string> names,
                             std::optional<Millis> keep_files_for) {
  TAMP_TRY(CheckNotOnHold(table));
  const std::set<std::string> distinct(names.begin(), names.end());
  names.assign(distinct.begin(), distinct.end());
  for (const std::string& name : names) {
    if (!table.segments.contains(name)) return NotFound("table {} has no segment {}", table.name(), Quoted(name));
  }
  if (names.empty()) return {};
  Commit commit{.operation = Operation::kDelete,
                .author = kRestAuthor,
                .removed = names,
                .keep_removed_for = keep_files_for,
                .changes_rows = true,
                .keys = SignalsOfRemoval(table, names)};
  TAMP_TRY(CheckCommit(table, commit));
  LogInfo(About{table.name()}, "deleting {} segment(s) of {}", names.size(), table.name());
  queue_.DropClaimants(table.root, names, "was deleted");
  TAMP_TRY(tables_.Append(table.root, std::move(commit)));
  sweeper_.Sweep(table.root, Sweeper::Reach::kRemoved);
  return {};
}

Status Admin::Hold(const TableState& table, std::string reason) {
  if (reason.size() > kMaxReasonBytes) return Invalid("the reason is longer than {} bytes", kMaxReasonBytes);
  if (table.hold.held && (reason.empty() || reason == table.hold.reason)) return {};
  const TableHold hold{true, std::move(reason), table.hold.held ? table.hold.time : term_.Now()};
  TAMP_TRY(tables_.Append(table.root, {.author = kRestAuthor, .hold = hold}));
  LogInfo(About{table.name()}, "{} is on hold: {}", table.name(), Quoted(hold.reason));
  sweeper_.OnHoldChanged(table);
  return {};
}

Status Admin::Release(const TableState& table) {
  if (!table.hold.held) return {};
  TAMP_TRY(tables_.Append(table.root, {.author = kRestAuthor, .hold = TableHold()}));
  LogInfo(About{table.name()}, "{} is no longer on hold", table.name());
  sweeper_.OnHoldChanged(table);
  return {};
}

Result<std::vector<std::string>> Admin::SetClusterConfig(ClusterConfig config) {
  TAMP_TRY(ReadSettings(config));
  std::vector<std::string> warnings = UnusableAttemptLimits(config);
  for (const TableState* table : tables_.Named()) {
    const RetentionLoss loss = LossUnder(*table, term_.config, table->config(), config, term_.Now());
    if (loss.rows > 0)
      warnings.push_back(fmt::format("in {}, the next retention run {}", table->name(), Describe(loss)));
  }
  for (const std::string& warning : warnings) LogWarning("the cluster config changed: {}", warning);
  term_.config = std::move(config);
  term_.on_reconfigured();
  term_.journal.Submit({Op::Set(layout::kClusterConfig, Encode(term_.config))});
  return warnings;
}

}  // namespace tamp::controller
