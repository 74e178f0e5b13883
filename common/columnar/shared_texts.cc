#include "common/columnar/shared_texts.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/util.h>

#include <numeric>

#include "common/columnar/arrays.h"
#include "common/columnar/row_order.h"

namespace tamp {

NarrowColumn SharedTexts::Share(size_t index, const NarrowColumn& column) {
  const Scale& own = *column.scale;
  if (own.sorted_dictionary) return column;
  const auto& entries = static_cast<const arrow::BinaryArray&>(*own.dictionary);
  const int64_t most_bytes = Interner::BytesFor(entries.length(), entries.total_values_length());

  std::unique_lock lock(mutex_);
  // A column of many texts would use up the room, and still not fit.
  if (most_bytes > std::min(free_bytes_, memory_bytes_ / 2)) {
    lock.unlock();
    return {ValuesOf(column)};
  }
  std::vector<int32_t> ids(own.entry_of_code.begin(), own.entry_of_code.end());
  if (ids.empty()) {
    ids.resize(entries.length());
    std::iota(ids.begin(), ids.end(), 0);
  }
  Column& shared = columns_[index];
  if (!shared.scale->type) shared.scale->type = own.type;
  free_bytes_ += shared.texts.bytes();
  shared.texts.Add(entries, ids);
  free_bytes_ -= shared.texts.bytes();
  const int32_t codes = shared.texts.size();
  lock.unlock();
  return Recode(column, std::vector<uint32_t>(ids.begin(), ids.end()), codes, shared.scale);
}

Status SharedTexts::Seal() {
  const std::lock_guard lock(mutex_);
  free_bytes_ = 0;
  for (const auto& [index, column] : std::exchange(columns_, {})) {
    Scale& scale = *column.scale;
    TAMP_ASSIGN(const auto data,
                column.texts.Finish(static_cast<const arrow::DictionaryType&>(*scale.type).value_type()));
    const ArrayPtr texts = arrow::MakeArray(data);
    TAMP_ASSIGN(Ranking ranks, RankRows({&texts, 1}, texts->length()));
    TAMP_ASSIGN(scale.dictionary, TakeRows(texts, ranks.first_row_of_group));
    scale.codes = ranks.groups();
    scale.entry_of_code = std::move(ranks.group_of_row);
    scale.sorted_dictionary = true;
  }
  return {};
}

}  // namespace tamp
