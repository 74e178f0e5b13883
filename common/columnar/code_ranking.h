#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "common/columnar/raw_vector.h"

namespace tamp {

// Rows divided into groups of equal keys. The groups are numbered from 0 in the order of their keys.
struct Ranking {
  RawVector<uint32_t> group_of_row;
  RawVector<uint32_t> first_row_of_group;

  size_t groups() const { return first_row_of_group.size(); }
};

// Ranks codes that are all below 2^bits: by hashing while few are distinct, or else by a radix sort.
Ranking RankCodes(std::span<const uint64_t> codes, int bits);

// Gives up as soon as it has seen more than `max_groups` distinct codes.
std::optional<Ranking> RankFewCodes(std::span<const uint64_t> codes, int bits, size_t max_groups);

// All rows in the order of their groups. Those of one group keep their own order.
RawVector<uint32_t> RowsInOrder(const Ranking& ranking);

}  // namespace tamp
