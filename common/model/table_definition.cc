#include "common/model/table_definition.h"

namespace tamp {
namespace {

Result<const FieldSpec*> FindSingleValue(const Schema& schema, const std::string& column) {
  const FieldSpec* field = schema.Find(column);
  if (field == nullptr) return Invalid("the schema {} has no column {}", Quoted(schema.name), Quoted(column));
  if (field->multi_value) return Invalid("the column {} holds several values", Quoted(column));
  return field;
}

Status CheckTimeColumn(const Schema& schema, const std::string& column) {
  TAMP_ASSIGN(const FieldSpec* field, FindSingleValue(schema, column));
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
  return field.default_null_value;
}

Result<DefinitionPtr> DefineTable(Schema schema, TableConfig config) {
  if (schema.name != config.raw_name) {
    return Invalid("schemaName: the table {} needs a schema named {}, not {}", Quoted(config.name),
                   Quoted(config.raw_name), Quoted(schema.name));
  }
  if (config.time_column) TAMP_TRY(CheckTimeColumn(schema, *config.time_column).In("segmentsConfig.timeColumnName"));
  for (const std::string& column : config.sorted_columns) {
    TAMP_TRY(FindSingleValue(schema, column).In("tableIndexConfig.sortedColumn"));
  }
  for (const PartitionColumn& partition : config.partition_columns) {
    TAMP_TRY(FindSingleValue(schema, partition.column).In("tableIndexConfig.segmentPartitionConfig"));
  }
  return std::make_shared<const TableDefinition>(TableDefinition{std::move(schema), std::move(config)});
}

}  // namespace tamp
