#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/columnar/narrow_column.h"
#include "common/columnar/shelf.h"
#include "plugins/merge_rollup/engine/layout.h"

// Cuts sorted runs into ranges of keys that share no group, and so can be merged apart.
namespace tamp::merge_rollup {

using Scales = std::vector<std::shared_ptr<const Scale>>;

struct Block {
  ShelvedRows codes;
  std::shared_ptr<const Scales> scales;  // By column.
  int64_t sort_bytes = 0;
  std::string first_key;
  std::string last_key;
};
using Run = std::vector<Block>;

// A place in the merged order. Where equal rows combine they must share a range, so `origin` is always zero. A concat
// tells them apart by their run and block, so that one common key cannot make a range too large for memory.
struct Position {
  std::string key;
  std::pair<size_t, size_t> origin;

  auto operator<=>(const Position&) const = default;
};

struct RangePart {
  ShelvedRows codes;
  std::shared_ptr<const Scales> scales;
  std::pair<size_t, size_t> origin;
  bool starts_before = false;
  bool ends_after = false;
};

// The rows that come after `after`, up to and including `last`.
struct KeyRange {
  std::optional<Position> after;
  Position last;
  std::vector<RangePart> parts;
  size_t runs = 0;  // That the parts are of.
};

std::string KeyOf(const NarrowRows& rows, int64_t row, const Layout& layout);

// Each range has blocks of about `range_bytes`, and parts of one more from each run.
std::vector<KeyRange> CutRanges(const std::vector<Run>& runs, const Layout& layout, int64_t range_bytes);

// Lets go of the range's blocks, so that the shelf empties as the merge goes on.
Result<std::vector<NarrowRows>> LoadRange(KeyRange& range, const Layout& layout);

}  // namespace tamp::merge_rollup
