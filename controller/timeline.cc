#include "controller/timeline.h"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

#include "common/model/time_format.h"

namespace tamp::controller {
namespace {

constexpr int kColumns = 150;

bool HasValidTime(const Segment& segment) {
  return segment.time && IsValidTime(segment.time->start) && IsValidTime(segment.time->end);
}

TimeRange DrawnTime(const Segment& segment) {
  const TimeRange made{segment.created, segment.created};
  return HasValidTime(segment) ? segment.time.value_or(made) : made;
}

}  // namespace

std::vector<TimelineMark> Timeline(const TableState& table, size_t most_apart) {
  if (table.segments.empty()) return {};
  Instant first = Instant::max();
  Instant last = Instant::min();
  for (const auto& [name, segment] : table.segments) {
    first = std::min(first, DrawnTime(segment).start);
    last = std::max(last, DrawnTime(segment).start);
  }
  const bool apart = table.segments.size() <= most_apart;
  const Millis column = apart ? Millis(1) : (last - first) / kColumns + Millis(1);
  std::map<std::tuple<int64_t, std::string_view, bool, uint64_t>, TimelineMark> marks;
  for (const auto& [name, segment] : table.segments) {
    const TimeRange time = DrawnTime(segment);
    const bool by_creation = !HasValidTime(segment);
    const std::string_view level = segment.merge_level ? std::string_view(*segment.merge_level) : "";
    const uint64_t row = apart ? marks.size() : std::bit_width(static_cast<uint64_t>(segment.bytes));
    TimelineMark& mark = marks[{(time.start - first) / column, level, by_creation, row}];
    if (mark.segments++ == 0) mark = {name, segment.merge_level, time, by_creation, 1};
    mark.time = {std::min(mark.time.start, time.start), std::max(mark.time.end, time.end)};
    mark.rows += segment.rows;
    mark.live_rows += StandingOf(segment, table.keys).live;
    mark.bytes += segment.bytes;
  }
  std::vector<TimelineMark> ordered;
  ordered.reserve(marks.size());
  for (auto& [place, mark] : marks) ordered.push_back(std::move(mark));
  return ordered;
}

}  // namespace tamp::controller
