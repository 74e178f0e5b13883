#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/columnar/batch.h"
#include "common/deepstore/deep_store.h"
#include "common/model/table_definition.h"

namespace tamp {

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
  // The rows that the file's footer records. Call it after Finish.
  virtual int64_t rows() const = 0;
  // A writer destroyed before this leaves no file.
  virtual Result<FileDigest> Finish() = 0;
};

}  // namespace tamp
