#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/base/text.h"
#include "common/columnar/batch.h"
#include "common/columnar/read_room.h"
#include "common/columnar/row_places.h"
#include "common/deepstore/deep_store.h"
#include "common/model/table_definition.h"

namespace tamp {

// A user's data file, in any format that Tamp reads.
struct InputFile {
  std::shared_ptr<FileReader> file;
  std::string name;                         // For messages, and to tell the format by where the options do not.
  StringMap options;                        // `inputFormat` and `recordReader.prop.*`.
  std::vector<std::string> hidden_columns;  // Int64 columns to carry along; all null where the file lacks them.
  ReadRoom room;
};

// Yields conformed batches that have been through the table's pipeline, and passed its rules for new rows: types, fill
// values, lengths and times. An Invalid error names the file, the row and the column.
class InputReader : public BatchReader {
 public:
  // Rows left out so far, by the filter or under `continueOnError`.
  virtual int64_t dropped_rows() const = 0;
  // Rows that unnesting has added so far. With the file's own, they are those yielded and those left out.
  virtual int64_t added_rows() const = 0;
  // Of the latest batch. It stays good after later ones.
  virtual RowPlaces places() const = 0;
  // What was ignored or assumed, in a few lines.
  virtual std::vector<std::string> warnings() const = 0;
  // How much of the file has been read, from 0 to 1.
  virtual double fraction_read() const = 0;
};

Result<std::unique_ptr<InputReader>> OpenInputFile(InputFile input, DefinitionPtr table);

}  // namespace tamp
