#include "common/columnar/chunk_skim.h"

#include <arrow/array/array_primitive.h>
#include <arrow/io/memory.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include <algorithm>

#include "common/columnar/arrow_file.h"
#include "common/columnar/flat_column.h"
#include "common/columnar/time_column.h"

namespace tamp {
namespace {

Result<bool> HasStatedTimes(FlatColumn& column, const CopyableFile::RowGroup& stated, const FieldSpec& field) {
  constexpr int64_t kStepRows = 16'384;
  std::optional<TimeRange> found;
  for (int64_t row = 0; row < stated.rows; row += kStepRows) {
    TAMP_ASSIGN(const auto times, ToEpochMs(column.Read(std::min(kStepRows, stated.rows - row)), field));
    if (times->null_count() > 0) return false;
    Widen(found, RangeOf(*times));
  }
  return found == stated.time;
}

bool HasStatedNulls(FlatColumn& column, const parquet::ColumnChunkMetaData& chunk, bool fills_nulls) {
  const int64_t nulls = column.Skim(chunk.num_values());
  if (fills_nulls && nulls > 0) return false;
  const auto stated = chunk.encoded_statistics();
  return !stated || !stated->has_null_count || stated->null_count == nulls;
}

Result<Soundness> SkimColumns(parquet::RowGroupReader& group, const CopyableFile::RowGroup& stated,
                              const TableDefinition& table) {
  const std::vector<FieldSpec>& fields = table.schema.fields;
  std::vector<std::unique_ptr<FlatColumn>> columns;
  for (int i = 0; i < std::ssize(fields); ++i) {
    if (!columns.emplace_back(FlatColumn::Open(group, i, StorageType(fields[i])))) return Soundness::kUnknown;
  }
  for (int i = 0; i < std::ssize(fields); ++i) {
    const std::unique_ptr<FlatColumn> column = std::move(columns[i]);
    TAMP_ASSIGN(const bool sound, &fields[i] == table.time_field()
                                      ? HasStatedTimes(*column, stated, fields[i])
                                      : HasStatedNulls(*column, *group.metadata()->ColumnChunk(i),
                                                       table.FillValue(fields[i]).has_value()));
    if (!sound) return Soundness::kUnsound;
  }
  return Soundness::kSound;
}

}  // namespace

Soundness SkimRowGroup(const std::shared_ptr<arrow::Buffer>& bytes, const CopyableFile::RowGroup& stated,
                       const TableDefinition& table) {
  const Result<Soundness> found = Guarded([&] {
    const auto file = parquet::ParquetFileReader::Open(std::make_shared<arrow::io::BufferReader>(bytes));
    return SkimColumns(*file->RowGroup(0), stated, table);
  });
  return found.ok() ? *found : Soundness::kUnsound;
}

}  // namespace tamp
