#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

struct roaring_bitmap_s;

namespace tamp {

// A compressed set of row ids, or of row positions. None is negative. Several threads may read one at once.
class RowIds {
 public:
  RowIds() = default;
  RowIds(const RowIds& other) { *this |= other; }
  RowIds(RowIds&&) noexcept = default;
  RowIds& operator=(const RowIds& other) { return *this = RowIds(other); }
  RowIds& operator=(RowIds&&) noexcept = default;
  ~RowIds() = default;

  static RowIds Range(int64_t first, int64_t count);
  static RowIds Of(std::span<const int64_t> ids);

  bool empty() const { return chunks_.empty(); }
  int64_t size() const;
  bool Contains(int64_t id) const;
  int64_t CountShared(const RowIds& other) const;
  // These two are for a set that is not empty.
  int64_t front() const;
  int64_t back() const;

  // The members from `first` up to but not including `end`, ascending.
  std::vector<int64_t> Between(int64_t first, int64_t end) const;
  // The `count` members that follow the `skip` smallest, or as many as there are.
  RowIds ByRank(int64_t skip, int64_t count) const;
  // Where the members that are in `held` stand in it: its smallest id is position 0.
  RowIds PositionsIn(const RowIds& held) const;
  // The reverse: the members that stand at these positions.
  RowIds AtPositions(const RowIds& positions) const;

  void Add(int64_t id);
  RowIds& operator|=(const RowIds& other);
  RowIds& operator-=(const RowIds& other);
  RowIds operator&(const RowIds& other) const;
  friend RowIds operator|(RowIds a, const RowIds& b) { return std::move(a |= b); }
  friend RowIds operator-(RowIds a, const RowIds& b) { return std::move(a -= b); }
  bool operator==(const RowIds& other) const;

  // Base64 of Roaring's portable 64-bit format. The empty set is the empty text.
  std::string ToText() const;
  static Result<RowIds> FromText(std::string_view text);
  // That format as bytes, and with no run containers, so that the members alone decide them.
  std::string ToCanonicalBytes() const;

 private:
  struct Free {
    void operator()(roaring_bitmap_s* bitmap) const;
  };
  using Chunk = std::unique_ptr<roaring_bitmap_s, Free>;

  roaring_bitmap_s* ChunkFor(int64_t id);
  const roaring_bitmap_s* Find(uint32_t high) const;
  int64_t Select(int64_t rank) const;
  std::string ToBytes(bool with_runs) const;

  std::map<uint32_t, Chunk> chunks_;  // By the ids' upper half. None is empty.
};

}  // namespace tamp
