#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "common/columnar/batch.h"
#include "common/deepstore/deep_store.h"
#include "common/model/segment.h"
#include "common/model/table_definition.h"

namespace parquet {
class FileMetaData;
}

namespace tamp {

struct CopyRules {
  int64_t least_rows = 0;  // Of a row group that is worth keeping as it is.
  int64_t most_bytes = 0;  // Of any row group, decoded: it may have to be, all at once.
  bool conformed = false;  // The file is a segment, so its values have passed the table's rules.
};

// A Parquet file whose compressed column chunks can stand in a segment as they are.
class CopyableFile {
 public:
  struct RowGroup {
    int64_t rows = 0;
    std::optional<TimeRange> time;

    bool operator==(const RowGroup&) const = default;
  };

  // Nothing unless the footer shows that the file has the segment format and just the table's columns, that no rule
  // for new rows would change or refuse a value, and that some row group is worth keeping.
  static Result<std::optional<CopyableFile>> Open(std::shared_ptr<FileReader> file, const TableDefinition& table,
                                                  const CopyRules& rules);

  const std::vector<RowGroup>& row_groups() const { return row_groups_; }
  bool conformed() const { return conformed_; }

  // As EncodeRowGroup gives it. Its pages are counted, and their checksums tested, but they are not decompressed.
  Result<std::shared_ptr<arrow::Buffer>> Read(size_t row_group) const;

 private:
  CopyableFile() = default;

  Result<std::shared_ptr<arrow::Buffer>> Assemble(int row_group) const;

  std::shared_ptr<FileReader> file_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<int> leaves_;  // The file's column for each of the table's.
  std::vector<RowGroup> row_groups_;
  bool conformed_ = false;
};

}  // namespace tamp
