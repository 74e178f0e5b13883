#include "common/model/table_definition.h"

#include <algorithm>

#include "common/model/pipeline_config.h"

namespace tamp {
namespace {

Status CheckTimeColumn(const Schema& schema, const std::string& column) {
  TAMP_ASSIGN(const FieldSpec* field, schema.FindSingleValue(column));
  if (field->kind != FieldKind::kDateTime) return Invalid("the column {} is not in dateTimeFieldSpecs", Quoted(column));
  if (field->time_format->kind() == TimeFormat::Kind::kEpoch && !field->time_format->step()) {
    return Invalid("the column {} counts weeks, months or years, which stand for no instant", Quoted(column));
  }
  return {};
}

}  // namespace

const FieldSpec* TableDefinition::time_field() const {
  return config.time_column ? schema.Find(*config.time_column) : nullptr;
}

std::optional<std::string> TableDefinition::FillValue(const FieldSpec& field) const {
  const bool keeps_nulls = schema.column_based_null_handling ? !field.not_null : config.null_handling;
  // An invented time would decide when the row is merged and when it expires.
  if (keeps_nulls || field.name == config.time_column) return std::nullopt;
  // An invented key would join unrelated rows, and an invented comparison value would choose among them.
  if (config.indexes_keys() && IsKey(field.name)) return std::nullopt;
  if (config.upsert && config.upsert->Compares(field.name)) return std::nullopt;
  return field.default_null_value;
}

bool TableDefinition::IsKey(std::string_view column) const {
  return std::ranges::find(schema.primary_key, column) != schema.primary_key.end();
}

std::string TableDefinition::KeyScheme() const {
  if (!keyed()) return "";
  std::vector<std::string> parts{config.upsert ? "upsert" : config.dedup ? "dedup" : "plain", config.PartitionScheme()};
  const auto describe = [&](const std::string& column) {
    const FieldSpec& field = *schema.Find(column);
    const std::optional<std::string> fill = FillValue(field);
    parts.push_back(fmt::format("{}:{}:{}:{}:{}", PercentEncode(column), DataTypeName(field.type), field.multi_value,
                                field.scale, fill ? "=" + PercentEncode(*fill) : ""));
    const bool alters =
        field.length_strategy == LengthStrategy::kTrim || field.length_strategy == LengthStrategy::kSubstituteDefault;
    if (field.max_length && alters)
      parts.push_back(fmt::format("{}:{}", *field.max_length, static_cast<int>(field.length_strategy)));
  };
  for (const std::string& column : schema.primary_key) describe(column);
  for (const PartitionColumn& partition : config.partition_columns) {
    describe(partition.column);
    // A null is placed as this value is, whether or not it is filled with it.
    if (const auto& placed_as = schema.Find(partition.column)->default_null_value)
      parts.push_back("=" + PercentEncode(*placed_as));
  }
  return Join(parts, "|");
}

Result<DefinitionPtr> DefineTable(Schema schema, TableConfig config) {
  if (schema.name != config.raw_name) {
    return Invalid("schemaName: the table {} needs a schema named {}, not {}", Quoted(config.name),
                   Quoted(config.raw_name), Quoted(schema.name));
  }
  if (config.time_column) TAMP_TRY(CheckTimeColumn(schema, *config.time_column).In("segmentsConfig.timeColumnName"));
  for (const std::string& column : config.sorted_columns) {
    TAMP_TRY(schema.FindSingleValue(column).In("tableIndexConfig.sortedColumn"));
  }
  for (const PartitionColumn& partition : config.partition_columns) {
    TAMP_TRY(schema.FindSingleValue(partition.column).In("tableIndexConfig.segmentPartitionConfig"));
  }
  TAMP_TRY(CheckKeyColumns(schema, config));
  TAMP_ASSIGN(PipelinePtr pipeline, DefinePipeline(schema, config));
  return std::make_shared<const TableDefinition>(
      TableDefinition{std::move(schema), std::move(config), std::move(pipeline)});
}

}  // namespace tamp
