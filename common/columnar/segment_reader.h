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

// Of the row groups that begin from `first_row` and before `end_row`, the rows whose ids are in `kept`. So parts whose
// bounds meet have each such row once, and no row group is decoded twice.
struct SegmentPart {
  int64_t first_row = 0;
  int64_t end_row = 0;
  const RowIds* kept = nullptr;  // It outlives the reader.
};

// The two halves of OpenSegment, for threads that share a segment. Row groups with no kept row are not decoded.
Status VerifySegment(DeepStore& store, const std::string& table_root, const Segment& segment);
Result<std::unique_ptr<SegmentReader>> OpenSegmentPart(DeepStore& store, const std::string& table_root,
                                                       const Segment& segment, DefinitionPtr table,
                                                       const SegmentPart& part, ReadRoom room);

}  // namespace tamp
