#include "common/keys/row_keys.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "common/columnar/arrays.h"
#include "common/columnar/row_order.h"

namespace tamp::keys {
namespace {

// Most significant byte first, so that keys which count upwards fill the index in order.
void AppendCode(uint64_t code, std::string& key) {
  const uint64_t ordered = __builtin_bswap64(code);
  key.append(reinterpret_cast<const char*>(&ordered), sizeof ordered);
}

void AppendText(std::string_view text, std::string& key) {
  size_t size = text.size();
  for (; size >= 0x80; size >>= 7) key.push_back(static_cast<char>(size | 0x80));
  key.push_back(static_cast<char>(size));
  key.append(text);
}

void AppendKeyPart(const arrow::Array& column, int64_t row, std::string& key) {
  switch (column.type_id()) {
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return AppendText(static_cast<const arrow::BinaryArray&>(column).GetView(row), key);
    case arrow::Type::INT32:
      return AppendCode(OrderedCode(int64_t{column.data()->GetValues<int32_t>(1)[row]}), key);
    case arrow::Type::INT64:
    case arrow::Type::TIMESTAMP:
      return AppendCode(OrderedCode(column.data()->GetValues<int64_t>(1)[row]), key);
    // Adding zero turns -0.0 into 0.0.
    case arrow::Type::FLOAT:
      return AppendCode(OrderedCode(column.data()->GetValues<float>(1)[row] + 0.0), key);
    case arrow::Type::DOUBLE:
      return AppendCode(OrderedCode(column.data()->GetValues<double>(1)[row] + 0.0), key);
    default:
      return AppendSortKey(column, row, key);
  }
}

}  // namespace

Result<RowKeys> RowKeys::Of(const arrow::RecordBatch& batch, const Schema& schema) {
  std::vector<ArrayPtr> columns;
  int64_t bytes = 0;
  bool any_nulls = false;
  for (const std::string& name : schema.primary_key) {
    const ArrayPtr column = batch.GetColumnByName(name);
    TAMP_CHECK(column != nullptr);
    TAMP_ASSIGN(columns.emplace_back(), Densify(column));
    bytes += ByteSize(*columns.back());
    any_nulls |= column->null_count() > 0;
  }
  RowKeys keys;
  keys.bytes_.reserve(bytes);
  keys.ends_.reserve(batch.num_rows() + 1);
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    for (const ArrayPtr& column : columns) {
      if (any_nulls && column->IsNull(row)) {
        keys.bytes_.resize(keys.ends_.back());
        break;
      }
      AppendKeyPart(*column, row, keys.bytes_);
    }
    keys.ends_.push_back(keys.bytes_.size());
  }
  return keys;
}

}  // namespace tamp::keys
