#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/chunked_array.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_reader.h>
#include <parquet/file_writer.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

#include "common/columnar/arrays.h"
#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/dense_texts.h"
#include "common/columnar/integer_bounds.h"
#include "common/columnar/packed_column.h"
#include "common/columnar/segment_format.h"
#include "common/columnar/segment_writer.h"
#include "common/columnar/vectorized.h"

namespace tamp {
namespace {

using BufferPtr = std::shared_ptr<arrow::Buffer>;

// Writes a column that Tamp encodes itself, and gives its uncompressed size.
using ChunkWriter =
    std::function<int64_t(const std::shared_ptr<arrow::io::OutputStream>&, parquet::ColumnChunkMetaDataBuilder&)>;

// A column that is left to Arrow's writer.
struct Column {
  std::shared_ptr<arrow::Field> field;
  std::vector<ArrayPtr> chunks;
  bool coded = false;
};

// Judges by an even sample whether a dictionary would pay for a column of numbers.
bool NumbersRepeat(const std::vector<ArrayPtr>& chunks, int64_t rows) {
  constexpr int64_t kSampleRows = 2048;
  const int64_t width = chunks.front()->type()->byte_width();
  if (width <= 0) return true;
  const int64_t step = std::max<int64_t>(1, rows / kSampleRows);
  std::vector<uint64_t> sample;
  int64_t row = 0;
  for (const ArrayPtr& chunk : chunks) {
    for (; row < chunk->length(); row += step) {
      if (chunk->IsNull(row)) continue;
      const uint8_t* value = chunk->data()->buffers[1]->data() + (chunk->offset() + row) * width;
      std::memcpy(&sample.emplace_back(), value, std::min<size_t>(width, sizeof(uint64_t)));
    }
    row -= chunk->length();
  }
  std::ranges::sort(sample);
  return std::ranges::unique(sample).size() * 4 >= sample.size();
}

// Times and the like: their differences take a few bits, where zstd would have to find the bytes that they share.
bool LieClose(const std::vector<ArrayPtr>& chunks) {
  constexpr uint64_t kWidestRange = uint64_t{1} << 30;
  if (chunks.front()->type_id() != arrow::Type::INT64 && chunks.front()->type_id() != arrow::Type::TIMESTAMP)
    return false;
  int64_t min = INT64_MAX;
  int64_t max = INT64_MIN;
  for (const ArrayPtr& chunk : chunks) {
    if (chunk->null_count() > 0) return false;
    const auto bounds = BoundsOf<int64_t>(*chunk).value_or(IntegerBounds<int64_t>());
    min = std::min(min, bounds.min);
    max = std::max(max, bounds.max);
  }
  return static_cast<uint64_t>(max) - static_cast<uint64_t>(min) < kWidestRange;
}

template <typename Floats>
bool AnyNaN(const arrow::Array& values) {
  return Vectorized([numbers = static_cast<const Floats&>(values).raw_values(), rows = values.length()] {
    int64_t found = 0;
    for (int64_t row = 0; row < rows; ++row) found += std::isnan(numbers[row]) ? 1 : 0;
    return found > 0;
  });
}

// A minimum and a maximum leave NaN out, so a reader that trusts them would skip those rows.
bool MayHoldNaN(const ArrayPtr& chunk) {
  if (chunk->type_id() == arrow::Type::LIST) return MayHoldNaN(static_cast<const arrow::ListArray&>(*chunk).values());
  if (chunk->type_id() == arrow::Type::FLOAT) return AnyNaN<arrow::FloatArray>(*chunk);
  return chunk->type_id() == arrow::Type::DOUBLE && AnyNaN<arrow::DoubleArray>(*chunk);
}

// Leaves the chunks in one form, and tells whether the column is to be stored with a dictionary.
Result<bool> ChooseEncoding(std::vector<ArrayPtr>& chunks, int64_t rows) {
  if (!IsText(*chunks.front())) return NumbersRepeat(chunks, rows);
  // Parquet keeps codes as they are only while every chunk has the same dictionary.
  TAMP_ASSIGN(const ArrayPtr coded, EncodeDictionaryIfRepetitive(chunks));
  if (coded && coded->null_count() < rows) {
    chunks = {coded};
    return true;
  }
  for (ArrayPtr& chunk : chunks) {
    TAMP_ASSIGN(chunk, Densify(chunk));
  }
  return false;
}

// A Parquet file of one row group, with only these columns.
Result<BufferPtr> EncodeWithArrow(std::vector<Column> columns) {
  arrow::FieldVector fields;
  for (const Column& column : columns) fields.push_back(column.field);
  const arrow::Schema schema(std::move(fields));
  TAMP_ASSIGN(const auto descriptor, ToParquetSchema(schema));
  parquet::WriterProperties::Builder properties;
  SetSegmentFormat(properties);
  int64_t bytes = 0;
  int64_t dictionary_limit = parquet::DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT;
  for (int i = 0; i < std::ssize(columns); ++i) {
    const auto& [field, chunks, coded] = columns[i];
    const auto path = descriptor->Column(i)->path();
    if (!coded) properties.disable_dictionary(path);
    // With the lengths kept apart from the bytes, zstd is not drawn into a useless match at every value.
    if (!coded && IsText(*chunks.front())) properties.encoding(path, parquet::Encoding::DELTA_LENGTH_BYTE_ARRAY);
    if (!coded && LieClose(chunks)) properties.encoding(path, parquet::Encoding::DELTA_BINARY_PACKED);
    if (std::ranges::any_of(chunks, MayHoldNaN)) properties.disable_statistics(path);
    if (coded && IsText(*chunks.front())) dictionary_limit = std::max(dictionary_limit, ByteSize(*chunks.front()));
    for (const ArrayPtr& chunk : chunks) bytes += ByteSize(*chunk);
  }
  properties.dictionary_pagesize_limit(dictionary_limit);

  TAMP_ASSIGN(const auto sink, FromArrow(arrow::io::BufferOutputStream::Create(bytes * 5 / 8)));
  TAMP_ASSIGN(const auto writer, FromArrow(parquet::arrow::FileWriter::Open(schema, arrow::default_memory_pool(), sink,
                                                                            properties.build())));
  TAMP_TRY(FromArrow(writer->NewRowGroup()));
  for (Column& column : columns) {
    TAMP_ASSIGN(const auto values, FromArrow(arrow::ChunkedArray::Make(std::move(column.chunks))));
    TAMP_TRY(FromArrow(writer->WriteColumnChunk(values)));
  }
  TAMP_TRY(FromArrow(writer->Close()));
  return FromArrow(sink->Finish());
}

// Arrow's writer leaves a column without a bound where that is a very long text.
void BoundLongTexts(const std::vector<ArrayPtr>& chunks, const parquet::ColumnChunkMetaData& written,
                    parquet::ColumnChunkMetaDataBuilder& metadata) {
  const auto found = IsText(*chunks.front()) ? written.encoded_statistics() : nullptr;
  if (!found || (found->has_min && found->has_max) || found->null_count == written.num_values()) return;
  std::optional<std::string_view> min;
  std::string_view max;
  for (const ArrayPtr& chunk : chunks) {
    const bool coded = chunk->type_id() == arrow::Type::DICTIONARY;
    const auto& texts = static_cast<const arrow::BinaryArray&>(
        coded ? *static_cast<const arrow::DictionaryArray&>(*chunk).dictionary() : *chunk);
    for (const std::optional<std::string_view> text : texts) {
      if (!text) continue;
      min = std::min(min.value_or(*text), *text);
      max = std::max(max, *text);
    }
  }
  parquet::EncodedStatistics statistics = *found;
  AddShortBounds(min.value_or(""), max, statistics);
  SetStatistics(std::move(statistics), metadata);
}

// Empty for a column that is left to Arrow.
ChunkWriter OwnWriter(const Column& column) {
  if (column.coded) {
    std::optional<PackedColumn> packed = PackedColumn::From(column.chunks);
    return packed ? std::bind_front(&PackedColumn::Write, std::make_shared<PackedColumn>(std::move(*packed)))
                  : ChunkWriter();
  }
  const auto is_whole_text = [](const ArrayPtr& chunk) { return IsText(*chunk) && chunk->null_count() == 0; };
  return std::ranges::all_of(column.chunks, is_whole_text) ? std::bind_front(WriteDenseTexts, column.chunks)
                                                           : ChunkWriter();
}

// Puts Tamp's own columns, and in the gaps between them those of `others`, into one file.
Result<BufferPtr> Assemble(const arrow::Schema& schema, std::span<const BatchPtr> batches, int64_t rows,
                           const std::vector<ChunkWriter>& own, int64_t own_bytes, const BufferPtr& others) {
  TAMP_ASSIGN(const auto descriptor, ToParquetSchema(schema));
  const auto footer = MakeFooter(*descriptor);
  parquet::RowGroupMetaDataBuilder& group = *footer->AppendRowGroup();
  group.set_num_rows(rows);
  const auto others_footer =
      others ? parquet::ReadMetaData(std::make_shared<arrow::io::BufferReader>(others)) : nullptr;
  const auto others_group = others ? others_footer->RowGroup(0) : nullptr;
  TAMP_ASSIGN(const auto sink,
              FromArrow(arrow::io::BufferOutputStream::Create((others ? others->size() : 0) + own_bytes)));
  TAMP_TRY(FromArrow(sink->Write(kParquetMagic)));
  int next_other = 0;
  int64_t uncompressed_bytes = others ? others_group->total_byte_size() : 0;
  for (int i = 0; i < std::ssize(own); ++i) {
    parquet::ColumnChunkMetaDataBuilder& metadata = *group.NextColumnChunk();
    if (own[i]) {
      uncompressed_bytes += own[i](sink, metadata);
      continue;
    }
    TAMP_ASSIGN(const int64_t position, FromArrow(sink->Tell()));
    const auto written = others_group->ColumnChunk(next_other++);
    TAMP_TRY(FromArrow(sink->Write(MoveChunk(*others, *written, position, metadata))));
    BoundLongTexts(ColumnChunks(batches, i), *written, metadata);
  }
  group.Finish(uncompressed_bytes);
  parquet::WriteFileMetaData(*footer->Finish(), sink.get());
  TAMP_ASSIGN(BufferPtr file, FromArrow(sink->Finish()));
  // The copy gives back the room that the stream had reserved.
  return file->capacity() > file->size() * 5 / 4 ? FromArrow(file->CopySlice(0, file->size())) : file;
}

Result<BufferPtr> Encode(std::span<const BatchPtr> batches, const arrow::Schema& schema) {
  int64_t rows = 0;
  for (const BatchPtr& batch : batches) {
    if (batch->num_columns() != schema.num_fields()) return Internal("a batch does not have the segment's columns");
    rows += batch->num_rows();
  }
  std::vector<ChunkWriter> own;
  int64_t own_bytes = rows * schema.num_fields();  // A guess at what they come to.
  std::vector<Column> others;
  for (int i = 0; i < schema.num_fields(); ++i) {
    Column column{schema.field(i), ColumnChunks(batches, i)};
    TAMP_ASSIGN(column.coded, ChooseEncoding(column.chunks, rows));
    if (!own.emplace_back(OwnWriter(column))) {
      others.push_back(std::move(column));
    } else if (!column.coded) {
      for (const ArrayPtr& chunk : column.chunks) own_bytes += ByteSize(*chunk) / 2;
    }
  }
  BufferPtr encoded_others;
  if (!others.empty()) {
    TAMP_ASSIGN(encoded_others, EncodeWithArrow(std::move(others)));
  }
  return Assemble(schema, batches, rows, own, own_bytes, encoded_others);
}

}  // namespace

Result<BufferPtr> EncodeRowGroup(std::span<const BatchPtr> batches, const Schema& schema,
                                 const std::vector<std::string>& hidden_columns) {
  InitializeArrow();
  return Guarded([&] { return Encode(batches, *StorageSchema(schema, hidden_columns)); });
}

}  // namespace tamp
