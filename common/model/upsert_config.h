#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"

namespace tamp {

class ConfigObject;
struct Schema;
struct TableConfig;

// How a partial upsert combines a column's stored value with an arriving one.
enum class PartialStrategy : uint8_t { kOverwrite, kForceOverwrite, kIgnore, kIncrement, kMax, kMin, kAppend, kUnion };

struct UpsertConfig {
  bool partial = false;
  std::vector<std::string> comparison_columns;  // At least one: the time column where none is named.
  std::optional<std::string> delete_column;
  double deleted_keys_ttl = 0;  // In the comparison column's units. 0 keeps deletes for good.
  bool drop_out_of_order = false;
  std::optional<std::string> out_of_order_column;
  std::map<std::string, PartialStrategy, std::less<>> strategies;
  PartialStrategy default_strategy = PartialStrategy::kOverwrite;

  // These change nothing in Tamp, but Pinot's checks of a config go by them.
  bool snapshots_disabled = false;
  std::string hash_function;

  bool Compares(std::string_view column) const;
  // Absent for a column that is not merged: a key, comparison, delete or out-of-order column, or any in FULL mode.
  std::optional<PartialStrategy> StrategyFor(const std::string& column, const Schema& schema) const;
};

// Reads `upsertConfig` and `dedupConfig` into a config that has its time column and its tasks.
Status ReadKeyConfigs(const ConfigObject& root, TableConfig& config);

// Checks the columns that those two name against the schema.
Status CheckKeyColumns(const Schema& schema, const TableConfig& config);

// The first setting that differs and that an update may change only by force.
std::optional<std::string> ChangedKeySetting(const TableConfig& before, const TableConfig& after);

}  // namespace tamp
