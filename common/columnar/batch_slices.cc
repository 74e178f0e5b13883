#include "common/columnar/batch_slices.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/type_traits.h>

#include <algorithm>

namespace tamp {
namespace {

constexpr int64_t kMostGrowthBytes = int64_t{4} << 20;

int64_t EntryLength(const arrow::Array& entries, int64_t index) {
  if (arrow::is_binary_like(entries.type_id())) {
    return static_cast<const arrow::BinaryArray&>(entries).value_length(index);
  }
  if (!arrow::is_large_binary_like(entries.type_id())) return 0;
  return static_cast<const arrow::LargeBinaryArray&>(entries).value_length(index);
}

int64_t LongestEntry(const arrow::Array& entries) {
  int64_t longest = 0;
  for (int64_t i = 0; i < entries.length(); ++i) longest = std::max(longest, EntryLength(entries, i));
  return longest;
}

bool StaysCoded(const arrow::DictionaryArray& column, const FieldSpec& field, bool fills_nulls) {
  if (field.type != DataType::kString && field.type != DataType::kBytes) return false;
  if (fills_nulls || field.time_format || !column.dictionary()->type()->Equals(StorageType(field))) return false;
  return !field.max_length || LongestEntry(*column.dictionary()) <= *field.max_length;
}

}  // namespace

std::vector<int64_t> SliceEnds(std::span<const ArrayPtr> columns, int64_t rows, const TableDefinition& table) {
  int64_t every_row = 0;
  int64_t longest_entries = 0;
  std::vector<const arrow::DictionaryArray*> spelled_out;
  for (size_t i = 0; i < table.schema.fields.size(); ++i) {
    const FieldSpec& field = table.schema.fields[i];
    const ArrayPtr& column = columns[i];
    const std::optional<std::string> fill = !column || column->null_count() > 0 ? table.FillValue(field) : std::nullopt;
    if (fill) every_row += std::ssize(*fill);
    if (!column || column->type_id() == arrow::Type::NA) every_row += std::max(8, StorageType(field)->byte_width());
    const auto* coded = dynamic_cast<const arrow::DictionaryArray*>(column.get());
    if (coded == nullptr || StaysCoded(*coded, field, fill.has_value())) continue;
    spelled_out.push_back(coded);
    longest_entries += LongestEntry(*coded->dictionary());
  }
  if ((every_row + longest_entries) * rows <= kMostGrowthBytes) return {rows};

  std::vector<int64_t> ends;
  int64_t bytes = 0;
  for (int64_t row = 0; row + 1 < rows; ++row) {
    bytes += every_row;
    for (const arrow::DictionaryArray* coded : spelled_out) {
      if (coded->IsValid(row)) bytes += EntryLength(*coded->dictionary(), coded->GetValueIndex(row));
    }
    if (bytes < kMostGrowthBytes) continue;
    ends.push_back(row + 1);
    bytes = 0;
  }
  ends.push_back(rows);
  return ends;
}

}  // namespace tamp
