// BlankColumnsTask sets columns to null once their rows are old, so personal data can go long before the rows do.
//   columns     their names, separated by commas
//   olderThan   a period: a segment is rewritten once its newest row is that old. By default all are, at once
#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <set>

#include "common/base/checksum.h"
#include "common/base/log.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/ordered_rewrite.h"
#include "common/columnar/segment_reader.h"
#include "common/plugin/library.h"
#include "common/plugin/task_keys.h"

namespace blank_columns {
namespace {

using namespace tamp;

struct Settings {
  std::set<std::string> columns;
  std::optional<Millis> older_than;

  // A segment's name records which columns it has lost. That is how the generator knows when to stop.
  std::string NamePrefix() const {
    return fmt::format("blanked_{:016x}_", Checksum(Join({columns.begin(), columns.end()}, ",")));
  }
};

Status CheckMayBeNull(const TableDefinition& table, const std::string& column) {
  const FieldSpec* field = table.schema.Find(column);
  if (field == nullptr) return Invalid("{} is not in the schema", Quoted(column));
  if (field->not_null || table.FillValue(*field)) return Invalid("{} cannot hold nulls", Quoted(column));
  const TableConfig& config = table.config;
  const bool places_rows = column == config.time_column || table.IsKey(column) ||
                           std::ranges::count(config.sorted_columns, column) > 0 ||
                           std::ranges::count(config.partition_columns, column, &PartitionColumn::column) > 0;
  if (places_rows) return Invalid("{} is a time, key, sorted or partition column", Quoted(column));
  return {};
}

Result<Settings> ReadSettings(const TableDefinition& table, const StringMap& block) {
  if (table.config.indexes_keys()) return Invalid("upsert and dedup tables are not supported");
  const TaskKeys keys{block, ""};
  Settings settings;
  TAMP_ASSIGN(settings.older_than, keys.Period("olderThan"));
  for (const std::string& column : SplitCommaList(keys.Text("columns").value_or(""))) {
    TAMP_TRY(CheckMayBeNull(table, column).In("columns"));
    settings.columns.insert(column);
  }
  if (settings.columns.empty()) return Invalid("columns: name at least one");
  return settings;
}

class BlankingReader final : public BatchReader {
 public:
  BlankingReader(std::unique_ptr<BatchReader> rows, const Schema& schema, const Settings& settings)
      : rows_(std::move(rows)), schema_(schema), settings_(settings) {}

  Result<BatchPtr> Next() override {
    TAMP_ASSIGN(BatchPtr batch, rows_->Next());
    for (int index = 0; batch && index < batch->num_columns(); ++index) {
      const FieldSpec& field = schema_.fields[index];
      if (!settings_.columns.contains(field.name)) continue;
      TAMP_ASSIGN(const ArrayPtr nulls, FromArrow(arrow::MakeArrayOfNull(StorageType(field), batch->num_rows())));
      TAMP_ASSIGN(batch, FromArrow(batch->SetColumn(index, arrow::field(field.name, nulls->type()), nulls)));
    }
    return batch;
  }

 private:
  std::unique_ptr<BatchReader> rows_;
  const Schema& schema_;
  const Settings& settings_;
};

// The rows are the same ones in the same order, so they keep their ids. Keeping the rest stops other task types from
// taking the output for new data.
void InheritPlace(const Segment& input, Segment& output) {
  output.kept_ids = input.ids();
  output.partition = input.partition;
  output.partition_scheme = input.partition_scheme;
  output.merge_level = input.merge_level;
  output.minor_rewrites = input.minor_rewrites;
  output.created = input.created;
}

class BlankColumnsTask final : public TaskPlugin {
 public:
  std::string_view type() const override { return "BlankColumnsTask"; }

  Status Validate(const TableDefinition& table, const StringMap& task_config) const override {
    TAMP_TRY(CheckKeyNames(task_config, kKeys));
    return ReadSettings(table, task_config).status();
  }

  Result<Plan> Generate(const PlanInput& input) const override {
    TAMP_ASSIGN(const Settings settings, ReadSettings(*input.table.definition, input.task_config));
    Plan plan;
    TAMP_ASSIGN(plan.warnings, CheckKeyNames(input.task_config, kKeys));
    std::set<std::string_view> claimed;
    for (const UnfinishedSubtask& other : input.unfinished) {
      claimed.insert(other.spec->segments.begin(), other.spec->segments.end());
    }
    const std::string blanked = settings.NamePrefix();
    for (const auto& [name, segment] : input.table.segments) {
      const Instant newest = segment.time ? segment.time->end : segment.created;
      if (name.starts_with(blanked)) {
        plan.skipped.push_back({name, "ALREADY_BLANK", "this task type wrote it, for the same columns"});
      } else if (settings.older_than && newest > input.now - *settings.older_than) {
        plan.skipped.push_back({name, "TOO_RECENT", "until " + FormatIso(newest + *settings.older_than)});
      } else if (claimed.contains(name)) {
        plan.skipped.push_back({name, kClaimed, "another subtask has it"});
      } else {
        plan.subtasks.push_back({.segments = {name}, .configs = {{"columns", input.task_config.at("columns")}}});
      }
    }
    return plan;
  }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    TAMP_ASSIGN(const Settings settings, ReadSettings(*order.definition, order.configs));
    const Segment& input = order.inputs.front();
    const auto open = [&](size_t /*source*/, const ReadRoom& room) -> Result<std::unique_ptr<BatchReader>> {
      TAMP_ASSIGN(auto rows, OpenSegment(context.store, order.table_root, input, order.definition, {}, room));
      return std::make_unique<BlankingReader>(std::move(rows), order.definition->schema, settings);
    };
    const OrderedRewrite rewrite{.table = order.definition,
                                 .sources = 1,
                                 .open = open,
                                 .max_rows_per_segment = input.rows,
                                 .output_root = order.table_root,
                                 .name_prefix = settings.NamePrefix() + order.attempt_id + "_",
                                 .threads = context.threads,
                                 .memory_bytes = context.memory_bytes,
                                 .scratch_dir = context.scratch_dir,
                                 .report = [&](int64_t rows) { context.report("blanking", rows, input.rows); }};
    Proposal proposal{.removed = {input.name}};
    TAMP_ASSIGN(proposal.added, RewriteInOrder(rewrite, context.store, context.cancelled));
    for (Segment& output : proposal.added) {
      InheritPlace(input, output);
      proposal.rows.read += output.rows;
    }
    LogInfo("blanked {} in {}", order.configs.at("columns"), input.name);
    return proposal;
  }

 private:
  static inline const std::vector<std::string_view> kKeys{"columns", "olderThan"};
};

}  // namespace
}  // namespace blank_columns

TAMP_REGISTER_PLUGINS(std::make_shared<blank_columns::BlankColumnsTask>())
