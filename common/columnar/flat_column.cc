#include "common/columnar/flat_column.h"

#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/buffer_builder.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>
#include <parquet/encoding.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "common/columnar/data_pages.h"
#include "common/columnar/parquet_costs.h"
#include "common/columnar/value_text.h"
#include "common/columnar/vectorized.h"

namespace tamp {
namespace {

using parquet::ByteArray;
using parquet::ParquetException;
using DataTypePtr = std::shared_ptr<arrow::DataType>;

// Values are decoded so many at a time, so that they stay in the processor's nearest cache.
constexpr int kDecodeStep = 2048;

// Moves the first `count` values to the valid rows, and gives each null row the one that `fill` makes of the next row.
template <typename T, typename Fill>
void SpreadOverRows(T* values, int64_t count, int64_t rows, const uint8_t* validity, const Fill& fill) {
  for (int64_t row = rows; row-- > count;) {
    const bool valid = arrow::bit_util::GetBit(validity, row);
    count -= static_cast<int64_t>(valid);
    values[row] = valid ? values[count] : fill(row);
  }
}

// Text values, end to end.
class TextBuilder {
 public:
  explicit TextBuilder(int64_t rows) : offsets_(rows + 1) { offsets_[0] = 0; }

  void Append(std::span<const ByteArray> values) {
    int64_t bytes = 0;
    for (const ByteArray& value : values) bytes += value.len;
    if (bytes_.length() + bytes > INT32_MAX) throw ParquetException("a batch holds over 2 GiB of text");
    if (bytes_.capacity() == 0 && bytes > 0) {
      constexpr int64_t kMostGuessedBytes = int64_t{8} << 20;
      PARQUET_THROW_NOT_OK(
          bytes_.Reserve(std::min(bytes * std::ssize(offsets_) / std::ssize(values) * 17 / 16, kMostGuessedBytes)));
    }
    PARQUET_THROW_NOT_OK(bytes_.Reserve(bytes));
    for (const ByteArray& value : values) {
      if (value.len > 0) bytes_.UnsafeAppend(value.ptr, value.len);
      offsets_[++count_] = static_cast<int32_t>(bytes_.length());
    }
  }

  std::shared_ptr<arrow::ArrayData> Finish(const DataTypePtr& type, const DataPages::Validity& validity) {
    const int64_t rows = std::ssize(offsets_) - 1;
    offsets_[rows] = static_cast<int32_t>(bytes_.length());
    // A null row starts where the next one does.
    if (validity.bits)
      SpreadOverRows(offsets_.data(), count_, rows, validity.bits->data(),
                     [&](int64_t row) { return offsets_[row + 1]; });
    PARQUET_ASSIGN_OR_THROW(const auto bytes, bytes_.Finish(bytes_.capacity() > bytes_.length() * 5 / 4));
    return arrow::ArrayData::Make(type, rows, {validity.bits, offsets_.buffer(), bytes}, validity.nulls);
  }

 private:
  RawVector<int32_t> offsets_;
  arrow::BufferBuilder bytes_;
  int64_t count_ = 0;
};

template <typename Physical>
class TypedColumn final : public FlatColumn {
 public:
  using Value = Physical::c_type;
  static constexpr bool kIsText = std::is_same_v<Value, ByteArray>;

  TypedColumn(std::unique_ptr<parquet::PageReader> pages, const parquet::ColumnDescriptor* column, DataTypePtr type)
      : pages_(std::move(pages), column->max_definition_level() > 0), column_(column), type_(std::move(type)) {}

  ArrayPtr Read(int64_t rows) override {
    if constexpr (!kIsText) {
      return arrow::MakeArray(ReadFixed<Value>(rows, [this](std::span<Value> out) { Decode(out); }));
    } else if (type_->id() == arrow::Type::DICTIONARY) {
      auto data = ReadFixed<int32_t>(rows, [this](std::span<int32_t> out) { DecodeCodes(out); });
      data->dictionary = dictionary_ ? dictionary_ : TextBuilder(0).Finish(TextType(), {});
      return arrow::MakeArray(data);
    } else {
      TextBuilder text(rows);
      std::vector<ByteArray> values(kDecodeStep);
      const auto validity = ReadRows(rows, [&](int count) {
        Decode(std::span(values).first(count));
        text.Append(std::span(values).first(count));
      });
      return arrow::MakeArray(text.Finish(type_, validity));
    }
  }

  int64_t Skim(int64_t rows) override {
    std::array<int32_t, kDecodeStep> codes;
    std::vector<Value> values(kDecodeStep);
    const auto validity = ReadRows(rows, [&](int count) {
      if (coded_) return DecodeCodes(std::span(codes).first(count));
      Decode(std::span(values).first(count));
      if constexpr (kIsText) {
        if (!page_is_ascii_) page_is_ascii_ = IsAscii({reinterpret_cast<const char*>(page_.data()), page_.size()});
        if (!*page_is_ascii_) CheckStrings(std::span(values).first(count));
      }
    });
    if constexpr (kIsText) {
      if (dictionary_ && !IsAscii(std::string_view(*dictionary_->buffers[2]))) CheckStrings(entries_);
    }
    return validity.nulls;
  }

 private:
  void CheckStrings(std::span<const ByteArray> texts) const {
    const auto is_utf8 = [](const ByteArray& text) { return IsUtf8(std::string_view(text)); };
    if (TextType()->id() == arrow::Type::STRING && !std::ranges::all_of(texts, is_utf8))
      throw ParquetException("a string is not UTF-8");
  }

  template <typename Take>
  DataPages::Validity ReadRows(int64_t rows, const Take& take) {
    const auto take_in_steps = [&](int values) {
      for (; values > 0; values -= kDecodeStep) take(std::min(values, kDecodeStep));
    };
    return pages_.Read(rows, {std::bind_front(&TypedColumn::TakeDictionary, this),
                              std::bind_front(&TypedColumn::BeginPage, this), take_in_steps});
  }

  template <typename T, typename DecodeInto>
  std::shared_ptr<arrow::ArrayData> ReadFixed(int64_t rows, const DecodeInto& decode) {
    const RawVector<T> values(rows);
    int64_t done = 0;
    const auto validity =
        ReadRows(rows, [&](int count) { decode(std::span(values.data() + std::exchange(done, done + count), count)); });
    if (validity.bits) SpreadOverRows(values.data(), done, rows, validity.bits->data(), [](int64_t) { return T(); });
    return arrow::ArrayData::Make(type_, rows, {validity.bits, values.buffer()}, validity.nulls);
  }

  DataTypePtr TextType() const {
    const auto* coded = dynamic_cast<const arrow::DictionaryType*>(type_.get());
    return coded != nullptr ? coded->value_type() : type_;
  }

  void TakeDictionary(const parquet::DictionaryPage& page) {
    if (std::exchange(has_dictionary_, true)) throw ParquetException("a column has two dictionaries");
    if (page.encoding() != parquet::Encoding::PLAIN && page.encoding() != parquet::Encoding::PLAIN_DICTIONARY)
      throw ParquetException("a dictionary is not in the plain encoding");
    const int count = page.num_values();
    if (count < 0 || count > page.size() / 4) throw ParquetException("a dictionary is shorter than its entries");
    const auto plain = parquet::MakeTypedDecoder<Physical>(parquet::Encoding::PLAIN, column_);
    plain->SetData(count, page.data(), page.size());
    entries_ = RawVector<Value>(count);
    if (plain->Decode(entries_.data(), count) != count) throw ParquetException("a dictionary ends early");
    if constexpr (kIsText) {
      // The page's bytes go with the next page.
      TextBuilder text(count);
      text.Append(entries_);
      dictionary_ = text.Finish(TextType(), {});
      const uint8_t* bytes = dictionary_->buffers[2]->data();
      for (ByteArray& entry : entries_) entry.ptr = std::exchange(bytes, bytes + entry.len);
    }
  }

  void BeginPage(parquet::Encoding::type encoding, int rows, std::span<const uint8_t> values) {
    page_ = values;
    page_is_ascii_.reset();
    coded_ = IsDictionaryEncoding(encoding);
    if (!coded_ && (!decoder_ || decoder_->encoding() != encoding))
      decoder_ = parquet::MakeTypedDecoder<Physical>(encoding, column_);
    (coded_ ? static_cast<parquet::Decoder&>(*codes_) : *decoder_)
        .SetData(rows, values.data(), static_cast<int>(values.size()));
  }

  void DecodeCodes(std::span<int32_t> codes) {
    if (!coded_) throw ParquetException("a page is not in codes, though the footer says that all are");
    const auto count = static_cast<int>(codes.size());
    if (codes_->DecodeIndices(count, codes.data()) != count) throw ParquetException("a page's codes end early");
    const uint32_t largest = Vectorized([codes] {
      uint32_t most = 0;
      for (const int32_t code : codes) most = std::max(most, static_cast<uint32_t>(code));
      return most;
    });
    if (largest >= entries_.size()) throw ParquetException("a code is out of bounds for its dictionary");
  }

  void Decode(std::span<Value> values) {
    const auto count = static_cast<int>(values.size());
    if (!coded_) {
      if (decoder_->Decode(values.data(), count) != count) throw ParquetException("a page's values end early");
      return;
    }
    std::array<int32_t, kDecodeStep> codes;
    DecodeCodes(std::span(codes).first(count));
    const Value* entries = entries_.data();
    for (int i = 0; i < count; ++i) values[i] = entries[codes[i]];
  }

  DataPages pages_;
  const parquet::ColumnDescriptor* column_;
  const DataTypePtr type_;
  bool has_dictionary_ = false;
  RawVector<Value> entries_;
  std::shared_ptr<arrow::ArrayData> dictionary_;  // Of text, which the entries point into.
  std::span<const uint8_t> page_;
  std::optional<bool> page_is_ascii_;  // If so, its texts are too, in any encoding.
  bool coded_ = false;                 // Whether this page is.
  const std::unique_ptr<parquet::DictDecoder<parquet::Int32Type>> codes_ =
      parquet::MakeDictDecoder<parquet::Int32Type>();
  std::unique_ptr<parquet::TypedDecoder<Physical>> decoder_;
};

// The physical type whose values are those of `type` as they stand.
parquet::Type::type PhysicalTypeOf(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::INT32:
      return parquet::Type::INT32;
    case arrow::Type::INT64:
    case arrow::Type::TIMESTAMP:
      return parquet::Type::INT64;
    case arrow::Type::FLOAT:
      return parquet::Type::FLOAT;
    case arrow::Type::DOUBLE:
      return parquet::Type::DOUBLE;
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return parquet::Type::BYTE_ARRAY;
    case arrow::Type::DICTIONARY: {
      const auto& coded = static_cast<const arrow::DictionaryType&>(type);
      const bool usual = coded.index_type()->id() == arrow::Type::INT32 &&
                         PhysicalTypeOf(*coded.value_type()) == parquet::Type::BYTE_ARRAY;
      return usual ? parquet::Type::BYTE_ARRAY : parquet::Type::UNDEFINED;
    }
    default:
      return parquet::Type::UNDEFINED;
  }
}

}  // namespace

std::unique_ptr<FlatColumn> FlatColumn::Open(parquet::RowGroupReader& group, int leaf, const DataTypePtr& type) {
  const parquet::RowGroupMetaData& metadata = *group.metadata();
  const parquet::ColumnDescriptor* column = metadata.schema()->Column(leaf);
  const auto chunk = metadata.ColumnChunk(leaf);
  const bool flat = metadata.schema()->GetColumnRoot(leaf)->is_primitive() && column->max_repetition_level() == 0;
  if (!flat || column->physical_type() != PhysicalTypeOf(*type) || chunk->num_values() != metadata.num_rows())
    return nullptr;
  if (type->id() == arrow::Type::DICTIONARY && !HoldsOnlyCodes(*chunk)) return nullptr;
  auto pages = group.GetColumnPageReader(leaf);
  switch (column->physical_type()) {
    case parquet::Type::INT32:
      return std::make_unique<TypedColumn<parquet::Int32Type>>(std::move(pages), column, type);
    case parquet::Type::INT64:
      return std::make_unique<TypedColumn<parquet::Int64Type>>(std::move(pages), column, type);
    case parquet::Type::FLOAT:
      return std::make_unique<TypedColumn<parquet::FloatType>>(std::move(pages), column, type);
    case parquet::Type::DOUBLE:
      return std::make_unique<TypedColumn<parquet::DoubleType>>(std::move(pages), column, type);
    default:
      return std::make_unique<TypedColumn<parquet::ByteArrayType>>(std::move(pages), column, type);
  }
}

}  // namespace tamp
