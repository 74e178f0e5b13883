#include <arrow/array/array_base.h>
#include <arrow/compute/exec.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>

#include "common/columnar/array_tools.h"
#include "common/columnar/arrays.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/conform.h"
#include "common/columnar/transform/evaluate.h"
#include "common/plugin/task_keys.h"
#include "plugins/segment_edit/edit.h"
#include "plugins/segment_edit/plugins.h"
#include "plugins/segment_edit/recipe.h"
#include "plugins/segment_edit/round.h"

namespace tamp::segment_edit {
namespace {

constexpr const char* kApplyFilterKey = "applyFilter";
constexpr int64_t kRefreshesPerRun = 20;

Result<Recipe> ReadRecipe(const TableDefinition& table, const StringMap& block) {
  TAMP_ASSIGN(const std::vector<std::string> doubts, CheckKeyNames(block, {kApplyFilterKey}));
  TAMP_ASSIGN(const bool applies_filter, TaskKeys{block}.Boolean(kApplyFilterKey, true));
  Recipe recipe = RecipeFor(table, applies_filter);
  recipe.doubts.insert(recipe.doubts.end(), doubts.begin(), doubts.end());
  return recipe;
}

// The batch itself if no null was filled.
Result<BatchPtr> WithFilled(const BatchPtr& batch, const std::string& name, const ArrayPtr& filled) {
  const int index = batch->schema()->GetFieldIndex(name);
  if (filled->null_count() == batch->column(index)->null_count()) return batch;
  return FromArrow(batch->SetColumn(index, arrow::field(name, filled->type()), filled));
}

Result<BatchPtr> Compute(const BatchPtr& batch, const Transform& transform, const Schema& schema) {
  const ArrayPtr stored = batch->GetColumnByName(transform.column);
  if (stored->null_count() == 0) return batch;
  const FieldSpec& field = *schema.Find(transform.column);
  BadValues bad;
  TAMP_ASSIGN(ArrayPtr computed, transform::Evaluate(transform.expression, *batch, schema, field, bad));
  std::erase_if(bad, [&](const BadValue& value) { return stored->IsValid(value.index); });
  TAMP_TRY(FirstProblem(bad, field));
  if (stored->null_count() < stored->length()) {
    TAMP_ASSIGN(const ArrayPtr given, Densify(stored));
    TAMP_ASSIGN(computed, Densify(computed));
    TAMP_ASSIGN(const arrow::Datum both, FromArrow(arrow::compute::CallFunction("coalesce", {given, computed})));
    computed = both.make_array();
  }
  return WithFilled(batch, transform.column, computed);
}

Result<BatchPtr> FillNulls(BatchPtr batch, const Recipe& recipe, const TableDefinition& table) {
  for (const Transform& transform : recipe.transforms) {
    TAMP_ASSIGN(batch, Compute(batch, transform, table.schema).In("the transform of " + Quoted(transform.column)));
  }
  for (const std::string& name : recipe.defaulted) {
    const ArrayPtr column = batch->GetColumnByName(name);
    if (column->null_count() == 0) continue;
    TAMP_ASSIGN(const ArrayPtr fill, MissingColumn(table, *table.schema.Find(name), 1));
    TAMP_ASSIGN(const ArrayPtr filled, ReplaceNulls(column, fill));
    TAMP_ASSIGN(batch, WithFilled(batch, name, filled));
  }
  return batch;
}

// A null may stand for a column that the table did not yet have, so such a row stays.
Result<std::vector<int32_t>> FilteredRows(const arrow::RecordBatch& batch, const Expression& filter,
                                          const Schema& schema) {
  TAMP_ASSIGN(std::vector<int32_t> rows, transform::RowsWhere(filter, batch, schema).In("filterFunction"));
  for (const std::string& name : ColumnsOf(filter)) {
    const ArrayPtr column = batch.GetColumnByName(name);
    std::erase_if(rows, [&](int32_t row) { return column->IsNull(row); });
  }
  return rows;
}

// The recipe and the table outlive it. The recipe gives defaults itself, after transforms have had their turn.
Edit EditFor(const Recipe& recipe, const TableDefinition& table) {
  Edit edit{.name_prefix = "refreshed",
            .mark = NoteFor(recipe.description),
            .reading = WithoutDefaults(table, recipe.defaulted),
            .columns = recipe.defaulted,
            .converts = true};
  for (const Transform& transform : recipe.transforms) {
    edit.columns.push_back(transform.column);
    std::ranges::move(ColumnsOf(transform.expression), std::back_inserter(edit.columns));
  }
  if (!edit.columns.empty()) edit.change = [&](const BatchPtr& batch) { return FillNulls(batch, recipe, table); };
  if (recipe.filter) {
    std::ranges::move(ColumnsOf(*recipe.filter), std::back_inserter(edit.columns));
    edit.remove = [&](const arrow::RecordBatch& batch) { return FilteredRows(batch, *recipe.filter, table.schema); };
  }
  return edit;
}

class RefreshPlugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return kRefreshType; }

  Status Validate(const TableDefinition& table, const StringMap& task_config) const override {
    return ReadRecipe(table, task_config).status();
  }

  Result<Plan> Generate(const PlanInput& input) const override {
    TAMP_ASSIGN(const Recipe recipe, ReadRecipe(*input.table.definition, input.task_config));
    if (recipe.filter && input.table.hold.held) return Conflict("the table is on hold, so no row is filtered out");
    const auto excuse = [](const Segment& segment, const TaskMark* mark) -> std::optional<Skip> {
      if (mark == nullptr) return std::nullopt;
      return Skip{segment.name, "UP_TO_DATE", "since " + FormatIso(mark->time)};
    };
    Plan plan{.warnings = recipe.doubts};
    const int64_t max_subtasks = TaskKeys{input.task_config}.MaxSubtasks(kRefreshesPerRun, plan.warnings);
    PlanRound(input, {kRefreshType, NoteFor(recipe.description), max_subtasks, excuse}, plan);
    return plan;
  }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    const TableDefinition& table = *order.definition;
    const auto block = table.config.tasks.find(kRefreshType);
    if (block == table.config.tasks.end()) return Invalid("the table no longer lists {}", kRefreshType);
    if (order.inputs.empty()) return Internal("the subtask has no input");
    TAMP_ASSIGN(Recipe recipe, ReadRecipe(table, block->second));
    recipe = RecipeForSegment(std::move(recipe), table, order.inputs.front());
    TAMP_ASSIGN(Proposal proposal, EditSegment(order, EditFor(recipe, table), context));
    if (!recipe.doubts.empty()) proposal.result["leftOut"] = recipe.doubts.front();
    proposal.warnings = std::move(recipe.doubts);
    return proposal;
  }
};

}  // namespace

std::shared_ptr<const TaskPlugin> MakeRefreshPlugin() { return std::make_shared<RefreshPlugin>(); }

}  // namespace tamp::segment_edit
