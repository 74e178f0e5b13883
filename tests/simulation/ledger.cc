#include "tests/simulation/ledger.h"

#include <algorithm>

namespace tamp::test {
namespace {

using Totals = std::map<std::pair<Instant, std::string>, int64_t>;

// What a roll-up by day leaves unchanged.
Totals DailyTotals(const Rows& rows) {
  Totals totals;
  for (const auto& [time, page, count] : rows) totals[{FloorTo(time, std::chrono::days(1)), page}] += count;
  return totals;
}

}  // namespace

void Ledger::CheckClicks(const Rows& stored) const {
  const Totals found = DailyTotals(stored);
  Totals expected;
  for (const Upload& upload : uploads) {
    Totals own = DailyTotals(upload.clicks);
    const bool landed = std::ranges::any_of(own, [&](const auto& entry) { return found.contains(entry.first); });
    if (landed || upload.acknowledged) expected.merge(own);
  }
  Require(found == expected, "rows are lost or doubled: clicks holds {}, and not {}", testing::PrintToString(found),
          testing::PrintToString(expected));
}

void Ledger::CheckOrders(const Orders& visible, const std::map<int32_t, StreamPosition>& positions) const {
  std::map<int64_t, Order> latest;
  for (const auto& [partition, position] : positions) {
    for (int64_t offset = 0; offset < position.next_offset; ++offset) {
      const Order& record = topic.at(partition).at(offset);
      latest[record.id] = record;
    }
  }
  for (const Upload& upload : uploads) {
    const bool landed = std::ranges::find_first_of(visible, upload.orders) != visible.end();
    if (!landed && !upload.acknowledged) continue;
    for (const Order& row : upload.orders) latest[row.id] = row;
  }
  Orders expected;
  for (const auto& [id, row] : latest) {
    if (!row.gone) expected.push_back(row);
  }
  Require(visible == expected, "rows are lost or doubled: orders shows {}, and not {}", testing::PrintToString(visible),
          testing::PrintToString(expected));
}

}  // namespace tamp::test
