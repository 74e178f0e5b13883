#include "common/model/pipeline_config.h"

#include <algorithm>
#include <set>

#include "common/base/json.h"

namespace tamp {
namespace {

constexpr size_t kMaxTransforms = 1000;

Status RefuseOtherKeys(const ConfigObject& object, const std::set<std::string_view>& known) {
  for (const std::string& key : object.Keys()) {
    if (!known.contains(key)) TAMP_TRY(object.RefuseIfSet(key));
  }
  return {};
}

Result<Expression> ReadExpression(const ConfigObject& object, std::string_view key) {
  TAMP_ASSIGN(const std::string text, object.RequiredText(key));
  return ParseExpression(text).In(object.PathOf(key));
}

bool HasTransform(const std::vector<Transform>& transforms, std::string_view column) {
  return std::ranges::find(transforms, column, &Transform::column) != transforms.end();
}

Result<std::vector<Transform>> ReadTransforms(const ConfigObject& ingestion) {
  std::vector<Transform> transforms;
  if (!ingestion.HasContent("transformConfigs")) return transforms;
  TAMP_ASSIGN(const std::vector<ConfigObject> entries, ingestion.Objects("transformConfigs"));
  if (entries.size() > kMaxTransforms) {
    return Invalid("{} has more than {} entries", ingestion.PathOf("transformConfigs"), kMaxTransforms);
  }
  for (const ConfigObject& entry : entries) {
    TAMP_TRY(RefuseOtherKeys(entry, {"columnName", "transformFunction"}));
    TAMP_ASSIGN(std::string column, entry.RequiredText("columnName"));
    if (HasTransform(transforms, column)) {
      return Invalid("{}: the column {} has a transform already", entry.PathOf("columnName"), Quoted(column));
    }
    TAMP_ASSIGN(Expression expression, ReadExpression(entry, "transformFunction"));
    transforms.push_back({std::move(column), std::move(expression)});
  }
  return transforms;
}

Status CheckFieldNames(const std::vector<std::string>& names) {
  constexpr size_t kMostNames = 100;
  if (names.size() > kMostNames) return Invalid("it has more than {} entries", kMostNames);
  for (const std::string& name : names) {
    if (name.size() > kMaxFieldNameBytes)
      return Invalid("{} is longer than {} bytes", Quoted(name), kMaxFieldNameBytes);
  }
  return {};
}

Result<ComplexTypeConfig> ReadComplexTypes(const ConfigObject& object) {
  constexpr std::string_view kLists = "collectionNotUnnestedToJson";
  TAMP_TRY(RefuseOtherKeys(object, {"delimiter", "fieldsToUnnest", kLists, "prefixesToRename"}));
  ComplexTypeConfig config;
  TAMP_ASSIGN(config.delimiter, object.Text("delimiter", "."));
  TAMP_ASSIGN(config.fields_to_unnest, object.Texts("fieldsToUnnest"));
  std::erase(config.fields_to_unnest, "");
  TAMP_TRY(CheckFieldNames(config.fields_to_unnest).In(object.PathOf("fieldsToUnnest")));
  TAMP_ASSIGN(const ConfigObject prefixes, object.Object("prefixesToRename"));
  TAMP_TRY(CheckFieldNames(prefixes.Keys()).In(object.PathOf("prefixesToRename")));
  TAMP_ASSIGN(config.prefixes_to_rename, object.Map("prefixesToRename"));
  TAMP_ASSIGN(const std::string lists, object.Text(kLists, "NON_PRIMITIVE"));
  config.all_lists_to_json = EqualsIgnoreCase(lists, "ALL");
  if (!config.all_lists_to_json && !EqualsIgnoreCase(lists, "NON_PRIMITIVE") && !EqualsIgnoreCase(lists, "NONE")) {
    return Invalid("{}: {} is not one of NONE, NON_PRIMITIVE, ALL", object.PathOf(kLists), Quoted(lists));
  }
  return config;
}

// They are read from the document, since FieldSpec's size is a promise to plugins. ParseSchema has checked them.
Status AddSchemaTransforms(const Schema& schema, std::vector<Transform>& transforms) {
  if (schema.document.find("transformFunction") == std::string::npos) return {};
  TAMP_ASSIGN(const Json document, ParseJson(schema.document));
  TAMP_ASSIGN(const ConfigObject root, ConfigObject::Root(document, "a schema"));
  std::vector<ConfigObject> specs;
  for (const char* key : {"dimensionFieldSpecs", "metricFieldSpecs", "dateTimeFieldSpecs"}) {
    TAMP_ASSIGN(const std::vector<ConfigObject> listed, root.Objects(key));
    specs.insert(specs.end(), listed.begin(), listed.end());
  }
  TAMP_ASSIGN(const ConfigObject time_spec, root.Object("timeFieldSpec"));
  specs.push_back(time_spec);
  for (size_t i = 0; i < std::min(specs.size(), schema.fields.size()); ++i) {
    const std::string& column = schema.fields[i].name;
    if (!specs[i].HasContent("transformFunction") || HasTransform(transforms, column)) continue;
    TAMP_ASSIGN(Expression expression, ReadExpression(specs[i], "transformFunction"));
    transforms.push_back({column, std::move(expression)});
  }
  return {};
}

Result<std::vector<Transform>> InRunningOrder(std::vector<Transform> transforms) {
  std::map<std::string, std::vector<std::string>> waiting;  // The inputs of each column that has yet to be filled.
  for (const Transform& transform : transforms) {
    const std::vector<std::string>& inputs = waiting[transform.column] = ColumnsOf(transform.expression);
    if (std::ranges::count(inputs, transform.column) == 0) continue;
    return Invalid("the transform of {} reads that column itself: give the result another name",
                   Quoted(transform.column));
  }
  const auto is_waiting = [&](const std::string& column) { return waiting.contains(column); };
  for (auto next = transforms.begin(); next != transforms.end(); ++next) {
    const auto ready = std::find_if(next, transforms.end(), [&](const Transform& transform) {
      return std::ranges::none_of(waiting.at(transform.column), is_waiting);
    });
    if (ready == transforms.end()) {
      return Invalid("the transform of {} depends on transforms that read each other's columns", Quoted(next->column));
    }
    waiting.erase(ready->column);
    std::rotate(next, ready, ready + 1);
  }
  return transforms;
}

Status CheckTargets(const PipelineConfig& pipeline, const Schema& schema, const TableConfig& config) {
  std::set<std::string> read;
  const auto note = [&](const Expression& expression) {
    for (std::string& column : ColumnsOf(expression)) read.insert(std::move(column));
  };
  for (const Transform& transform : pipeline.transforms) note(transform.expression);
  if (pipeline.filter) note(*pipeline.filter);
  const bool erases = std::ranges::any_of(config.streams, &StreamConfig::null_value_deletes);
  for (const Transform& transform : pipeline.transforms) {
    if (schema.Find(transform.column) == nullptr && !read.contains(transform.column)) {
      return Invalid("the schema has no column {}, and no expression reads it", Quoted(transform.column));
    }
    // A record with no value has nothing to compute the key from, and its own key might quietly match no row.
    if (erases && std::ranges::count(schema.primary_key, transform.column) > 0) {
      return Invalid("the key column {} cannot have a transform where null values delete", Quoted(transform.column));
    }
  }
  return {};
}

Status CheckComplexTypes(const ComplexTypeConfig& config, const Schema& schema) {
  for (const FieldSpec& field : schema.fields) {
    for (const auto& [prefix, replacement] : config.prefixes_to_rename) {
      if (!field.name.starts_with(prefix)) continue;
      return Invalid("prefixesToRename: the column {} starts with {}, so it would never be filled", Quoted(field.name),
                     Quoted(prefix));
    }
    if (config.all_lists_to_json && field.multi_value) {
      return Invalid("collectionNotUnnestedToJson: ALL leaves no list for the multi-value column {}",
                     Quoted(field.name));
    }
  }
  return {};
}

}  // namespace

std::string PipelineConfig::Keys() const {
  std::vector<std::string> keys;
  if (complex_types) keys.emplace_back("complexTypeConfig");
  if (!transforms.empty()) keys.emplace_back("transformConfigs or transformFunction");
  if (filter) keys.emplace_back("filterConfig");
  return Join(keys, ", ");
}

Result<PipelinePtr> ReadPipeline(const ConfigObject& ingestion) {
  PipelineConfig pipeline;
  // Even an empty one flattens.
  if (ingestion.Has("complexTypeConfig")) {
    TAMP_ASSIGN(const ConfigObject object, ingestion.Object("complexTypeConfig"));
    TAMP_ASSIGN(pipeline.complex_types, ReadComplexTypes(object));
  }
  TAMP_ASSIGN(pipeline.transforms, ReadTransforms(ingestion));
  TAMP_ASSIGN(const ConfigObject filter, ingestion.Object("filterConfig"));
  TAMP_TRY(RefuseOtherKeys(filter, {"filterFunction"}));
  if (filter.HasContent("filterFunction")) {
    TAMP_ASSIGN(pipeline.filter, ReadExpression(filter, "filterFunction"));
  }
  if (!pipeline.complex_types && pipeline.transforms.empty() && !pipeline.filter) return PipelinePtr();
  return std::make_shared<const PipelineConfig>(std::move(pipeline));
}

Result<PipelinePtr> DefinePipeline(const Schema& schema, const TableConfig& config) {
  PipelineConfig pipeline = config.pipeline ? *config.pipeline : PipelineConfig();
  TAMP_TRY(AddSchemaTransforms(schema, pipeline.transforms));
  if (!config.pipeline && pipeline.transforms.empty()) return PipelinePtr();
  TAMP_ASSIGN(pipeline.transforms, InRunningOrder(std::move(pipeline.transforms)));
  TAMP_TRY(CheckTargets(pipeline, schema, config).In("ingestionConfig.transformConfigs"));
  if (pipeline.complex_types) {
    TAMP_TRY(CheckComplexTypes(*pipeline.complex_types, schema).In("ingestionConfig.complexTypeConfig"));
  }
  return std::make_shared<const PipelineConfig>(std::move(pipeline));
}

}  // namespace tamp
