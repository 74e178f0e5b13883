#include "common/columnar/conform.h"

#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/extension_type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/columnar/array_tools.h"
#include "common/columnar/arrays.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/convert_values.h"
#include "common/columnar/time_column.h"

namespace tamp {
namespace {

using arrow::Type;

// Arrow has several layouts for text, bytes and lists. This leaves one of each.
Result<ArrayPtr> CommonLayout(const ArrayPtr& values) {
  switch (values->type_id()) {
    case Type::EXTENSION:
      return CommonLayout(static_cast<const arrow::ExtensionArray&>(*values).storage());
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return CastArray(values, arrow::utf8());
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return CastArray(values, arrow::binary());
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST:
    case Type::LIST_VIEW:
    case Type::LARGE_LIST_VIEW:
      return CastArray(values, arrow::list(values->type()->field(0)));
    default:
      return values;
  }
}

bool IsConformedDictionary(const arrow::Array& column, const arrow::DataType& entry_type) {
  if (!IsCodedText(*column.type())) return false;
  const arrow::Array& entries = *static_cast<const arrow::DictionaryArray&>(column).dictionary();
  return entries.type()->Equals(entry_type) && entries.null_count() == 0;
}

// Lists over `elements` that are null where `rows` is.
Result<ArrayPtr> MakeLists(const FieldSpec& field, const arrow::Array& rows, std::vector<int32_t> offsets,
                           const ArrayPtr& elements) {
  std::shared_ptr<arrow::Buffer> validity;
  if (rows.null_count() > 0) {
    TAMP_ASSIGN(validity, FromArrow(arrow::AllocateEmptyBitmap(rows.length())));
    for (int64_t i = 0; i < rows.length(); ++i) arrow::bit_util::SetBitTo(validity->mutable_data(), i, rows.IsValid(i));
  }
  return std::make_shared<arrow::ListArray>(StorageType(field), rows.length(),
                                            arrow::Buffer::FromVector(std::move(offsets)), elements, validity);
}

Result<ArrayPtr> WrapInLists(const FieldSpec& field, const ArrayPtr& values) {
  std::vector<int32_t> offsets{0};
  std::vector<int32_t> present;
  for (int32_t i = 0; i < values->length(); ++i) {
    if (values->IsValid(i)) present.push_back(i);
    offsets.push_back(static_cast<int32_t>(present.size()));
  }
  TAMP_ASSIGN(const ArrayPtr elements, TakeValues(values, IndexArray(std::move(present))));
  return MakeLists(field, *values, std::move(offsets), elements);
}

// A list of one value stands for that value, and an empty one for none.
Result<ArrayPtr> UnwrapLists(const arrow::ListArray& lists, BadValues& bad) {
  std::vector<int32_t> indices(lists.length());
  TAMP_ASSIGN(auto validity, FromArrow(arrow::AllocateEmptyBitmap(lists.length())));
  for (int64_t i = 0; i < lists.length(); ++i) {
    const int32_t size = lists.IsValid(i) ? lists.value_length(i) : 0;
    if (size > 1) bad.push_back({i, fmt::format("a list of {} values does not fit a single-value column", size)});
    if (size != 1) continue;
    indices[i] = lists.value_offset(i);
    arrow::bit_util::SetBit(validity->mutable_data(), i);
  }
  const auto buffer = arrow::Buffer::FromVector(std::move(indices));
  return TakeValues(lists.values(), std::make_shared<arrow::Int32Array>(lists.length(), buffer, validity));
}

}  // namespace

Result<ArrayPtr> ColumnConformer::Conform(const ArrayPtr& column, BadValues& bad) {
  TAMP_ASSIGN(ArrayPtr values, CommonLayout(column));
  if (values->type_id() == Type::LIST && field_.type != DataType::kJson) {
    const auto& lists = static_cast<const arrow::ListArray&>(*values);
    if (field_.multi_value) return ConformLists(lists, bad);
    TAMP_ASSIGN(values, UnwrapLists(lists, bad));
  }
  TAMP_ASSIGN(values, ConformSingles(values, !field_.multi_value, bad));
  return field_.multi_value ? WrapInLists(field_, values) : values;
}

Result<ArrayPtr> ColumnConformer::ConformLists(const arrow::ListArray& lists, BadValues& bad) {
  if (lists.length() == 0) return NullArray(StorageType(field_), 0);
  std::vector<int32_t> offsets(lists.raw_value_offsets(), lists.raw_value_offsets() + lists.length() + 1);
  const int32_t first = offsets.front();
  for (int32_t& offset : offsets) offset -= first;
  BadValues bad_elements;
  TAMP_ASSIGN(const ArrayPtr elements,
              ConformSingles(lists.values()->Slice(first, offsets.back()), false, bad_elements));
  for (BadValue& element : bad_elements) {
    const int64_t row = std::ranges::upper_bound(offsets, element.index) - offsets.begin() - 1;
    if (lists.IsValid(row)) bad.push_back({row, std::move(element.problem)});
  }
  return MakeLists(field_, lists, std::move(offsets), elements);
}

Result<ArrayPtr> ColumnConformer::ConformSingles(const ArrayPtr& values, bool keep_dictionary, BadValues& bad) {
  const auto* coded = dynamic_cast<const arrow::DictionaryArray*>(values.get());
  if (coded == nullptr) return ConformPlain(values, bad);
  if (coded->data()->dictionary != dictionary_) {
    bad_entries_.clear();
    TAMP_ASSIGN(entries_, ConformPlain(coded->dictionary(), bad_entries_));
    dictionary_ = coded->data()->dictionary;
  }
  FindRowsUsing(*coded, bad_entries_, bad);
  // Changed entries may no longer be distinct, so only the very same bytes stay a dictionary.
  const bool same_bytes =
      arrow::is_binary_like(entries_->type_id()) && entries_->data()->buffers == dictionary_->buffers;
  if (!keep_dictionary || !same_bytes || entries_->null_count() > 0) return TakeValues(entries_, coded->indices());
  if (IsConformedDictionary(*values, *entries_->type())) return values;
  TAMP_ASSIGN(const ArrayPtr codes, CastArray(coded->indices(), arrow::int32()));
  return std::make_shared<arrow::DictionaryArray>(arrow::dictionary(arrow::int32(), entries_->type()), codes, entries_);
}

Result<ArrayPtr> ColumnConformer::ConformPlain(const ArrayPtr& values, BadValues& bad) const {
  TAMP_ASSIGN(ArrayPtr result, CommonLayout(values));
  TAMP_ASSIGN(result, RespellTimes(result, field_, bad));
  TAMP_ASSIGN(result, ConvertValues(result, field_, bad));
  return LimitLengths(result, field_, bad);
}

Result<ArrayPtr> ColumnOfText(const FieldSpec& field, const std::string& text) {
  BadValues bad;
  TAMP_ASSIGN(ArrayPtr value, TextArray(text));
  TAMP_ASSIGN(value, ConvertValues(value, field, bad));
  TAMP_TRY(FirstProblem(bad, field));
  return field.multi_value ? WrapInLists(field, value) : value;
}

Result<ArrayPtr> MissingColumn(const TableDefinition& table, const FieldSpec& field, int64_t rows) {
  const std::optional<std::string> fill = table.FillValue(field);
  if (!fill) return NullArray(StorageType(field), rows);
  TAMP_ASSIGN(const ArrayPtr value, ColumnOfText(field, *fill).In("defaultNullValue"));
  return TakeValues(value, IndexArray(std::vector<int32_t>(rows)));
}

Result<ArrayPtr> ConvertStoredColumn(const ArrayPtr& column, const FieldSpec& field) {
  const std::shared_ptr<arrow::DataType> type = StorageType(field);
  if (column->type()->Equals(type, /*check_metadata=*/false) || IsConformedDictionary(*column, *type)) return column;
  FieldSpec unlimited = field;
  unlimited.max_length.reset();
  BadValues bad;
  TAMP_ASSIGN(ArrayPtr converted, ColumnConformer(unlimited).Conform(column, bad).In("column " + Quoted(field.name)));
  TAMP_TRY(FirstProblem(bad, field));
  return converted;
}

}  // namespace tamp
