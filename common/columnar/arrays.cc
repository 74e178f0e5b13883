#include "common/columnar/arrays.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "common/columnar/arrow_status.h"
#include "common/columnar/interner.h"
#include "common/columnar/raw_vector.h"

namespace tamp {
namespace {

bool IsDictionary(const arrow::Array& array) { return array.type_id() == arrow::Type::DICTIONARY; }

const arrow::BinaryArray& TextValues(const arrow::Array& array) {
  const arrow::Array& values =
      IsDictionary(array) ? *static_cast<const arrow::DictionaryArray&>(array).dictionary() : array;
  return static_cast<const arrow::BinaryArray&>(values);
}

template <typename Visit>
void ForEachValid(const arrow::Array& array, Visit visit) {
  const int64_t rows = array.length();
  if (array.null_count() == 0) {
    for (int64_t row = 0; row < rows; ++row) visit(row);
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      if (array.IsValid(row)) visit(row);
    }
  }
}

// Whether dictionaries in the chunks stand for far more text than the chunks take now.
bool SwellsWhenDense(std::span<const ArrayPtr> chunks) {
  constexpr int64_t kMostGrowth = 4;
  if (std::ranges::none_of(chunks, [](const ArrayPtr& chunk) { return IsDictionary(*chunk); })) return false;
  int64_t dense_bytes = 0;
  int64_t bytes = 0;
  std::set<const arrow::ArrayData*> counted;
  for (const ArrayPtr& chunk : chunks) {
    const arrow::BinaryArray& text = TextValues(*chunk);
    // An average will not do: most rows may use the few long entries among many short ones.
    const int32_t* codes = IsDictionary(*chunk) ? chunk->data()->GetValues<int32_t>(1) : nullptr;
    ForEachValid(*chunk, [&](int64_t row) { dense_bytes += text.value_length(codes != nullptr ? codes[row] : row); });
    bytes += ByteSize(*chunk) - (counted.insert(text.data().get()).second ? 0 : ByteSize(text));
  }
  return dense_bytes > kMostGrowth * bytes;
}

class DictionaryEncoder {
 public:
  explicit DictionaryEncoder(std::span<const ArrayPtr> chunks) : chunks_(chunks), codes_(TotalRows(chunks)) {}

  Result<ArrayPtr> Encode(bool only_if_repetitive) {
    for (size_t first = 0, end = 0; first < chunks_.size(); first = end) {
      const ArrayPtr& chunk = chunks_[first];
      end = first + 1;
      if (IsDictionary(*chunk)) {
        const auto& dictionary = chunk->data()->dictionary;
        while (end < chunks_.size() && chunks_[end]->data()->dictionary == dictionary) ++end;
        AddCoded(chunks_.subspan(first, end - first));
      } else {
        for (int64_t row = 0; row < chunk->length(); row += kTrialRows) {
          AddDense(*chunk->Slice(row, kTrialRows));
          if (only_if_repetitive && done_ >= kTrialRows && MostlyDistinct()) return ArrayPtr();
        }
      }
      if (only_if_repetitive && done_ >= kTrialRows && MostlyDistinct()) return ArrayPtr();
    }
    if (only_if_repetitive && MostlyDistinct()) return ArrayPtr();
    return Finish();
  }

 private:
  static constexpr int64_t kTrialRows = 16'384;

  bool MostlyDistinct() const { return values_.size() > done_ - done_ / 8; }

  int32_t* NextCodes(const arrow::Array& chunk) {
    int32_t* codes = codes_.data() + done_;
    if (chunk.null_count() > 0) std::fill_n(codes, chunk.length(), 0);
    done_ += chunk.length();
    return codes;
  }

  // For each valid row, adds the entry of `text` that `entry_of` names.
  template <typename EntryOf>
  void AddEach(const arrow::Array& chunk, const arrow::BinaryArray& text, const EntryOf& entry_of) {
    int32_t* out = NextCodes(chunk);
    const RawVector<int32_t> spare(chunk.null_count() > 0 ? chunk.length() : 0);
    int32_t* const entries = chunk.null_count() > 0 ? spare.data() : out;
    size_t count = 0;
    ForEachValid(chunk, [&](int64_t row) { entries[count++] = entry_of(row); });
    values_.Add(text, {entries, count});
    if (entries != out) ForEachValid(chunk, [out, code = entries](int64_t row) mutable { out[row] = *code++; });
  }

  void AddDense(const arrow::Array& chunk) {
    AddEach(chunk, TextValues(chunk), [](int64_t row) { return static_cast<int32_t>(row); });
  }

  // The chunks share a dictionary, so each entry in use is hashed once.
  void AddCoded(std::span<const ArrayPtr> chunks) {
    const arrow::BinaryArray& text = TextValues(*chunks.front());
    if (text.length() > 8 * TotalRows(chunks)) {
      for (const ArrayPtr& chunk : chunks) {
        AddEach(*chunk, text, [in = chunk->data()->GetValues<int32_t>(1)](int64_t row) { return in[row]; });
      }
      return;
    }
    const RawVector<int32_t> new_codes = AddUsedEntries(chunks, text);
    for (const ArrayPtr& chunk : chunks) {
      const auto* in = chunk->data()->GetValues<int32_t>(1);
      int32_t* out = NextCodes(*chunk);
      ForEachValid(*chunk, [=, code_of = new_codes.data()](int64_t row) { out[row] = code_of[in[row]]; });
    }
  }

  // Gives the new code of each entry that the chunks use.
  RawVector<int32_t> AddUsedEntries(std::span<const ArrayPtr> chunks, const arrow::BinaryArray& text) {
    RawVector<int32_t> by_entry(text.length(), 0);
    MarkUsedEntries(chunks, by_entry);
    const RawVector<int32_t> used(text.length() + 1, 0);
    size_t count = 0;
    for (int32_t entry = 0; entry < text.length(); ++entry) {
      used[count] = entry;
      count += by_entry[entry];
    }
    values_.Add(text, {used.data(), count});
    count = 0;
    for (int32_t& place : by_entry) {
      const int32_t is_used = place;
      place = used[count];
      count += is_used;
    }
    return by_entry;
  }

  // A small dictionary is soon seen to be all in use, and the other rows need not be looked at.
  static void MarkUsedEntries(std::span<const ArrayPtr> chunks, std::span<int32_t> used) {
    const int64_t step = std::max<int64_t>(4096, 16 * std::ssize(used));
    for (const ArrayPtr& chunk : chunks) {
      for (int64_t first = 0; first < chunk->length(); first += step) {
        if (first > 0 && std::ranges::find(used, 0) == used.end()) return;
        const ArrayPtr rows = chunk->length() > step ? chunk->Slice(first, step) : chunk;
        const auto* in = rows->data()->GetValues<int32_t>(1);
        ForEachValid(*rows, [=](int64_t row) { used[in[row]] = 1; });
      }
    }
  }

  Result<ArrayPtr> Finish() {
    const auto& type = TextValues(*chunks_.front()).type();
    auto data = arrow::ArrayData::Make(arrow::dictionary(arrow::int32(), type), done_,
                                       {JoinValidity(chunks_), codes_.buffer()});
    TAMP_ASSIGN(data->dictionary, values_.Finish(type));
    return std::make_shared<arrow::DictionaryArray>(data);
  }

  std::span<const ArrayPtr> chunks_;
  RawVector<int32_t> codes_;
  int64_t done_ = 0;
  Interner values_;
};

// Arrow's kernel waits for each value's memory in turn, and grows its output as it goes.
Result<ArrayPtr> TakeTexts(const arrow::BinaryArray& texts, std::span<const uint32_t> rows) {
  constexpr size_t kLookAhead = 12;
  constexpr int32_t kLineBytes = 64;
  const int32_t* starts = texts.raw_value_offsets();
  const RawVector<int32_t> offsets(rows.size() + 1);
  const RawVector<int32_t> sources(rows.size());
  int64_t total = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    offsets[i] = static_cast<int32_t>(total);
    sources[i] = starts[rows[i]];
    total += starts[rows[i] + 1] - sources[i];
  }
  if (total > std::numeric_limits<int32_t>::max()) return TooLarge("a column holds over 2 GiB of text");
  offsets[rows.size()] = static_cast<int32_t>(total);
  const RawVector<uint8_t> bytes(total);
  const uint8_t* in = texts.raw_data();
  for (size_t i = 0; i < rows.size(); ++i) {
    const size_t ahead = std::min(i + kLookAhead, rows.size() - 1);
    const int32_t length = std::min(offsets[ahead + 1] - offsets[ahead], 3 * kLineBytes);
    for (int32_t at = 0; at < length; at += kLineBytes) __builtin_prefetch(in + sources[ahead] + at);
    __builtin_prefetch(in + sources[ahead] + length);
    std::copy_n(in + sources[i], offsets[i + 1] - offsets[i], bytes.data() + offsets[i]);
  }
  return arrow::MakeArray(
      arrow::ArrayData::Make(texts.type(), std::ssize(rows), {nullptr, offsets.buffer(), bytes.buffer()}, 0));
}

}  // namespace

bool IsText(const arrow::Array& array) {
  return IsDictionary(array) || array.type_id() == arrow::Type::STRING || array.type_id() == arrow::Type::BINARY;
}

int64_t ByteSize(const arrow::Array& array) {
  constexpr int64_t kOverheadBytes = 384;
  const int64_t rows = array.length();
  const int64_t base = kOverheadBytes + rows / 8;
  if (rows == 0) return base;
  if (IsDictionary(array)) return base + 4 * rows + ByteSize(TextValues(array));
  if (IsText(array)) return base + 4 * rows + TextValues(array).total_values_length();
  if (array.type_id() == arrow::Type::LIST) {
    const auto& lists = static_cast<const arrow::ListArray&>(array);
    const int64_t first = lists.value_offset(0);
    return base + 4 * rows + ByteSize(*lists.values()->Slice(first, lists.value_offset(rows) - first));
  }
  return base + rows * array.type()->bit_width() / 8;
}

int64_t ByteSize(const arrow::RecordBatch& batch) {
  int64_t bytes = 0;
  for (const ArrayPtr& column : batch.columns()) bytes += ByteSize(*column);
  return bytes;
}

int64_t TotalRows(std::span<const ArrayPtr> chunks) {
  int64_t rows = 0;
  for (const ArrayPtr& chunk : chunks) rows += chunk->length();
  return rows;
}

std::shared_ptr<arrow::Buffer> JoinValidity(std::span<const ArrayPtr> chunks) {
  if (std::ranges::all_of(chunks, [](const ArrayPtr& chunk) { return chunk->null_count() == 0; })) return nullptr;
  const RawVector<uint8_t> bits((TotalRows(chunks) + 7) / 8, 0xff);
  int64_t row = 0;
  for (const ArrayPtr& chunk : chunks) {
    if (chunk->null_count() > 0) {
      arrow::internal::CopyBitmap(chunk->null_bitmap_data(), chunk->offset(), chunk->length(), bits.data(), row);
    }
    row += chunk->length();
  }
  return bits.buffer();
}

BatchPtr MakeBatch(std::vector<ArrayPtr> columns) {
  arrow::FieldVector fields;
  for (const ArrayPtr& column : columns) fields.push_back(arrow::field(std::to_string(fields.size()), column->type()));
  const int64_t rows = columns.front()->length();
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(columns));
}

std::vector<ArrayPtr> ColumnChunks(std::span<const BatchPtr> batches, int column) {
  std::vector<ArrayPtr> chunks;
  for (const BatchPtr& batch : batches) chunks.push_back(batch->column(column));
  return chunks;
}

Result<ArrayPtr> Densify(const ArrayPtr& array) {
  if (!IsDictionary(*array)) return array;
  const auto& coded = static_cast<const arrow::DictionaryArray&>(*array);
  return FromArrow(arrow::compute::Take(*coded.dictionary(), *coded.indices()));
}

Result<ArrayPtr> TakeRows(const ArrayPtr& array, std::span<const uint32_t> rows) {
  if (IsText(*array) && !IsDictionary(*array) && array->null_count() == 0) return TakeTexts(TextValues(*array), rows);
  const arrow::UInt32Array indices(std::ssize(rows), arrow::Buffer::Wrap(rows.data(), rows.size()));
  return FromArrow(arrow::compute::Take(*array, indices, arrow::compute::TakeOptions::NoBoundsCheck()));
}

Result<ArrayPtr> EncodeDictionary(std::span<const ArrayPtr> chunks) { return DictionaryEncoder(chunks).Encode(false); }

Result<ArrayPtr> EncodeDictionaryIfRepetitive(std::span<const ArrayPtr> chunks) {
  TAMP_ASSIGN(ArrayPtr coded, DictionaryEncoder(chunks).Encode(true));
  return coded || !SwellsWhenDense(chunks) ? std::move(coded) : EncodeDictionary(chunks);
}

Result<bool> SameValues(const ArrayPtr& a, const ArrayPtr& b) {
  if (!IsDictionary(*a) && !IsDictionary(*b)) return a->Equals(b, arrow::EqualOptions().signed_zeros_equal(false));
  TAMP_ASSIGN(const ArrayPtr both, EncodeDictionary(std::array{a, b}));
  const ArrayPtr& codes = static_cast<const arrow::DictionaryArray&>(*both).indices();
  return codes->Slice(0, a->length())->Equals(codes->Slice(a->length()));
}

Result<ArrayPtr> JoinChunks(std::span<const ArrayPtr> chunks) {
  if (IsText(*chunks.front())) {
    TAMP_ASSIGN(ArrayPtr coded, EncodeDictionaryIfRepetitive(chunks));
    if (coded) return coded;
  }
  if (chunks.size() == 1) return Densify(chunks.front());
  arrow::ArrayVector dense;
  for (const ArrayPtr& chunk : chunks) {
    TAMP_ASSIGN(dense.emplace_back(), Densify(chunk));
  }
  return FromArrow(arrow::Concatenate(dense));
}

bool IsCodedText(const arrow::DataType& type) {
  const auto* coded = dynamic_cast<const arrow::DictionaryType*>(&type);
  return coded != nullptr && coded->index_type()->id() == arrow::Type::INT32 &&
         arrow::is_binary_like(coded->value_type()->id());
}

Result<ArrayPtr> TrimDictionary(const ArrayPtr& array) {
  const int64_t negligible_bytes = std::max<int64_t>(4096, 4 * array->length());
  if (!IsCodedText(*array->type()) || ByteSize(TextValues(*array)) < negligible_bytes) return array;
  return EncodeDictionary({&array, 1});
}

}  // namespace tamp
