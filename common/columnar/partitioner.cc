#include "common/columnar/partitioner.h"

#include <arrow/array/array_dict.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <array>
#include <charconv>
#include <cmath>

#include "common/base/text.h"
#include "common/columnar/array_tools.h"
#include "common/columnar/conform.h"
#include "common/columnar/value_text.h"

namespace tamp {
namespace {

constexpr int32_t kUnplaced = -1;

// Java's Double.toString and Float.toString: plain from 0.001 up to ten million, and otherwise like 1.0E7.
template <typename T>
std::string JavaText(T value) {
  const bool plain = value == 0 || (std::abs(value) >= static_cast<T>(1e-3) && std::abs(value) < static_cast<T>(1e7));
  std::array<char, 48> buffer{};
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value, format).ptr);
  std::string digits = text.substr(0, text.find('e'));
  if (digits.find('.') == std::string::npos) digits += ".0";
  return plain ? digits : fmt::format("{}E{}", digits, ParseInteger(text.substr(text.find('e') + 1)).value_or(0));
}

// The text of a value as Pinot stores it.
std::string_view HashedText(const arrow::Array& values, int64_t index, std::string& scratch) {
  switch (values.type_id()) {
    case arrow::Type::BOOL:
      return static_cast<const arrow::BooleanArray&>(values).Value(index) ? "1" : "0";
    case arrow::Type::TIMESTAMP: {
      const int64_t micros = static_cast<const arrow::TimestampArray&>(values).Value(index);
      return scratch = std::to_string(micros / 1000 - (micros % 1000 < 0 ? 1 : 0));
    }
    case arrow::Type::FLOAT: {
      const float value = static_cast<const arrow::FloatArray&>(values).Value(index);
      if (std::isfinite(value)) return scratch = JavaText(value);
      break;
    }
    case arrow::Type::DOUBLE: {
      const double value = static_cast<const arrow::DoubleArray&>(values).Value(index);
      if (std::isfinite(value)) return scratch = JavaText(value);
      break;
    }
    default:
      break;
  }
  return ValueText(values, index, scratch);
}

// What Pinot stores in place of a null.
Result<std::string> NullText(const FieldSpec& field) {
  if (field.default_null_value) {
    TAMP_ASSIGN(const ArrayPtr value, ColumnOfText(field, *field.default_null_value));
    std::string scratch;
    return std::string(HashedText(*value, 0, scratch));
  }
  const bool metric = field.kind == FieldKind::kMetric;
  switch (field.type) {
    case DataType::kInt:
      return metric ? "0" : "-2147483648";
    case DataType::kLong:
      return metric ? "0" : "-9223372036854775808";
    case DataType::kFloat:
    case DataType::kDouble:
      return metric ? "0.0" : "-Infinity";
    case DataType::kString:
    case DataType::kJson:
      return "null";
    case DataType::kBytes:
      return "";
    case DataType::kUuid:
      return "00000000-0000-0000-0000-000000000000";
    default:
      return "0";
  }
}

}  // namespace

Result<std::vector<int32_t>> PartitionValues(const arrow::Array& column, const FieldSpec& field,
                                             const PartitionFunction& function, BadValues& bad) {
  TAMP_ASSIGN(std::string null_text, NullText(field));
  // Modulo cannot place the text that stands for a null string.
  if (!function.PartitionOf(null_text).ok()) null_text = "0";
  const auto* coded = dynamic_cast<const arrow::DictionaryArray*>(&column);
  const arrow::Array& values = coded != nullptr ? *coded->dictionary() : column;
  const int32_t* codes = coded != nullptr ? column.data()->GetValues<int32_t>(1) : nullptr;
  std::vector<int32_t> of_entry(coded != nullptr ? values.length() : 0, kUnplaced);
  std::vector<int32_t> partitions(column.length(), kUnplaced);
  std::string scratch;
  for (int64_t row = 0; row < column.length(); ++row) {
    const bool valid = column.IsValid(row);
    int32_t& known = valid && codes != nullptr ? of_entry[codes[row]] : partitions[row];
    if (known == kUnplaced) {
      const int64_t index = codes != nullptr ? codes[row] : row;
      const Result<int32_t> placed = function.PartitionOf(valid ? HashedText(values, index, scratch) : null_text);
      if (!placed.ok()) bad.push_back({row, placed.status().message()});
      known = placed.ok() ? *placed : kUnplaced;
    }
    partitions[row] = known;
  }
  return partitions;
}

Result<std::vector<int32_t>> PartitionRows(const arrow::RecordBatch& batch, const TableDefinition& table) {
  std::vector<int32_t> combined(batch.num_rows());
  int64_t count = 1;
  for (const auto& [name, function] : table.config.partition_columns) {
    const FieldSpec* field = table.schema.Find(name);
    TAMP_CHECK(field != nullptr);
    count *= function.partitions();
    if (count > INT32_MAX) return Invalid("the partition columns make more than {} partitions together", INT32_MAX);
    BadValues bad;
    const ArrayPtr column = batch.column(static_cast<int>(field - table.schema.fields.data()));
    TAMP_ASSIGN(const std::vector<int32_t> own, PartitionValues(*column, *field, function, bad));
    TAMP_TRY(FirstProblem(bad, *field));
    for (size_t row = 0; row < own.size(); ++row) combined[row] = combined[row] * function.partitions() + own[row];
  }
  return combined;
}

}  // namespace tamp
