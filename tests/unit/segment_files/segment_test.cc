#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <gtest/gtest.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include "common/columnar/arrays.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/parquet_reader.h"
#include "common/columnar/segment_reader.h"
#include "common/columnar/segment_writer.h"
#include "tests/support/files.h"
#include "tests/support/results.h"

namespace tamp::test {
namespace {

// "v0", "v1" and so on from `first`, beginning again after `distinct` values.
ArrayPtr Texts(int rows, int first, int distinct) {
  arrow::StringBuilder builder;
  for (int row = 0; row < rows; ++row) Must(FromArrow(builder.Append(fmt::format("v{}", first + row % distinct))));
  return Must(FromArrow(builder.Finish()));
}

ArrayPtr Coded(const ArrayPtr& dense) { return Must(EncodeDictionary({&dense, 1})); }

class SegmentFile : public testing::Test {
 protected:
  Segment Write(const std::vector<ArrayPtr>& chunks, int64_t buffer_bytes = 1 << 30) {
    const auto writer = Must(
        SegmentWriter::Open(Must(store_->Create("root/a.parquet")), table_->schema, {.buffer_bytes = buffer_bytes}));
    for (const ArrayPtr& chunk : chunks) Must(writer->Write(MakeBatch({chunk})));
    const FileDigest digest = Must(writer->Finish());
    return {.file = "a.parquet", .rows = writer->rows(), .bytes = digest.bytes, .checksum = digest.checksum};
  }

  Result<std::vector<ArrayPtr>> Read(const Segment& segment) {
    TAMP_ASSIGN(const auto reader, OpenSegment(*store_, "root", segment, table_));
    std::vector<ArrayPtr> chunks;
    while (true) {
      TAMP_ASSIGN(const BatchPtr batch, reader->Next());
      if (!batch) return chunks;
      chunks.push_back(batch->column(0));
    }
  }

  std::string Bytes() { return Must(store_->Read("root/a.parquet")); }

  FileDigest Replace(const std::string& bytes) {
    Must(store_->Delete("root/a.parquet"));
    return Must(store_->Write("root/a.parquet", bytes));
  }

  Status OpenAsParquet(const std::string& bytes) {
    Replace(bytes);
    return OpenParquet(Must(store_->Open("root/a.parquet")), [](const std::string&) { return true; }).status();
  }

  TempDir folder_;
  std::shared_ptr<DeepStore> store_ = Must(OpenDeepStore(folder_.path().string()));
  DefinitionPtr table_ = std::make_shared<TableDefinition>(TableDefinition{.schema = {.fields = {{.name = "text"}}}});
};

TEST_F(SegmentFile, DenseAndCodedBatchesShareOneDictionary) {
  const std::vector<ArrayPtr> chunks{Coded(Texts(100, 0, 3)), Texts(100, 2, 3), Coded(Texts(900, 7, 500))->Slice(0, 2)};

  const std::vector<ArrayPtr> read = Must(Read(Write(chunks)));

  ASSERT_EQ(read.size(), 1);
  ASSERT_EQ(read[0]->type_id(), arrow::Type::DICTIONARY);
  EXPECT_EQ(read[0]->data()->dictionary->length, 7) << "values that no row has must not be stored";
  EXPECT_TRUE(Must(SameValues(read[0], Must(JoinChunks(chunks)))));
}

TEST_F(SegmentFile, CodesOfEveryWidthAreReadBack) {
  for (int bits = 1; bits <= 17; ++bits) {
    const int distinct = (1 << (bits - 1)) + 1;
    const ArrayPtr texts = Coded(Texts(2 * distinct + 3, 0, distinct));

    const std::vector<ArrayPtr> read = Must(Read(Write({texts})));

    ASSERT_EQ(read[0]->type_id(), arrow::Type::DICTIONARY) << bits << " bits";
    EXPECT_TRUE(Must(SameValues(Must(JoinChunks(read)), texts))) << bits << " bits";
    Must(store_->Delete("root/a.parquet"));
  }
}

TEST_F(SegmentFile, DistinctValuesStayDense) {
  const ArrayPtr ids = Texts(40'000, 0, 40'000);
  const std::vector<ArrayPtr> read = Must(Read(Write({Coded(ids)})));
  ASSERT_EQ(read.size(), 1);
  EXPECT_TRUE(read[0]->Equals(ids));
}

TEST_F(SegmentFile, EachRowGroupHasItsOwnStatistics) {
  const Segment segment = Write({Texts(50, 1, 3), Texts(60, 5, 2)}, /*buffer_bytes=*/1);

  const auto footer = parquet::ReadMetaData(arrow::io::BufferReader::FromString(Bytes()));
  ASSERT_EQ(footer->num_row_groups(), 2);
  const auto second = footer->RowGroup(1)->ColumnChunk(0);
  EXPECT_EQ(second->compression(), parquet::Compression::ZSTD);
  EXPECT_EQ(second->statistics()->EncodeMin(), "v5");
  EXPECT_EQ(second->statistics()->EncodeMax(), "v6");
  EXPECT_EQ(segment.rows, 110);
  EXPECT_TRUE(Must(SameValues(Must(Read(segment)).at(1), Texts(60, 5, 2))));
}

TEST_F(SegmentFile, DamageIsCorruptAndNamesTheFile) {
  const Segment segment = Write({Texts(50, 0, 3)});
  std::string bytes = Bytes();
  bytes[30] ^= 1;
  Replace(bytes);
  EXPECT_THAT(Read(segment), FailsWith(Code::kCorrupt, "root/a.parquet: it is damaged: its checksum"));
  Replace(bytes.substr(1));
  EXPECT_THAT(Read(segment), FailsWith(Code::kCorrupt, "root/a.parquet: it is damaged: it has"));
}

TEST_F(SegmentFile, WhatIsNotParquetIsRefusedWithTheCause) {
  Write({Texts(50, 0, 3)});
  const std::string bytes = Bytes();
  EXPECT_THAT(OpenAsParquet(""), FailsWith(Code::kInvalid, "empty"));
  EXPECT_THAT(OpenAsParquet("a,b\n1,2\n"), FailsWith(Code::kInvalid, "not a Parquet file"));
  EXPECT_THAT(OpenAsParquet(bytes.substr(0, bytes.size() - 9)), FailsWith(Code::kInvalid, "truncated"));
  EXPECT_THAT(OpenAsParquet("PAR1" + bytes.substr(bytes.size() - 20)), FailsWith(Code::kInvalid, "damaged"));
}

// Users' files have no checksum, so any byte of theirs may be wrong.
TEST_F(SegmentFile, NoWrongByteYieldsAnArrayThatIsUnsafeToUse) {
  Write({Texts(50, 0, 3)});
  const std::string bytes = Bytes();
  int refused = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    std::string damaged = bytes;
    damaged[at] ^= 0x03;
    const FileDigest digest = Replace(damaged);
    const auto chunks = Read({.file = "a.parquet", .bytes = digest.bytes, .checksum = digest.checksum});
    if (!chunks.ok()) {
      ++refused;
      continue;
    }
    for (const ArrayPtr& chunk : *chunks) EXPECT_THAT(FromArrow(chunk->ValidateFull()), IsOk()) << "byte " << at;
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace tamp::test
