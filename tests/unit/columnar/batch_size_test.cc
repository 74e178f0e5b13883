#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>  // Defines a name that clang-tidy would otherwise mistake for our own.
#include <parquet/arrow/writer.h>

#include <numeric>

#include "common/columnar/array_tools.h"
#include "common/columnar/arrays.h"
#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/parquet_reader.h"
#include "common/columnar/segment_reader.h"
#include "tests/support/files.h"
#include "tests/unit/columnar/tables.h"

namespace tamp::test {
namespace {

constexpr int64_t kMostBatchBytes = 6 << 20;
constexpr int kRows = 10'000;

ArrayPtr Numbers(int count) {
  std::vector<int32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return IndexArray(std::move(numbers));
}

ArrayPtr LongTexts() {
  return Must(TakeValues(Must(TextArray(std::string(2000, 'x'))), IndexArray(std::vector<int32_t>(kRows))));
}

ArrayPtr ListsOf(const ArrayPtr& values) {
  return Must(FromArrow(arrow::ListArray::FromArrays(*Numbers(static_cast<int>(values->length()) + 1), *values)));
}

// Its columns are named 0, 1 and so on. As in segments, the footer does not tell how long the texts are.
std::string ParquetOf(std::vector<ArrayPtr> columns, int64_t group_rows = kRows, bool keep_types = false) {
  const auto table = Must(FromArrow(arrow::Table::FromRecordBatches({MakeBatch(std::move(columns))})));
  const auto sink = Must(FromArrow(arrow::io::BufferOutputStream::Create()));
  parquet::WriterProperties::Builder properties;
  properties.set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  parquet::ArrowWriterProperties::Builder options;
  if (keep_types) options.store_schema();
  Must(FromArrow(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), sink, group_rows, properties.build(),
                                            options.build())));
  return Must(FromArrow(sink->Finish()))->ToString();
}

std::vector<BatchPtr> BatchesOf(BatchReader& reader) {
  std::vector<BatchPtr> batches;
  while (BatchPtr batch = Must(reader.Next())) batches.push_back(std::move(batch));
  return batches;
}

void ExpectSmallBatches(BatchReader& reader) {
  int64_t rows = 0;
  for (const BatchPtr& batch : BatchesOf(reader)) {
    EXPECT_LE(ByteSize(*batch), kMostBatchBytes);
    rows += batch->num_rows();
  }
  EXPECT_EQ(rows, kRows);
}

Lines WideColumns() {
  Lines columns;
  for (int i = 0; i < 300; ++i) columns.push_back(fmt::format("{}:LONG", i));
  return columns;
}

class BatchSize : public testing::Test {
 protected:
  void SetUp() override { InitializeArrow(); }

  static std::unique_ptr<InputReader> AsInput(std::string bytes, const Lines& columns, std::string name = "in") {
    return Must(OpenInputFile({.file = FileOf(std::move(bytes)), .name = std::move(name)}, MakeTable(columns)));
  }

  std::unique_ptr<SegmentReader> AsSegment(const std::string& bytes, const Lines& columns) {
    const FileDigest digest = Must(store_->Write("a", bytes));
    return Must(OpenSegment(*store_, "", {.file = "a", .bytes = digest.bytes, .checksum = digest.checksum},
                            MakeTable(columns)));
  }

  static std::unique_ptr<ParquetReader> Open(const std::string& bytes, ReadRoom room) {
    return Must(OpenParquet(FileOf(bytes), [](const std::string&) { return true; }, std::move(room)));
  }

  TempDir folder_;
  std::shared_ptr<DeepStore> store_ = Must(OpenDeepStore(folder_.path().string()));
};

TEST_F(BatchSize, CountsMissingColumns) {
  const std::string file = ParquetOf({Numbers(kRows)});
  ExpectSmallBatches(*AsInput(file, WideColumns()));
  ExpectSmallBatches(*AsSegment(file, WideColumns()));
}

TEST_F(BatchSize, CountsDictionariesThatAreSpelledOut) {
  const std::string file = ParquetOf({LongTexts()});
  ExpectSmallBatches(*AsInput(file, {"0:STRING[]"}));
  ExpectSmallBatches(*AsInput(file, {R"(0:STRING:{"maxLength": 1500})"}));
  ExpectSmallBatches(*AsSegment(file, {"0:STRING[]"}));
}

TEST_F(BatchSize, LeavesWholeADictionaryThatStaysCoded) {
  EXPECT_EQ(BatchesOf(*AsInput(ParquetOf({LongTexts()}), {"0:STRING"})).size(), 1);
}

TEST_F(BatchSize, CountsRepeatedTextInLists) {
  ExpectSmallBatches(*AsInput(ParquetOf({ListsOf(LongTexts())}), {"0:STRING[]"}));
}

TEST_F(BatchSize, ErrorsInLaterSlicesNameTheirLine) {
  std::string csv = "0,1\n";
  for (int row = 0; row < kRows; ++row) csv += "1,2\n";
  ExpectSmallBatches(*AsInput(csv, WideColumns(), "in.csv"));
  EXPECT_THAT(Load(MakeTable(WideColumns()), csv + "1,x\n"), FailsWith(Code::kInvalid, "line 10002, column '1'"));
  EXPECT_THAT(Load(MakeTable(WideColumns()), csv + "1,2,3\n"), FailsWith(Code::kInvalid, "line 10002"));
}

TEST_F(BatchSize, ReadingColumnsInPassesGivesTheSameRows) {
  const ArrayPtr texts = Must(CastArray(Numbers(kRows), arrow::utf8()));
  const ArrayPtr pairs = Must(FromArrow(arrow::StructArray::Make({Numbers(kRows), texts}, Lines{"a", "b"})));
  const ArrayPtr large = Must(CastArray(texts, arrow::large_utf8()));
  const std::string file =
      ParquetOf({Numbers(kRows), texts, pairs, ListsOf(LongTexts()), large}, /*group_rows=*/6000, /*keep_types=*/true);

  const Lines in_passes = Must(RowsOf(*Open(file, {.bytes = 1, .scratch_dir = folder_.path().string()})));

  ASSERT_EQ(in_passes.size(), kRows);
  EXPECT_TRUE(in_passes == Must(RowsOf(*Open(file, {}))));
}

TEST_F(BatchSize, OnlyARowGroupThatDoesNotFitNeedsScratchSpace) {
  const std::string file = ParquetOf(std::vector<ArrayPtr>(20, Numbers(kRows)));
  const std::string absent = (folder_.path() / "absent").string();
  ExpectSmallBatches(*Open(file, {.bytes = 8 << 20, .scratch_dir = absent}));
  const Result<BatchPtr> cramped = Open(file, {.bytes = 1 << 20, .scratch_dir = absent})->Next();
  EXPECT_THAT(cramped.status().message(), testing::HasSubstr("cannot create a scratch file"));
}

}  // namespace
}  // namespace tamp::test
