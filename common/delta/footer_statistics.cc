#include "common/delta/footer_statistics.h"

#include <arrow/io/interfaces.h>
#include <arrow/util/decimal.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>

#include "common/base/json.h"
#include "common/columnar/arrow_file.h"
#include "common/columnar/segment_format.h"
#include "common/columnar/value_text.h"
#include "common/delta/schema.h"

namespace tamp::delta {
namespace {

constexpr size_t kMaxTextBytes = 48;
// The years 1 to 9999, which every reader can parse.
constexpr int64_t kFirstMs = -62'135'596'800'000;
constexpr int64_t kLastMs = 253'402'300'799'999;

template <typename T>
struct Bounds {
  T min;
  T max;
};
// As Parquet encodes them, for each row group that has a value.
using EncodedBounds = std::vector<Bounds<std::string>>;
// As JSON. Both are empty where there are none.
using TextBounds = Bounds<std::string>;

template <typename T>
T Number(const std::string& bytes) {
  T value{};
  if (bytes.size() != sizeof value) throw parquet::ParquetException("a bound has the wrong size");
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

arrow::Decimal128 Decimal(const std::string& bytes) {
  PARQUET_ASSIGN_OR_THROW(const arrow::Decimal128 value,
                          arrow::Decimal128::FromBigEndian(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                           static_cast<int32_t>(bytes.size())));
  return value;
}

std::string_view Text(const std::string& bytes) { return bytes; }

template <typename T>
Bounds<T> Widest(const EncodedBounds& groups, T (*decode)(const std::string&)) {
  Bounds<T> widest{decode(groups.front().min), decode(groups.front().max)};
  for (const auto& [min, max] : groups) widest = {std::min(widest.min, decode(min)), std::max(widest.max, decode(max))};
  return widest;
}

template <typename T>
TextBounds OfIntegers(Bounds<T> bounds) {
  return {std::to_string(bounds.min), std::to_string(bounds.max)};
}

// A float is written as the double that equals it, which is exact whichever of the two a reader parses it as.
// Some readers put -0.0 below 0.0.
template <typename T>
TextBounds OfFloats(Bounds<T> bounds) {
  if (!std::isfinite(bounds.min) || !std::isfinite(bounds.max)) return {};
  return {DumpJson(bounds.min == 0 ? -0.0 : double{bounds.min}), DumpJson(bounds.max == 0 ? 0.0 : double{bounds.max})};
}

// With every digit, and no exponent.
std::string DecimalText(const arrow::Decimal128& value, size_t scale) {
  std::string digits = arrow::Decimal128(arrow::Decimal128::Abs(value)).ToIntegerString();
  if (digits.size() <= scale) digits.insert(0, scale + 1 - digits.size(), '0');
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return value.IsNegative() ? "-" + digits : digits;
}

TextBounds OfDecimals(const Bounds<arrow::Decimal128>& bounds, size_t scale) {
  return {DecimalText(bounds.min, scale), DecimalText(bounds.max, scale)};
}

// The log holds milliseconds, so both are rounded outwards.
TextBounds OfTimestamps(Bounds<int64_t> micros) {
  const int64_t min = micros.min / 1000 - (micros.min % 1000 < 0 ? 1 : 0);
  const int64_t max = micros.max / 1000 + (micros.max % 1000 > 0 ? 1 : 0);
  if (min < kFirstMs || max > kLastMs) return {};
  return {DumpJson(FormatIso(FromEpochMs(min))), DumpJson(FormatIso(FromEpochMs(max)))};
}

TextBounds OfTexts(Bounds<std::string_view> bounds) {
  const std::string min(Prefix(bounds.min, kMaxTextBytes));
  const std::optional<std::string> max = ShortUpperBound(bounds.max, kMaxTextBytes);
  if (!max || !IsUtf8(min) || !IsUtf8(*max)) return {};
  return {DumpJson(min), DumpJson(*max)};
}

TextBounds BoundsOf(const FieldSpec& field, const EncodedBounds& groups) {
  if (groups.empty()) return {};
  switch (field.type) {
    case DataType::kInt:
      return OfIntegers(Widest(groups, Number<int32_t>));
    case DataType::kLong:
      return OfIntegers(Widest(groups, Number<int64_t>));
    case DataType::kFloat:
      return OfFloats(Widest(groups, Number<float>));
    case DataType::kDouble:
      return OfFloats(Widest(groups, Number<double>));
    case DataType::kBigDecimal:
      return OfDecimals(Widest(groups, Decimal), field.scale);
    case DataType::kTimestamp:
      return OfTimestamps(Widest(groups, Number<int64_t>));
    case DataType::kBoolean: {
      const Bounds<uint8_t> bounds = Widest(groups, Number<uint8_t>);
      return {DumpJson(bounds.min != 0), DumpJson(bounds.max != 0)};
    }
    case DataType::kString:
    case DataType::kJson:
    case DataType::kUuid:
      return OfTexts(Widest(groups, Text));
    case DataType::kBytes:  // JSON cannot hold them.
      break;
  }
  return {};
}

// The encoder gives no statistics to a chunk that holds a NaN.
ColumnStatistics Describe(const parquet::FileMetaData& footer, int column, const FieldSpec& field) {
  int64_t nulls = 0;
  EncodedBounds groups;
  bool bounded = true;
  for (int group = 0; group < footer.num_row_groups(); ++group) {
    const auto rows = footer.RowGroup(group);
    const auto known = rows->ColumnChunk(column)->encoded_statistics();
    if (!known || !known->has_null_count) return {field.name, ValueType(field), ColumnStatistics::kUnknown};
    nulls += known->null_count;
    if (known->null_count == rows->num_rows()) continue;
    bounded &= known->has_min && known->has_max;
    groups.push_back({known->min(), known->max()});
  }
  TextBounds bounds = bounded ? BoundsOf(field, groups) : TextBounds();
  return {field.name, ValueType(field), nulls, std::move(bounds.min), std::move(bounds.max)};
}

bool OrdersRows(const TableDefinition& table, const std::string& column) {
  const TableConfig& config = table.config;
  return config.time_column == column || table.IsKey(column) || std::ranges::count(config.sorted_columns, column) > 0 ||
         std::ranges::count(config.partition_columns, column, &PartitionColumn::column) > 0;
}

std::vector<ColumnStatistics> DescribeColumns(const parquet::FileMetaData& footer, const TableDefinition& table) {
  std::vector<ColumnStatistics> columns;
  const parquet::SchemaDescriptor& stored = *footer.schema();
  int position = 0;
  for (int column = 0; column < stored.num_columns(); ++column) {
    const FieldSpec* field = table.schema.Find(stored.GetColumnRoot(column)->name());
    if (field == nullptr || field->multi_value) continue;
    if (++position > kLeadingColumns && !OrdersRows(table, field->name)) continue;
    columns.push_back(Describe(footer, column, *field));
  }
  return columns;
}

}  // namespace

Result<std::vector<ColumnStatistics>> ReadFooterStatistics(std::shared_ptr<FileReader> file,
                                                           const TableDefinition& table) {
  return Guarded([&]() -> Result<std::vector<ColumnStatistics>> {
    return DescribeColumns(*parquet::ReadMetaData(AsArrowFile(std::move(file))), table);
  });
}

}  // namespace tamp::delta
