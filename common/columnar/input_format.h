#pragma once

#include <cstdint>
#include <memory>

#include "common/columnar/csv/options.h"
#include "common/columnar/input_file.h"

namespace tamp {

enum class InputFormat : uint8_t { kParquet, kCsv, kJson, kAvro };

// What an input file holds, and how to read it.
struct InputContent {
  InputFormat format = InputFormat::kCsv;
  std::shared_ptr<FileReader> file;  // Without the gzip or Zstandard around it.
  csv::Options text;                 // JSON takes only the encoding.
  bool logical_types = true;         // Of Avro.
};

// Goes by `inputFormat`, the first bytes and the name. An error names any other format that it recognizes. One set of
// options may serve files of every format, so an unknown option is refused for all. Errors do not name the file.
Result<InputContent> OpenContent(const InputFile& input);

// Whether a file that is not Parquet may hold far more rows than bytes.
Result<bool> MayBeCompressed(const FileReader& file);

// Refuses options that no file could be opened with.
Status CheckReaderOptions(const StringMap& options);

}  // namespace tamp
