#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/columnar/batch.h"
#include "common/deepstore/deep_store.h"
#include "common/model/table_definition.h"

namespace tamp {

inline constexpr int64_t kMaxRowGroupRows = 250'000;

// Writes conformed batches, in order, as one Parquet file in the segment format. For one thread at a time.
class SegmentWriter {
 public:
  struct Options {
    std::vector<std::string> hidden_columns;
    int64_t buffer_bytes = int64_t{64} << 20;  // About the most memory that it holds.
  };

  static Result<std::unique_ptr<SegmentWriter>> Open(std::unique_ptr<FileWriter> file, const Schema& schema,
                                                     const Options& options);
  virtual ~SegmentWriter() = default;

  virtual Status Write(const BatchPtr& batch) = 0;
  // Copies in the result of EncodeRowGroup, for the same schema and hidden columns.
  virtual Status WriteEncoded(const std::shared_ptr<arrow::Buffer>& row_group) = 0;
  // The rows that the file's footer records. Call it after Finish.
  virtual int64_t rows() const = 0;
  // A writer destroyed before this leaves no file.
  virtual Result<FileDigest> Finish() = 0;
};

// Does the costly part of writing, so that several threads can work on one file. Columns are taken by position, and
// there is at least one batch. The result is itself a Parquet file, of one row group.
Result<std::shared_ptr<arrow::Buffer>> EncodeRowGroup(std::span<const BatchPtr> batches, const Schema& schema,
                                                      const std::vector<std::string>& hidden_columns);

}  // namespace tamp
