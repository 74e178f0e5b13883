#pragma once

#include <optional>

#include "common/base/json_fwd.h"
#include "common/model/publication.h"

// The actions of a Delta log, as its entries and its checkpoints both hold them. Each is an object with one key.
namespace tamp::delta {

// A segment as the log lists it.
struct ListedFile {
  std::string file;
  int64_t bytes = 0;
  int64_t rows = 0;
  std::optional<DeletionVector> vector;

  int64_t live_rows() const { return rows - (vector ? vector->rows : 0); }
};
ListedFile Listed(const DeltaState& delta, const Segment& segment);

Json ProtocolAction(const DeltaState& delta);
Json MetadataAction(const Publication& publication);
Json AddAction(const Publication& publication, const Segment& segment, bool data_change);
Json RemoveAction(std::string_view root, const ListedFile& file, Instant time, bool data_change);

}  // namespace tamp::delta
