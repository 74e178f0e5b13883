#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/columnar/batch.h"
#include "common/columnar/read_room.h"
#include "common/deepstore/deep_store.h"
#include "common/model/segment.h"
#include "common/model/table_definition.h"

namespace tamp {

class SegmentReader : public BatchReader {
 public:
  // Whether its rows differ from what the file holds, because a column has a new type or is new and has a fill value.
  virtual bool alters_rows() const = 0;
};

// Reads a segment as conformed batches under the table's schema today, after checking its size and checksum.
// `hidden_columns` are int64, and all null where the file lacks them. Errors name the file.
Result<std::unique_ptr<SegmentReader>> OpenSegment(DeepStore& store, const std::string& table_root,
                                                   const Segment& segment, DefinitionPtr table,
                                                   const std::vector<std::string>& hidden_columns = {},
                                                   ReadRoom room = {});

}  // namespace tamp
