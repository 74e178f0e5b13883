#include "common/columnar/transform/source_fields.h"

#include <algorithm>
#include <set>

#include "common/columnar/column_match.h"
#include "common/model/pipeline_config.h"

namespace tamp::transform {
namespace {

// A file's user_id fills the column userId. If an expression's user_id were a field of its own, it would take the
// values away from that column. Leading underscores do tell names apart, as in _id and __key.
const FieldSpec* ColumnMeantBy(const std::string& name, const TableDefinition& table) {
  if (const FieldSpec* exact = table.schema.Find(name)) return exact;
  const auto is_target = [&](const std::string& column) {
    return std::ranges::count(table.pipeline->transforms, column, &Transform::column) > 0;
  };
  if (is_target(name)) return nullptr;
  const std::string loose = LooseName(name);
  const auto found = std::ranges::find_if(table.schema.fields, [&](const FieldSpec& field) {
    return LooseName(field.name) == loose && field.name.find_first_not_of('_') == name.find_first_not_of('_') &&
           !is_target(field.name);
  });
  return found == table.schema.fields.end() ? nullptr : &*found;
}

std::set<std::string> NamesInExpressions(const PipelineConfig& pipeline) {
  std::set<std::string> names;
  const auto note = [&](const Expression& expression) {
    for (std::string& name : ColumnsOf(expression)) names.insert(std::move(name));
  };
  for (const Transform& transform : pipeline.transforms) {
    names.insert(transform.column);
    note(transform.expression);
  }
  if (pipeline.filter) note(*pipeline.filter);
  return names;
}

}  // namespace

SourceFields::SourceFields(const TableDefinition& table) {
  TableDefinition read_as{table.schema, table.config};
  std::vector<FieldSpec>& specs = read_as.schema.fields;
  for (size_t i = 0; i < specs.size(); ++i) by_name[specs[i].name] = i;
  const auto add = [&](const std::string& name, FieldSpec spec = {}) {
    const auto [entry, is_new] = by_name.try_emplace(name, specs.size());
    spec.name = name;
    if (is_new) specs.push_back(std::move(spec));
    return entry->second;
  };
  for (const std::string& name : NamesInExpressions(*table.pipeline)) {
    const FieldSpec* column = ColumnMeantBy(name, table);
    operands[name] = add(column != nullptr ? column->name : name);
  }

  const ComplexTypeConfig complex = table.pipeline->complex_types.value_or(ComplexTypeConfig());
  sources.resize(specs.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    const FieldSpec spec = specs[i];
    for (const auto& [prefix, replacement] : complex.prefixes_to_rename) {
      if (spec.name.starts_with(replacement))
        sources[i].push_back(add(prefix + spec.name.substr(replacement.size()), spec));
    }
    sources[i].push_back(i);
  }
  for (const std::string& name : std::set(complex.fields_to_unnest.begin(), complex.fields_to_unnest.end())) {
    unnested.push_back(add(name));
    specs[unnested.back()] = {.name = name};
  }
  // Parents are added as it goes, and have their turn too.
  while (fields.size() < specs.size()) {
    const std::string name = specs[fields.size()].name;
    Field& field = fields.emplace_back();
    if (complex.delimiter.empty()) continue;
    for (size_t at = name.find(complex.delimiter, 1); at != std::string::npos;
         at = name.find(complex.delimiter, at + 1)) {
      field.parents.push_back(add(name.substr(0, at)));
    }
  }
  for (const size_t field : unnested) fields[field].unnested = true;
  for (const Field& field : fields) {
    for (const size_t parent : field.parents) fields[parent].is_parent = true;
  }
  reading = std::make_shared<const TableDefinition>(std::move(read_as));
}

}  // namespace tamp::transform
