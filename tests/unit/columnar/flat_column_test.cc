#include "common/columnar/flat_column.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/concatenate.h>
#include <arrow/compute/api.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_reader.h>

#include <random>

#include "common/columnar/arrays.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/parquet_reader.h"
#include "tests/unit/columnar/tables.h"

namespace tamp::test {
namespace {

using parquet::Encoding;

// One column, written by Arrow with random settings.
class WrittenColumn {
 public:
  explicit WrittenColumn(int seed) : random_(seed) {
    InitializeArrow();
    const auto type =
        Pick({arrow::int32(), arrow::int64(), arrow::float32(), arrow::float64(), arrow::utf8(), arrow::binary()});
    const int nulls_in_100 = Pick({0, 0, 1, 50, 100});
    const int distinct = Pick({1, 7, 100'000});
    arrow::StringBuilder texts;
    for (int rows = Pick({1, 9, 700, 5000}); rows > 0; --rows) {
      const auto number = random_() % distinct;
      const bool empty = number == 3 && !arrow::is_numeric(type->id());
      Must(FromArrow(static_cast<int>(random_() % 100) < nulls_in_100
                         ? texts.AppendNull()
                         : texts.Append(empty ? "" : std::to_string(number))));
    }
    values = Must(FromArrow(arrow::compute::Cast(Must(FromArrow(texts.Finish())), type))).make_array();
    Write(arrow::field("x", type, nulls_in_100 > 0 || Pick({false, true})));
  }

  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  ArrayPtr values;
  std::string bytes;

 private:
  void Write(const std::shared_ptr<arrow::Field>& field) {
    parquet::WriterProperties::Builder properties;
    properties.max_rows_per_page(Pick({3, 100, 3000}))->write_batch_size(Pick({3, 1024}));
    properties.dictionary_pagesize_limit(Pick({200, 1 << 20}));
    properties.data_page_version(Pick({parquet::ParquetDataPageVersion::V1, parquet::ParquetDataPageVersion::V2}));
    if (Pick({false, true})) {
      const arrow::Type::type type = field->type()->id();
      properties.disable_dictionary()->encoding(
          arrow::is_integer(type) ? Pick({Encoding::PLAIN, Encoding::DELTA_BINARY_PACKED, Encoding::BYTE_STREAM_SPLIT})
          : arrow::is_floating(type)
              ? Pick({Encoding::PLAIN, Encoding::BYTE_STREAM_SPLIT})
              : Pick({Encoding::PLAIN, Encoding::DELTA_LENGTH_BYTE_ARRAY, Encoding::DELTA_BYTE_ARRAY}));
    }
    const auto sink = Must(FromArrow(arrow::io::BufferOutputStream::Create()));
    const auto table = arrow::Table::Make(arrow::schema({field}), {values});
    Must(FromArrow(
        parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), sink, values->length(), properties.build())));
    bytes = Must(FromArrow(sink->Finish()))->ToString();
  }

  std::mt19937 random_;
};

TEST(FlatColumnTest, ReadsBackWhatArrowWroteInBatchesOfAnySize) {
  for (int seed = 0; seed < 400; ++seed) {
    WrittenColumn written(seed);
    const auto type =
        Must(OpenParquet(FileOf(written.bytes), [](const auto&) { return true; }))->schema()->field(0)->type();
    const auto file = parquet::ParquetFileReader::Open(
        std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(written.bytes)));
    const auto column = FlatColumn::Open(*file->RowGroup(0), 0, type);
    ASSERT_NE(column, nullptr) << "seed " << seed;
    for (int64_t done = 0, rows = 0; done < written.values->length(); done += rows) {
      rows = std::min<int64_t>(written.Pick({1, 13, 250, 4500}), written.values->length() - done);
      const ArrayPtr read = column->Read(rows);
      ASSERT_THAT(FromArrow(read->ValidateFull()), IsOk()) << "seed " << seed;
      ASSERT_TRUE(Must(Densify(read))->Equals(written.values->Slice(done, rows)))
          << "seed " << seed << ", row " << done;
    }
  }
}

TEST(FlatColumnTest, ADamagedFileGivesAnErrorOrValidArrays) {
  int refused = 0;
  for (int seed = 0; seed < 1000; ++seed) {
    WrittenColumn written(seed);
    std::mt19937 random(seed);
    for (int i = 0; i < 3; ++i)
      written.bytes[4 + random() % std::min<size_t>(written.bytes.size() / 2, 400)] = static_cast<char>(random());
    auto reader = OpenParquet(FileOf(written.bytes), [](const auto&) { return true; });
    while (reader.ok()) {
      const Result<BatchPtr> batch = (*reader)->Next();
      refused += static_cast<int>(!batch.ok());
      if (!batch.ok() || !*batch) break;
      const ArrayPtr column = Must(Densify((*batch)->column(0)));
      const ArrayPtr checked = IsText(*column) ? Must(FromArrow(column->View(arrow::binary()))) : column;
      ASSERT_THAT(FromArrow(checked->ValidateFull()), IsOk()) << "seed " << seed;
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace tamp::test
