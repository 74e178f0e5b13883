#include "common/model/moved_rows.h"

namespace tamp {
namespace {

// Former ids are lower than those that took their place, so the recursion ends.
RowIds MovedAmong(const RowIds& ids, const RowIds& recorded, const TableState& source, int32_t id_space) {
  RowIds moved = ids & recorded;
  if (ids.empty()) return moved;
  const int64_t front = ids.front();
  const int64_t back = ids.back();
  for (const auto& [space, first, former] : source.renumbered) {
    if (space != id_space || first > back || first + former.size() <= front) continue;
    const RowIds fresh = RowIds::Range(first, former.size());
    const RowIds before = MovedAmong(former, recorded, source, id_space);
    moved |= ids & (before == former ? fresh : fresh.AtPositions(before.PositionsIn(former)));
  }
  return moved;
}

}  // namespace

std::string IdSpaceName(const TableState& source, const Segment& segment) {
  if (source.config().indexes_keys()) {
    return fmt::format("{}/{}/index{}", source.root, segment.partition.value_or(0), source.indexed_since);
  }
  return fmt::format("{}/{}", source.root, segment.partition.value_or(TableState::kNoPartition));
}

RowIds MovedRowsOf(const TableState& source, const Segment& segment, const TableState& target) {
  const auto recorded = target.moved.find(IdSpaceName(source, segment));
  if (recorded == target.moved.end()) return {};
  if (source.config().indexes_keys()) return segment.ids() & recorded->second;
  return MovedAmong(segment.ids(), recorded->second, source, segment.partition.value_or(TableState::kNoPartition));
}

Status CheckMovedOnce(const TableState& target, const Commit& commit) {
  for (const auto& [space, ids] : commit.moved) {
    const auto recorded = target.moved.find(space);
    if (recorded != target.moved.end() && recorded->second.CountShared(ids) > 0)
      return Conflict("some of its rows have been moved already");
  }
  return {};
}

bool NeedsFormerIds(const TableState& state, Operation removed_by) {
  using enum Operation;
  const bool may_return = removed_by == kDelete || removed_by == kExpire || removed_by == kDrop;
  return may_return && state.config().type == TableType::kRealtime && !state.config().indexes_keys();
}

}  // namespace tamp
