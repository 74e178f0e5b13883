#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/model/segment.h"

// Which neighbours of one partition to merge.
//
// The segments are first cut into *windows*: the longest stretches that could become one segment. A window that can
// still grow is merged by tiers, which keeps both its segments and their rewrites logarithmic in its commits. One that
// cannot is merged whole.
namespace tamp::minor_compaction {

inline constexpr size_t kFanIn = 8;
inline constexpr size_t kMaxInputs = 64;
inline constexpr int32_t kMaxRewrites = 5;

enum class Standing : uint8_t {
  kFree,
  kBusy,     // A subtask has it. It, or what is made of it, will be free again.
  kLeaving,  // Another task will take it out from between its neighbours.
  kFixed,    // It stays as it is.
};

// A segment, as far as grouping cares.
struct Piece {
  Standing standing = Standing::kFree;
  bool follows = true;  // Nothing but the limits keeps it from joining the piece before it.
  int64_t rows = 0;     // These two are of its valid rows.
  int64_t bytes = 0;
  int32_t rewrites = 0;
  TimeRange time;
  TimeRange buckets;  // The starts of the first and the last merge bucket that it has rows in.
};

// On an output.
struct Limits {
  int64_t rows = 0;
  int64_t bytes = 0;
  std::optional<Millis> span;
};

// Whether it is small enough to merge: it takes at most half of an output.
bool IsSmall(const Piece& piece, const Limits& limits);

// Pieces from `first` up to but not including `end`.
struct Group {
  size_t first = 0;
  size_t end = 0;

  size_t size() const { return end - first; }
};

// `pieces` are in the order of their row ids. Each group has two or more, all free, and no two groups share one.
std::vector<Group> ChooseGroups(std::vector<Piece> pieces, const Limits& limits);

}  // namespace tamp::minor_compaction
