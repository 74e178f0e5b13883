#include "common/keys/cells.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include <array>
#include <bit>
#include <cstring>

#include "common/columnar/array_tools.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/row_order.h"

namespace tamp::keys {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename T>
int Compare(const T& a, const T& b) {
  return a < b ? -1 : static_cast<int>(b < a);
}

template <typename T>
void AppendBytesOf(T value, std::string& cells) {
  AppendCell(std::string_view(reinterpret_cast<const char*>(&value), sizeof value), cells);
}

int64_t LongOf(std::string_view value) {
  uint64_t bits = 0;
  for (const char byte : value) bits = bits >> 8 | uint64_t{static_cast<uint8_t>(byte)} << 56;
  return static_cast<int64_t>(bits) >> (64 - 8 * value.size());
}

// The cells of a lone column of 64-bit integers, which is what most comparison columns are.
void AppendLongs(std::span<const int64_t> values, std::string& bytes, std::vector<size_t>& ends) {
  bytes.resize(values.size() * (1 + sizeof(int64_t)));
  char* out = bytes.data();
  for (const int64_t value : values) {
    const size_t size = std::bit_width(static_cast<uint64_t>(value < 0 ? ~value : value)) / 8 + 1;
    *out = static_cast<char>(size + 1);
    std::memcpy(out + 1, &value, sizeof value);
    out += 1 + size;
    ends.push_back(out - bytes.data());
  }
  bytes.resize(out - bytes.data());
}

void AppendValue(const arrow::Array& column, int64_t row, std::string& cells) {
  if (column.IsNull(row)) return AppendCell(std::nullopt, cells);
  switch (column.type_id()) {
    case arrow::Type::INT32:
      return AppendInteger(column.data()->GetValues<int32_t>(1)[row], cells);
    case arrow::Type::INT64:
    case arrow::Type::TIMESTAMP:
      return AppendInteger(column.data()->GetValues<int64_t>(1)[row], cells);
    case arrow::Type::BOOL:
      return AppendInteger(static_cast<const arrow::BooleanArray&>(column).Value(row) ? 1 : 0, cells);
    case arrow::Type::DECIMAL128:
      return AppendInteger(IntegerOf(static_cast<const arrow::Decimal128Array&>(column).GetView(row)), cells);
    case arrow::Type::FLOAT:
      return AppendBytesOf(column.data()->GetValues<float>(1)[row], cells);
    case arrow::Type::DOUBLE:
      return AppendBytesOf(column.data()->GetValues<double>(1)[row], cells);
    case arrow::Type::DICTIONARY: {
      const arrow::Array& entries = *static_cast<const arrow::DictionaryArray&>(column).dictionary();
      return AppendValue(entries, column.data()->GetValues<int32_t>(1)[row], cells);
    }
    case arrow::Type::LIST: {
      const auto& lists = static_cast<const arrow::ListArray&>(column);
      std::string elements;
      for (int32_t at = lists.value_offset(row); at < lists.value_offset(row + 1); ++at) {
        AppendValue(*lists.values(), at, elements);
      }
      return AppendCell(elements, cells);
    }
    default:
      TAMP_CHECK(column.type_id() == arrow::Type::STRING || column.type_id() == arrow::Type::BINARY);
      return AppendCell(static_cast<const arrow::BinaryArray&>(column).GetView(row), cells);
  }
}

arrow::Status BuildValue(Cell cell, DataType type, arrow::ArrayBuilder& builder) {
  if (!cell) return builder.AppendNull();
  switch (type) {
    case DataType::kInt:
      return static_cast<arrow::Int32Builder&>(builder).Append(static_cast<int32_t>(IntegerOf(*cell)));
    case DataType::kLong:
      return static_cast<arrow::Int64Builder&>(builder).Append(static_cast<int64_t>(IntegerOf(*cell)));
    case DataType::kTimestamp:
      return static_cast<arrow::TimestampBuilder&>(builder).Append(static_cast<int64_t>(IntegerOf(*cell)));
    case DataType::kBoolean:
      return static_cast<arrow::BooleanBuilder&>(builder).Append(IntegerOf(*cell) != 0);
    case DataType::kBigDecimal:
      return static_cast<arrow::FixedSizeBinaryBuilder&>(builder).Append(
          std::bit_cast<std::array<uint8_t, sizeof(Int128)>>(IntegerOf(*cell)).data());
    case DataType::kFloat:
      return static_cast<arrow::FloatBuilder&>(builder).Append(static_cast<float>(RealOf(*cell)));
    case DataType::kDouble:
      return static_cast<arrow::DoubleBuilder&>(builder).Append(RealOf(*cell));
    case DataType::kString:
    case DataType::kJson:
    case DataType::kUuid:
    case DataType::kBytes:
      break;
  }
  return static_cast<arrow::BinaryBuilder&>(builder).Append(*cell);
}

arrow::Status BuildCell(Cell cell, const FieldSpec& field, arrow::ArrayBuilder& builder) {
  if (!cell || !field.multi_value) return BuildValue(cell, field.type, builder);
  auto& lists = static_cast<arrow::ListBuilder&>(builder);
  ARROW_RETURN_NOT_OK(lists.Append());
  while (!cell->empty()) ARROW_RETURN_NOT_OK(BuildValue(TakeCell(*cell), field.type, *lists.value_builder()));
  return arrow::Status::OK();
}

// Takes one cell off each row.
arrow::Status BuildColumn(std::span<std::string_view> rows, const FieldSpec& field, arrow::ArrayBuilder& builder) {
  ARROW_RETURN_NOT_OK(builder.Reserve(std::ssize(rows)));
  for (std::string_view& row : rows) ARROW_RETURN_NOT_OK(BuildCell(TakeCell(row), field, builder));
  return arrow::Status::OK();
}

}  // namespace

void AppendCell(Cell cell, std::string& cells) {
  size_t tag = cell ? cell->size() + 1 : 0;
  for (; tag >= 0x80; tag >>= 7) cells.push_back(static_cast<char>(tag | 0x80));
  cells.push_back(static_cast<char>(tag));
  if (cell) cells.append(*cell);
}

void AppendInteger(Int128 value, std::string& cells) {
  const Int128 magnitude = value < 0 ? ~value : value;
  const auto high = static_cast<uint64_t>(magnitude >> 64);
  const size_t bits = high != 0 ? 64 + std::bit_width(high) : std::bit_width(static_cast<uint64_t>(magnitude));
  AppendCell(std::string_view(reinterpret_cast<const char*>(&value), bits / 8 + 1), cells);
}

void AppendReal(double value, DataType type, std::string& cells) {
  return type == DataType::kFloat ? AppendBytesOf(static_cast<float>(value), cells) : AppendBytesOf(value, cells);
}

Int128 IntegerOf(std::string_view value) {
  TAMP_CHECK(!value.empty() && value.size() <= sizeof(Int128));
  if (value.size() <= sizeof(int64_t)) return LongOf(value);
  Int128 integer = static_cast<uint8_t>(value.back()) < 0x80 ? 0 : -1;
  for (size_t at = value.size(); at-- > 0;) integer = integer << 8 | static_cast<uint8_t>(value[at]);
  return integer;
}

double RealOf(std::string_view value) {
  const auto read = [&](auto real) -> double {
    TAMP_CHECK(value.size() == sizeof real);
    std::memcpy(&real, value.data(), value.size());
    return real;
  };
  return value.size() == sizeof(float) ? read(0.0F) : read(0.0);
}

int CompareCells(Cell a, Cell b, DataType type) {
  if (!a || !b) return Compare(a.has_value(), b.has_value());
  switch (type) {
    case DataType::kFloat:
    case DataType::kDouble:
      // Adding zero turns -0.0 into 0.0.
      return Compare(OrderedCode(RealOf(*a) + 0.0), OrderedCode(RealOf(*b) + 0.0));
    case DataType::kString:
    case DataType::kJson:
    case DataType::kUuid:
      return CompareStrings(*a, *b);
    case DataType::kBytes:
      return a->compare(*b);
    default:
      return Compare(IntegerOf(*a), IntegerOf(*b));
  }
}

RowCells RowCells::Of(const arrow::RecordBatch& batch, std::span<const FieldSpec> fields) {
  std::vector<ArrayPtr> columns;
  for (const FieldSpec& field : fields) {
    columns.push_back(batch.GetColumnByName(field.name));
    TAMP_CHECK(columns.back() != nullptr);
  }
  RowCells cells;
  cells.ends_.reserve(batch.num_rows() + 1);
  const bool longs = columns.size() == 1 &&
                     (columns[0]->type_id() == arrow::Type::INT64 || columns[0]->type_id() == arrow::Type::TIMESTAMP);
  if (longs && columns[0]->null_count() == 0) {
    AppendLongs({columns[0]->data()->GetValues<int64_t>(1), static_cast<size_t>(batch.num_rows())}, cells.bytes_,
                cells.ends_);
    return cells;
  }
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    for (const ArrayPtr& column : columns) AppendValue(*column, row, cells.bytes_);
    cells.ends_.push_back(cells.bytes_.size());
  }
  return cells;
}

std::vector<BatchPtr> SlicesToSpellOut(const BatchPtr& batch, std::span<const std::string> columns, int64_t max_bytes) {
  std::vector<int64_t> growth;
  for (const std::string& name : columns) {
    const auto coded = std::dynamic_pointer_cast<arrow::DictionaryArray>(batch->GetColumnByName(name));
    if (!coded) continue;
    growth.resize(batch->num_rows());
    const auto& entries = static_cast<const arrow::BinaryArray&>(*coded->dictionary());
    const auto* codes = coded->data()->GetValues<int32_t>(1);
    for (int64_t row = 0; row < coded->length(); ++row) {
      if (coded->IsValid(row)) growth[row] += entries.value_length(codes[row]);
    }
  }
  std::vector<BatchPtr> slices;
  int64_t first = 0;
  for (int64_t row = 0, bytes = 0; row + 1 < std::ssize(growth); ++row) {
    bytes += growth[row];
    if (bytes < max_bytes) continue;
    slices.push_back(batch->Slice(first, row + 1 - first));
    first = row + 1;
    bytes = 0;
  }
  slices.push_back(first == 0 ? batch : batch->Slice(first));
  return slices;
}

Result<std::vector<ArrayPtr>> ColumnsOfCells(std::span<const std::string_view> rows,
                                             std::span<const FieldSpec> fields) {
  std::vector<std::string_view> rest(rows.begin(), rows.end());
  std::vector<ArrayPtr> columns;
  for (const FieldSpec& field : fields) {
    TAMP_ASSIGN(const auto builder, FromArrow(arrow::MakeBuilder(StorageType(field))));
    TAMP_TRY(FromArrow(BuildColumn(rest, field, *builder)));
    TAMP_ASSIGN(columns.emplace_back(), FinishArray(*builder));
  }
  return columns;
}

}  // namespace tamp::keys
