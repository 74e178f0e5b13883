#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "plugins/stream_join/config.h"
#include "plugins/stream_join/draft.h"

namespace tamp::stream_join {

// One side of a row. Its views last for the call that it is passed to.
struct Half {
  int64_t offset = 0;
  int64_t time = 0;
  std::optional<std::string_view> key;
  std::string_view value;
  std::string_view headers;  // As EncodeHeaders writes them.
};
using Row = BySide<const Half*>;  // One is null in a row that found no partner.

// The join itself. A topic's *clock* is the largest timestamp that its partition has had. Two records make a row if
// they have the same key, lie within the window of each other, and neither came after its own topic's clock had closed
// the other's window. That does not depend on how the two topics are interleaved, so neither do the rows.
class Joiner {
 public:
  struct Tally {
    int64_t matched_rows = 0;
    int64_t unmatched_rows = 0;
    int64_t late_records = 0;  // More than the grace period behind their topic's clock.
  };

  // `waiting` must outlive it.
  Joiner(const JoinRules& rules, const BySide<int64_t>& clocks, Draft& waiting, std::function<Status(const Row&)> emit);

  // Each side's records come in the order of their offsets.
  Status Add(Side side, Half record);
  // For a topic that is idle.
  void AdvanceClock(Side side, int64_t time);
  // Lets go of the records whose windows have closed, for as long as the draft stays below that size.
  Status CloseWindows(int64_t most_bytes);

  const BySide<int64_t>& clocks() const { return clocks_; }
  const Tally& tally() const { return tally_; }

 private:
  Result<bool> MatchList(Side side, const Half& record, const ListKey& partners);
  Status CloseList(const ListKey& key, const List& list);
  Status EmitAlone(Side side, const Half& record);

  JoinRules rules_;
  BySide<int64_t> clocks_;
  Draft& waiting_;
  std::function<Status(const Row&)> emit_;
  Tally tally_;
};

}  // namespace tamp::stream_join
