#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json_fwd.h"
#include "common/base/status.h"
#include "common/model/time_format.h"

namespace tamp {

// Segments may hold columns of Tamp's own under this prefix, so schemas may not.
inline constexpr std::string_view kHiddenColumnPrefix = "__tamp_";

enum class DataType : uint8_t {
  kInt,
  kLong,
  kFloat,
  kDouble,
  kBigDecimal,
  kBoolean,
  kTimestamp,
  kString,
  kJson,
  kBytes,
  kUuid,
};
// As schemas spell it, such as BIG_DECIMAL.
std::string_view DataTypeName(DataType type);

enum class FieldKind : uint8_t { kDimension, kMetric, kDateTime };
enum class LengthStrategy : uint8_t { kTrim, kError, kSubstituteDefault, kNoAction };

struct FieldSpec {
  std::string name;
  DataType type = DataType::kString;
  FieldKind kind = FieldKind::kDimension;
  bool multi_value = false;
  bool not_null = false;
  std::optional<std::string> default_null_value;  // As text; BYTES are hexadecimal.
  std::optional<int32_t> max_length;
  LengthStrategy length_strategy = LengthStrategy::kNoAction;
  int32_t precision = 38;  // Of a BIG_DECIMAL.
  int32_t scale = 18;
  std::optional<TimeFormat> time_format;  // Set exactly for date-time columns.
};

struct Schema {
  std::string name;
  std::vector<FieldSpec> fields;  // Dimensions, then metrics, then date-times: the order of a segment's columns.
  std::vector<std::string> primary_key;
  bool column_based_null_handling = false;
  std::string document;      // The JSON that is stored and that GET returns. Parsing it gives this schema again.
  std::string unrecognized;  // A JSON object of the keys that mean nothing to Pinot or Tamp.

  const FieldSpec* Find(std::string_view column) const;
  Result<const FieldSpec*> FindSingleValue(std::string_view column) const;
};

Result<Schema> ParseSchema(const Json& document);

// Whether segments written under `before` keep their meaning under `after`. An error names the column.
Status CheckCompatible(const Schema& before, const Schema& after);

}  // namespace tamp
