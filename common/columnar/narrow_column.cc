#include "common/columnar/narrow_column.h"

#include <arrow/array/array_dict.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "common/columnar/code_arrays.h"
#include "common/columnar/row_order.h"
#include "common/columnar/vectorized.h"

namespace tamp {
namespace {

bool LeavesCodes(std::span<const uint32_t> table) {
  uint32_t place = 0;
  return std::ranges::all_of(table, [&](uint32_t code) { return code == place++; });
}

// An empty table leaves the codes as they are.
template <typename Out>
void LookUpCodes(const arrow::Array& codes, std::span<const uint32_t> table, Out* out) {
  // The first run to share a dictionary usually brings all its texts, and in order.
  if (std::ssize(table) < codes.length() && LeavesCodes(table)) table = {};
  VisitCodes(codes, [out, table, rows = codes.length()](const auto* in) {
    if (!table.empty()) {
      for (int64_t row = 0; row < rows; ++row) out[row] = static_cast<Out>(table[in[row]]);
      return;
    }
    Vectorized([=] {
      for (int64_t row = 0; row < rows; ++row) out[row] = static_cast<Out>(in[row]);
    });
  });
}

// The chunks have scales, which for text have the same dictionary.
template <typename Value>
ArrayPtr JoinScaledAs(std::span<const NarrowColumn> chunks) {
  const std::vector<ArrayPtr> codes = CodesOf(chunks);
  const RawVector<Value> values(TotalRows(codes));
  Value* out = values.data();
  for (const NarrowColumn& chunk : chunks) {
    const Scale& scale = *chunk.scale;
    const int64_t rows = chunk.codes->length();
    if (scale.dictionary) {
      LookUpCodes(*chunk.codes, scale.entry_of_code, out);
    } else {
      VisitCodes(*chunk.codes, [&](const auto* in) {
        Vectorized([=, base = scale.base, step = scale.step] {
          for (int64_t row = 0; row < rows; ++row) out[row] = static_cast<Value>(base + step * in[row]);
        });
      });
    }
    out += rows;
  }
  const Scale& scale = *chunks.front().scale;
  const auto data = arrow::ArrayData::Make(scale.type, std::ssize(values), {JoinValidity(codes), values.buffer()});
  if (scale.dictionary) data->dictionary = scale.dictionary->data();
  return arrow::MakeArray(data);
}

ArrayPtr JoinScaled(std::span<const NarrowColumn> chunks) {
  return chunks.front().scale->type->bit_width() == 32 ? JoinScaledAs<int32_t>(chunks) : JoinScaledAs<int64_t>(chunks);
}

bool HaveLikeScales(std::span<const NarrowColumn> chunks) {
  return std::ranges::all_of(chunks, [&](const NarrowColumn& chunk) {
    return chunk.scale && chunk.scale->dictionary == chunks.front().scale->dictionary;
  });
}

// Places in one sorted dictionary order as their texts do, so no text is looked at.
NarrowColumn JoinPlaces(std::span<const NarrowColumn> chunks) {
  const Scale& given = *chunks.front().scale;
  const auto entries = static_cast<uint64_t>(given.dictionary->length());
  const auto write = [&](size_t index, auto* out) {
    LookUpCodes(*chunks[index].codes, chunks[index].scale->entry_of_code, out);
  };
  return {JoinAsCodes(CodesOf(chunks), entries, write),
          std::make_shared<const Scale>(
              Scale{.type = given.type, .codes = entries, .dictionary = given.dictionary, .sorted_dictionary = true})};
}

// Its dictionary holds each text once, and its null rows have the code 0.
Result<NarrowColumn> NarrowTexts(const arrow::DictionaryArray& coded, bool ordered) {
  const ArrayPtr& dictionary = coded.dictionary();
  Ranking ranks;
  if (ordered) {
    TAMP_ASSIGN(ranks, RankRows({&dictionary, 1}, dictionary->length()));
  }
  const NarrowColumn wide{coded.indices()};
  const auto entries = static_cast<uint64_t>(dictionary->length());
  return Recode(wide, ranks.group_of_row, entries,
                std::make_shared<const Scale>(Scale{.type = coded.type(),
                                                    .codes = entries,
                                                    .dictionary = dictionary,
                                                    .entry_of_code = std::move(ranks.first_row_of_group)}));
}

}  // namespace

NarrowRows AsNarrowRows(const arrow::RecordBatch& batch) {
  NarrowRows rows;
  for (const ArrayPtr& column : batch.columns()) rows.push_back({column});
  return rows;
}

std::vector<ArrayPtr> CodesOf(std::span<const NarrowColumn> columns) {
  std::vector<ArrayPtr> codes;
  for (const NarrowColumn& column : columns) codes.push_back(column.codes);
  return codes;
}

Result<NarrowColumn> JoinNarrow(std::span<const NarrowColumn> chunks, bool ordered) {
  if (std::optional<NarrowColumn> integers = NarrowIntegers(chunks)) return std::move(*integers);
  if (HaveLikeScales(chunks) && chunks.front().scale->sorted_dictionary) return JoinPlaces(chunks);
  TAMP_ASSIGN(ArrayPtr values, JoinValues(chunks));
  if (!IsCodedText(*values->type()) || values->null_count() == values->length()) return NarrowColumn{std::move(values)};
  return NarrowTexts(static_cast<const arrow::DictionaryArray&>(*values), ordered);
}

NarrowColumn Recode(const NarrowColumn& column, std::span<const uint32_t> new_codes, uint64_t codes,
                    std::shared_ptr<const Scale> scale) {
  const auto write = [&](size_t /*index*/, auto* out) { LookUpCodes(*column.codes, new_codes, out); };
  return {JoinAsCodes({&column.codes, 1}, codes, write), std::move(scale)};
}

ArrayPtr ValuesOf(const NarrowColumn& column) { return column.scale ? JoinScaled({&column, 1}) : column.codes; }

BatchPtr ValuesOf(const NarrowRows& rows) {
  std::vector<ArrayPtr> columns;
  for (const NarrowColumn& column : rows) columns.push_back(ValuesOf(column));
  return MakeBatch(std::move(columns));
}

Result<ArrayPtr> JoinValues(std::span<const NarrowColumn> chunks) {
  if (HaveLikeScales(chunks) && !chunks.front().scale->dictionary) return JoinScaled(chunks);
  std::vector<ArrayPtr> values;
  for (const NarrowColumn& chunk : chunks) values.push_back(ValuesOf(chunk));
  return JoinChunks(values);
}

int64_t SavedBytesPerRow(const NarrowRows& rows) {
  int64_t bits = 0;
  for (const NarrowColumn& column : rows) {
    if (column.scale) bits += column.scale->type->bit_width() - column.codes->type()->bit_width();
  }
  return bits / 8;
}

void AppendSortKey(const NarrowColumn& column, int64_t row, std::string& key) {
  if (!column.scale || column.codes->IsNull(row)) return AppendSortKey(*column.codes, row, key);
  const Scale& scale = *column.scale;
  const uint32_t code = VisitCodes(*column.codes, [row](const auto* codes) -> uint32_t { return codes[row]; });
  if (!scale.dictionary) return AppendSortKey(static_cast<int64_t>(scale.base + scale.step * code), key);
  AppendSortKey(*scale.dictionary, scale.entry_of_code.size() == 0 ? code : scale.entry_of_code[code], key);
}

}  // namespace tamp
