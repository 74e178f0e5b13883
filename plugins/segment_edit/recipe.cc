#include "plugins/segment_edit/recipe.h"

#include <algorithm>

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

// A row must not be removed for a value that it did not come with.
Result<Expression> StoredFilter(const TableDefinition& table) {
  if (table.config.upsert && table.config.upsert->partial) return Invalid("a partial upsert's rows are merged ones");
  int nodes = 0;
  TAMP_ASSIGN(Expression filter, OverStoredColumns(*table.pipeline->filter, table, nodes));
  const std::vector<std::string> columns = ColumnsOf(filter);
  if (columns.empty()) return Invalid("it reads no column");
  for (const std::string& name : columns) {
    const FieldSpec& field = *table.schema.Find(name);
    if (table.FillValue(field) || field.max_length)
      return Invalid("it reads {}, whose default or maxLength may have changed the values", Quoted(name));
  }
  return filter;
}

void AddFilter(const TableDefinition& table, Recipe& recipe) {
  Result<Expression> filter = StoredFilter(table);
  if (!filter.ok()) {
    recipe.doubts.push_back("filterFunction is not applied to stored rows: " + filter.status().message());
    return;
  }
  recipe.filters_merged = std::ranges::all_of(ColumnsOf(*filter), [&](const std::string& name) {
    return table.schema.Find(name)->kind == FieldKind::kDimension;
  });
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

}  // namespace tamp::segment_edit
