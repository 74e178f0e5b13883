#include "plugins/segment_edit/recipe.h"

#include <algorithm>
#include <set>

namespace tamp::segment_edit {
namespace {

constexpr int kMaxInlinedNodes = 2'000;

// Whether the column decides which row wins, where a row lies or when it expires.
bool PlacesRows(const TableDefinition& table, const std::string& column) {
  const TableConfig& config = table.config;
  const bool decides = config.upsert && (config.upsert->Compares(column) || config.upsert->delete_column == column ||
                                         config.upsert->out_of_order_column == column);
  return decides || table.IsKey(column) || config.time_column == column ||
         std::ranges::count(config.sorted_columns, column) > 0 ||
         std::ranges::count(config.partition_columns, column, &PartitionColumn::column) > 0;
}

bool IsErasedByMerges(const TableConfig& config, const std::string& column) {
  for (const auto& [type, block] : config.tasks) {
    for (const auto& [key, value] : block) {
      if (key.ends_with("eraseDimensionValues") && std::ranges::count(SplitCommaList(value), column) > 0) return true;
    }
  }
  return false;
}

// Puts each transform whose result is not stored in the place of its name.
Result<Expression> OverStoredColumns(Expression expression, const TableDefinition& table, int& nodes) {
  if (++nodes > kMaxInlinedNodes) return Invalid("it rests on too many other transforms");
  if (expression.kind == Expression::Kind::kColumn && table.schema.Find(expression.text) == nullptr) {
    const std::vector<Transform>& transforms = table.pipeline->transforms;
    const auto source = std::ranges::find(transforms, expression.text, &Transform::column);
    if (source == transforms.end()) return Invalid("it reads {}, which is not stored", Quoted(expression.text));
    return OverStoredColumns(source->expression, table, nodes);
  }
  for (Expression& argument : expression.arguments) {
    TAMP_ASSIGN(argument, OverStoredColumns(std::move(argument), table, nodes));
  }
  return expression;
}

// The columns that it reads, and those that the transforms compute them from.
std::set<std::string> ColumnsBehind(const Expression& expression, const std::vector<Transform>& transforms) {
  std::set<std::string> columns;
  std::ranges::move(ColumnsOf(expression), std::inserter(columns, columns.end()));
  for (auto each = transforms.rbegin(); each != transforms.rend(); ++each) {
    if (columns.contains(each->column))
      std::ranges::move(ColumnsOf(each->expression), std::inserter(columns, columns.end()));
  }
  return columns;
}

// A row must not be removed for a value that it did not come with.
Result<Expression> StoredFilter(const TableDefinition& table, const std::vector<Transform>& transforms) {
  if (table.config.upsert && table.config.upsert->partial) return Invalid("a partial upsert's rows are merged ones");
  int nodes = 0;
  TAMP_ASSIGN(Expression filter, OverStoredColumns(*table.pipeline->filter, table, nodes));
  const std::set<std::string> columns = ColumnsBehind(filter, transforms);
  if (columns.empty()) return Invalid("it reads no column");
  for (const std::string& name : columns) {
    const FieldSpec& field = *table.schema.Find(name);
    if (table.FillValue(field) || field.max_length)
      return Invalid("it rests on {}, whose default or maxLength may have changed the values", Quoted(name));
  }
  return filter;
}

void AddFilter(const TableDefinition& table, Recipe& recipe) {
  Result<Expression> filter = StoredFilter(table, recipe.transforms);
  if (!filter.ok()) {
    recipe.doubts.push_back("filterFunction is not applied to stored rows: " + filter.status().message());
    return;
  }
  recipe.filter = std::move(*filter);
}

void AddTransforms(const TableDefinition& table, Recipe& recipe) {
  for (const auto& [column, expression] : table.pipeline->transforms) {
    if (table.schema.Find(column) == nullptr || PlacesRows(table, column) || IsErasedByMerges(table.config, column))
      continue;
    int nodes = 0;
    Result<Expression> stored = OverStoredColumns(expression, table, nodes);
    if (stored.ok()) {
      recipe.transforms.push_back({column, std::move(*stored)});
    } else {
      recipe.doubts.push_back(fmt::format("the transform of {} is not applied to stored rows: {}", Quoted(column),
                                          stored.status().message()));
    }
  }
}

// Only a level that the table still lists, among others that neither roll up nor round, is known to keep values.
bool MayHaveMergedValues(const TableConfig& config, const Segment& segment) {
  if (!segment.merge_level) return false;
  const auto block = config.tasks.find("MergeRollupTask");
  if (block == config.tasks.end() || !block->second.contains(*segment.merge_level + ".bucketTimePeriod")) return true;
  return std::ranges::any_of(block->second, [](const auto& entry) {
    const auto& [key, value] = entry;
    return (key.ends_with(".mergeType") && EqualsIgnoreCase(Trim(value), "rollup")) ||
           key.ends_with(".roundBucketTimePeriod");
  });
}

std::string Spelled(const Expression& expression) {
  std::string text = fmt::format("{}{}(", static_cast<int>(expression.kind), PercentEncode(expression.text));
  for (const Expression& argument : expression.arguments) text += Spelled(argument);
  return text + ")";
}

std::string DescribeRecipe(const TableDefinition& table, const Recipe& recipe) {
  std::string text = recipe.filter ? Spelled(*recipe.filter) : "";
  for (const auto& [column, expression] : recipe.transforms) text += "|" + PercentEncode(column) + Spelled(expression);
  for (const FieldSpec& field : table.schema.fields) {
    const std::optional<std::string> fill = table.FillValue(field);
    text += fmt::format("|{}:{}:{}:{}:{}{}", PercentEncode(field.name), DataTypeName(field.type), field.multi_value,
                        field.precision, field.scale, fill ? "=" + PercentEncode(*fill) : "");
  }
  return text;
}

}  // namespace

Recipe RecipeFor(const TableDefinition& table, bool applies_filter) {
  Recipe recipe;
  if (table.pipeline) AddTransforms(table, recipe);
  if (table.pipeline && table.pipeline->filter && applies_filter) AddFilter(table, recipe);
  for (const FieldSpec& field : table.schema.fields) {
    if (table.FillValue(field) && !PlacesRows(table, field.name)) recipe.defaulted.push_back(field.name);
  }
  recipe.description = DescribeRecipe(table, recipe);
  return recipe;
}

Recipe RecipeForSegment(Recipe recipe, const TableDefinition& table, const Segment& segment) {
  recipe.doubts.clear();
  if (!MayHaveMergedValues(table.config, segment)) return recipe;
  const std::vector<Transform> all = recipe.transforms;
  const auto is_dimension = [&](const std::string& name) {
    return table.schema.Find(name)->kind == FieldKind::kDimension;
  };
  const auto leaves_out = [&](const std::string& what, const Expression& expression) {
    if (std::ranges::all_of(ColumnsBehind(expression, all), is_dimension)) return false;
    recipe.doubts.push_back(
        fmt::format("{} is not applied to {}, whose metrics and times may be merged ones", what, segment.name));
    return true;
  };
  std::erase_if(recipe.transforms, [&](const Transform& transform) {
    return leaves_out("the transform of " + Quoted(transform.column), {Expression::Kind::kColumn, transform.column});
  });
  if (recipe.filter && leaves_out("filterFunction", *recipe.filter)) recipe.filter.reset();
  return recipe;
}

}  // namespace tamp::segment_edit
