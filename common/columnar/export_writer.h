#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "common/columnar/batch.h"
#include "common/deepstore/deep_store.h"

namespace tamp {

enum class ExportFormat : uint8_t { kParquet, kCsv, kJsonLines };

// By the extension of a file's name, in any case.
Result<ExportFormat> ExportFormatOf(std::string_view file_name);

// Writes conformed batches as one file for people and other programs. Parquet and CSV load back with equal values.
class ExportWriter {
 public:
  struct Options {
    ExportFormat format = ExportFormat::kParquet;
    // In CSV, puts an apostrophe before text that a spreadsheet would run as a formula. That changes the text.
    bool escape_formulas = false;
  };

  static Result<std::unique_ptr<ExportWriter>> Open(std::unique_ptr<FileWriter> file, const Schema& schema,
                                                    const Options& options);
  virtual ~ExportWriter() = default;

  virtual Status Write(const BatchPtr& batch) = 0;
  // A writer destroyed before this leaves no file.
  virtual Result<FileDigest> Finish() = 0;
};

}  // namespace tamp
