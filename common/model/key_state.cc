#include "common/model/key_state.h"

namespace tamp {

const PartitionKeys& KeyState::Of(int32_t partition) const {
  static const PartitionKeys none;
  const auto found = partitions.find(partition);
  return found == partitions.end() ? none : found->second;
}

RowStanding StandingOf(const Segment& segment, const KeyState& keys) {
  const PartitionKeys& partition = keys.Of(segment);
  if (partition.superseded.empty() && partition.deletes.empty()) return {.live = segment.rows};
  const RowIds ids = segment.ids();
  const int64_t deletes = ids.CountShared(partition.deletes);
  const int64_t superseded = ids.CountShared(partition.superseded);
  return {segment.rows - deletes - superseded, deletes, superseded};
}

RowIds HiddenPositions(const Segment& segment, const KeyState& keys) {
  const PartitionKeys& partition = keys.Of(segment);
  const RowIds ids = segment.ids();
  return ((ids & partition.superseded) | (ids & partition.deletes)).PositionsIn(ids);
}

}  // namespace tamp
