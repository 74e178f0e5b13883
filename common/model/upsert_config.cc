#include "common/model/upsert_config.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "common/model/config_object.h"
#include "common/model/schema.h"
#include "common/model/table_config.h"

namespace tamp {
namespace {

// In the order of PartialStrategy.
constexpr std::array<std::string_view, 8> kStrategyNames{"OVERWRITE", "FORCE_OVERWRITE", "IGNORE", "INCREMENT", "MAX",
                                                         "MIN",       "APPEND",          "UNION"};

Result<size_t> IndexAmong(std::string_view word, std::span<const std::string_view> words) {
  const auto found = std::ranges::find(words, ToUpper(word));
  if (found != words.end()) return found - words.begin();
  return Invalid("{} is not one of {}", Quoted(word), Join({words.begin(), words.end()}, ", "));
}

// The first word is the default.
Result<std::string_view> ReadWord(const ConfigObject& object, std::string_view key,
                                  const std::vector<std::string_view>& words) {
  TAMP_ASSIGN(const std::string text, object.Text(key, words.front()));
  TAMP_ASSIGN(const size_t index, IndexAmong(text, words).In(object.PathOf(key)));
  return words[index];
}

Result<PartialStrategy> ReadStrategy(const ConfigObject& object, std::string_view key) {
  TAMP_ASSIGN(const std::string name, object.Text(key, kStrategyNames.front()));
  TAMP_ASSIGN(const size_t index, IndexAmong(name, kStrategyNames).In(object.PathOf(key)));
  return static_cast<PartialStrategy>(index);
}

// Zero or less is off.
Result<double> ReadTtl(const ConfigObject& object, std::string_view key) {
  TAMP_ASSIGN(const std::string text, object.Text(key, "0"));
  double ttl = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), ttl);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(ttl)) {
    return Invalid("{}: {} is not a number", object.PathOf(key), Quoted(text));
  }
  return std::max(ttl, 0.0);
}

// Forgetting a live key would let the table show it twice.
Status RefuseMetadataTtl(const ConfigObject& object) {
  TAMP_ASSIGN(const double ttl, ReadTtl(object, "metadataTTL"));
  return ttl > 0 ? object.Refuse("metadataTTL") : Status();
}

Result<std::optional<std::string>> ReadColumn(const ConfigObject& object, std::string_view key) {
  TAMP_ASSIGN(std::string column, object.Text(key));
  return column.empty() ? std::nullopt : std::optional(std::move(column));
}

Status ReadComparison(const ConfigObject& object, const TableConfig& config, UpsertConfig& upsert) {
  TAMP_ASSIGN(upsert.comparison_columns, object.Texts("comparisonColumns"));
  TAMP_ASSIGN(std::optional<std::string> only, ReadColumn(object, "comparisonColumn"));
  if (!upsert.comparison_columns.empty()) return {};
  if (!only) only = config.time_column;
  if (!only) return Invalid("{} is required where there is no time column", object.PathOf("comparisonColumns"));
  upsert.comparison_columns.push_back(std::move(*only));
  return {};
}

Status ReadDeletes(const ConfigObject& object, const TableConfig& config, UpsertConfig& upsert) {
  TAMP_ASSIGN(upsert.delete_column, ReadColumn(object, "deleteRecordColumn"));
  TAMP_ASSIGN(upsert.deleted_keys_ttl, ReadTtl(object, "deletedKeysTTL"));
  if (upsert.deleted_keys_ttl > 0 && !upsert.delete_column) {
    return Invalid("{} needs deleteRecordColumn", object.PathOf("deletedKeysTTL"));
  }
  // Tamp always gives what this asks for, since a superseded row stays so whatever becomes of the delete.
  constexpr std::string_view kConsistency = "enableDeletedKeysCompactionConsistency";
  TAMP_ASSIGN(const bool consistent, object.Boolean(kConsistency, false));
  const bool compacts =
      config.tasks.contains("UpsertCompactionTask") || config.tasks.contains("UpsertCompactMergeTask");
  if (consistent && (upsert.deleted_keys_ttl == 0 || !compacts || upsert.snapshots_disabled)) {
    return Invalid("{} needs deletedKeysTTL, an upsert compaction task and snapshots", object.PathOf(kConsistency));
  }
  return {};
}

Status ReadOutOfOrder(const ConfigObject& object, UpsertConfig& upsert) {
  TAMP_ASSIGN(upsert.drop_out_of_order, object.Boolean("dropOutOfOrderRecord", false));
  TAMP_ASSIGN(upsert.out_of_order_column, ReadColumn(object, "outOfOrderRecordColumn"));
  if (upsert.drop_out_of_order && upsert.out_of_order_column) {
    return Invalid("{} and outOfOrderRecordColumn cannot both be set", object.PathOf("dropOutOfOrderRecord"));
  }
  return {};
}

Status ReadStrategies(const ConfigObject& object, UpsertConfig& upsert) {
  TAMP_TRY(object.RefuseIfSet("partialUpsertMergerClass"));
  TAMP_TRY(object.RefuseIfSet("postPartialUpsertTransformConfigs"));
  TAMP_ASSIGN(upsert.default_strategy, ReadStrategy(object, "defaultPartialUpsertStrategy"));
  TAMP_ASSIGN(const ConfigObject strategies, object.Object("partialUpsertStrategies"));
  for (const std::string& column : strategies.Keys()) {
    TAMP_ASSIGN(upsert.strategies[column], ReadStrategy(strategies, column));
  }
  return {};
}

Status ReadUpsert(const ConfigObject& root, TableConfig& config) {
  TAMP_ASSIGN(const ConfigObject object, root.Object("upsertConfig"));
  TAMP_ASSIGN(const std::string_view mode, ReadWord(object, "mode", {"FULL", "PARTIAL", "NONE"}));
  if (!root.Has("upsertConfig") || mode == "NONE") return {};
  TAMP_TRY(RefuseMetadataTtl(object));
  TAMP_ASSIGN(const std::string_view snapshot, ReadWord(object, "snapshot", {"DEFAULT", "ENABLE", "DISABLE"}));
  TAMP_ASSIGN(const std::string hash_function, object.Text("hashFunction", "NONE"));
  UpsertConfig upsert{.partial = mode == "PARTIAL",
                      .snapshots_disabled = snapshot == "DISABLE",
                      .hash_function = ToUpper(hash_function)};
  TAMP_TRY(ReadComparison(object, config, upsert));
  TAMP_TRY(ReadDeletes(object, config, upsert));
  TAMP_TRY(ReadOutOfOrder(object, upsert));
  if (upsert.partial) TAMP_TRY(ReadStrategies(object, upsert));
  config.upsert = std::move(upsert);
  return {};
}

Status ReadDedup(const ConfigObject& root, TableConfig& config) {
  TAMP_ASSIGN(const ConfigObject object, root.Object("dedupConfig"));
  TAMP_ASSIGN(config.dedup, object.Boolean("dedupEnabled", root.Has("dedupConfig")));
  if (!config.dedup) return {};
  if (config.upsert) return Invalid("upsertConfig and dedupConfig cannot both be on");
  if (config.type != TableType::kRealtime) return Invalid("dedupConfig is only for REALTIME tables");
  return RefuseMetadataTtl(object);
}

// Tamp serves no queries, but a config that Pinot would refuse is most likely a mistake.
Status CheckServingSettings(const ConfigObject& root, const TableConfig& config) {
  TAMP_ASSIGN(const ConfigObject routing, root.Object("routing"));
  TAMP_TRY(ReadWord(routing, "instanceSelectorType", {"STRICTREPLICAGROUP", "MULTISTAGEREPLICAGROUP"}));
  if (!config.upsert) return {};
  TAMP_ASSIGN(const ConfigObject index, root.Object("tableIndexConfig"));
  TAMP_ASSIGN(const bool star_tree, index.Boolean("enableDefaultStarTree", false));
  if (star_tree || index.HasContent("starTreeIndexConfigs")) {
    return Invalid("upsertConfig does not go with starTreeIndexConfigs or enableDefaultStarTree");
  }
  return root.HasContent("tierConfigs") ? Invalid("upsertConfig does not go with tierConfigs") : Status();
}

bool IsNumber(DataType type) {
  return type == DataType::kInt || type == DataType::kLong || type == DataType::kFloat || type == DataType::kDouble ||
         type == DataType::kBigDecimal;
}

bool IsKey(const Schema& schema, const std::string& column) {
  return std::ranges::count(schema.primary_key, column) > 0;
}

Status CheckComparison(const Schema& schema, const UpsertConfig& upsert) {
  for (const std::string& column : upsert.comparison_columns) {
    TAMP_ASSIGN(const FieldSpec* field, schema.FindSingleValue(column).In("upsertConfig.comparisonColumns"));
    if (std::ranges::count(upsert.comparison_columns, column) > 1) {
      return Invalid("upsertConfig.comparisonColumns names {} twice", Quoted(column));
    }
    const bool numeric = IsNumber(field->type) || field->type == DataType::kTimestamp;
    if (upsert.deleted_keys_ttl > 0 && (!numeric || upsert.comparison_columns.size() > 1)) {
      return Invalid("upsertConfig.deletedKeysTTL needs a single numeric comparison column");
    }
  }
  return {};
}

Status CheckDeleteColumn(const Schema& schema, const std::string& column) {
  TAMP_ASSIGN(const FieldSpec* field, schema.FindSingleValue(column));
  if (field->type == DataType::kBoolean || field->type == DataType::kString || IsNumber(field->type)) return {};
  return Invalid("the column {} is {}, not BOOLEAN, STRING or a number", Quoted(column), DataTypeName(field->type));
}

// Tamp writes this column, so it can have no other part.
Status CheckOutOfOrderColumn(const Schema& schema, const TableConfig& config, const UpsertConfig& upsert,
                             const std::string& column) {
  TAMP_ASSIGN(const FieldSpec* field, schema.FindSingleValue(column));
  if (field->type != DataType::kBoolean) return Invalid("the column {} is not BOOLEAN", Quoted(column));
  if (IsKey(schema, column) || upsert.Compares(column) || column == upsert.delete_column ||
      std::ranges::count(config.partition_columns, column, &PartitionColumn::column) > 0) {
    return Invalid("the column {} is a key, comparison, delete or partition column", Quoted(column));
  }
  return {};
}

Status CheckStrategy(const FieldSpec& field, PartialStrategy strategy) {
  using enum PartialStrategy;
  const auto needs = [&](std::string_view what) {
    return Invalid("{} needs {}, which {} is not", kStrategyNames.at(static_cast<size_t>(strategy)), what,
                   Quoted(field.name));
  };
  if (strategy == kIncrement && (!IsNumber(field.type) || field.multi_value || field.kind == FieldKind::kDateTime)) {
    return needs("a single-value numeric column other than a date-time");
  }
  if ((strategy == kMax || strategy == kMin) && field.multi_value) return needs("a single-value column");
  if ((strategy == kAppend || strategy == kUnion) && !field.multi_value) return needs("a multi-value column");
  return {};
}

Status CheckStrategies(const Schema& schema, const TableConfig& config, const UpsertConfig& upsert) {
  constexpr std::string_view kNamed = "upsertConfig.partialUpsertStrategies";
  if (!config.null_handling && !schema.column_based_null_handling) {
    return Invalid(
        "upsertConfig.mode PARTIAL needs tableIndexConfig.nullHandlingEnabled, or the schema's "
        "enableColumnBasedNullHandling");
  }
  for (const auto& [column, strategy] : upsert.strategies) {
    if (schema.Find(column) == nullptr) return Invalid("{}: the schema has no column {}", kNamed, Quoted(column));
    if (IsKey(schema, column) || upsert.Compares(column)) {
      return Invalid("{}: {} is a key or comparison column, which takes no strategy", kNamed, Quoted(column));
    }
  }
  for (const FieldSpec& field : schema.fields) {
    const std::optional<PartialStrategy> strategy = upsert.StrategyFor(field.name, schema);
    if (!strategy) continue;
    const bool named = upsert.strategies.contains(field.name);
    TAMP_TRY(CheckStrategy(field, *strategy).In(named ? kNamed : "upsertConfig.defaultPartialUpsertStrategy"));
  }
  return {};
}

}  // namespace

bool UpsertConfig::Compares(std::string_view column) const {
  return std::ranges::find(comparison_columns, column) != comparison_columns.end();
}

std::optional<PartialStrategy> UpsertConfig::StrategyFor(const std::string& column, const Schema& schema) const {
  if (!partial || IsKey(schema, column) || Compares(column) || column == delete_column ||
      column == out_of_order_column) {
    return std::nullopt;
  }
  const auto named = strategies.find(column);
  return named == strategies.end() ? default_strategy : named->second;
}

Status ReadKeyConfigs(const ConfigObject& root, TableConfig& config) {
  TAMP_TRY(ReadUpsert(root, config));
  TAMP_TRY(ReadDedup(root, config));
  return config.indexes_keys() ? CheckServingSettings(root, config) : Status();
}

Status CheckKeyColumns(const Schema& schema, const TableConfig& config) {
  if (!config.indexes_keys()) return {};
  if (schema.primary_key.empty()) {
    return Invalid("{} needs primaryKeyColumns in the schema", config.dedup ? "dedupConfig" : "upsertConfig");
  }
  for (const std::string& column : schema.primary_key) TAMP_TRY(schema.FindSingleValue(column).In("primaryKeyColumns"));
  if (!config.upsert) return {};
  const UpsertConfig& upsert = *config.upsert;
  TAMP_TRY(CheckComparison(schema, upsert));
  if (const auto& column = upsert.delete_column) {
    TAMP_TRY(CheckDeleteColumn(schema, *column).In("upsertConfig.deleteRecordColumn"));
  }
  if (const auto& column = upsert.out_of_order_column) {
    TAMP_TRY(CheckOutOfOrderColumn(schema, config, upsert, *column).In("upsertConfig.outOfOrderRecordColumn"));
  }
  return upsert.partial ? CheckStrategies(schema, config, upsert) : Status();
}

std::optional<std::string> ChangedKeySetting(const TableConfig& before, const TableConfig& after) {
  if (before.dedup != after.dedup) return "dedupConfig.dedupEnabled";
  if (before.upsert.has_value() != after.upsert.has_value()) return "upsertConfig.mode";
  if (before.indexes_keys() && before.PartitionScheme() != after.PartitionScheme()) {
    return "segmentPartitionConfig (numPartitions, the function or its column)";
  }
  if (!before.upsert || !after.upsert) return std::nullopt;
  const UpsertConfig& was = *before.upsert;
  const UpsertConfig& now = *after.upsert;
  if (was.partial != now.partial) return "upsertConfig.mode";
  if (was.hash_function != now.hash_function) return "upsertConfig.hashFunction";
  if (was.comparison_columns != now.comparison_columns) return "upsertConfig.comparisonColumns";
  if (was.delete_column != now.delete_column) return "upsertConfig.deleteRecordColumn";
  if (was.drop_out_of_order != now.drop_out_of_order) return "upsertConfig.dropOutOfOrderRecord";
  if (was.out_of_order_column != now.out_of_order_column) return "upsertConfig.outOfOrderRecordColumn";
  return std::nullopt;
}

}  // namespace tamp
