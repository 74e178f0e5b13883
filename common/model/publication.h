#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "common/model/table_state.h"

namespace tamp {

// Where a segment's deletion vector lies. All that one version writes share a file.
struct DeletionVector {
  int64_t version = 0;
  int64_t offset = 0;
  int64_t bytes = 0;  // 0 where every row is hidden: readers are then not told of the segment.
  int64_t rows = 0;

  bool operator==(const DeletionVector&) const = default;
};

// What the Delta log has said that the table's state does not tell. It too is a function of the commits.
struct DeltaState {
  bool declares_vectors = false;                               // A feature is never taken back.
  std::map<std::string, DeletionVector, std::less<>> vectors;  // By the file of a current segment.
  // Files of vectors that are neither in use nor condemned: from the version that wrote one to the first without it.
  std::map<int64_t, int64_t> spent;

  bool operator==(const DeltaState&) const = default;
};

// A table as of a version that Delta readers can see.
struct Publication {
  TableState table;
  DeltaState delta;
};

}  // namespace tamp
