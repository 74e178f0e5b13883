#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/columnar/input_format.h"
#include "common/model/schema.h"

// The first records of a file, for working out a schema. OpenContent tells a file's format, and gives a CSV file's
// decompressed bytes and options; FolderColumnsOf, in folder_columns.h, gives the columns of its folders.
namespace tamp {

struct RecordSample {
  // JSON objects. Those of a JSON file are as written, so they may hold a bare NaN or Infinity. Those of an Avro file
  // are as avro::TakeJson writes them.
  std::vector<std::string> records;
  // For Avro, a column for each top-level field, in the file's order. All are dimensions; dates and times are
  // TIMESTAMP, and records, maps and arrays of those are JSON.
  std::vector<FieldSpec> declared;
  bool whole = false;  // Whether the file was seen to have no more records.
};

// For a JSON or Avro file, compressed or not. It also stops at 32 MiB of text. A bad record is an error, and errors do
// not name the file.
Result<RecordSample> SampleRecords(const InputFile& input, int64_t most_records);
Result<RecordSample> SampleRecords(const InputContent& content, int64_t most_records);

}  // namespace tamp
