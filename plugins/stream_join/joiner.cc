#include "plugins/stream_join/joiner.h"

#include <algorithm>

namespace tamp::stream_join {
namespace {

Result<WaitingValue> ValueOf(const Element& element, const ListKey& key) {
  if (element.side != key.side) return Corrupt("a list has an element of the other side");
  return DecodeValue(element.value);
}

}  // namespace

Joiner::Joiner(const JoinRules& rules, const BySide<int64_t>& clocks, Draft& waiting,
               std::function<Status(const Row&)> emit)
    : rules_(rules), clocks_(clocks), waiting_(waiting), emit_(std::move(emit)) {}

void Joiner::AdvanceClock(Side side, int64_t time) { clocks_[side] = std::max(clocks_[side], time); }

Status Joiner::Add(Side side, Half record) {
  // Otherwise a row would depend on which of its records happened to wait.
  if (waiting_.format() == ListFormat::kPlain) record.headers = {};
  AdvanceClock(side, record.time);
  if (clocks_[side] - record.time > rules_.grace) ++tally_.late_records;
  if (!record.key) return EmitAlone(side, record);

  const ListKey first{Other(side), std::max<int64_t>(record.time - rules_.window, 0), *record.key};
  const int64_t last_time = std::min(record.time, INT64_MAX - rules_.window) + rules_.window;
  TAMP_ASSIGN(const std::vector<int64_t> times, waiting_.FindTimes(first, last_time));
  bool matched = false;
  for (const int64_t time : times) {
    if (rules_.Closed(time, clocks_[side])) continue;
    TAMP_ASSIGN(const bool found, MatchList(side, record, {first.side, time, first.record_key}));
    matched |= found;
  }
  if (matched && rules_.Closed(record.time, clocks_[Other(side)])) return {};
  return waiting_.Append(
      {side, record.time, first.record_key},
      {std::string(record.headers), side, EncodeValue({matched, record.offset, clocks_[side], record.value})});
}

Result<bool> Joiner::MatchList(Side side, const Half& record, const ListKey& partners) {
  const std::string key = EncodeKey(partners);
  TAMP_ASSIGN(const List* list, waiting_.Get(key));
  bool matched = false;
  for (size_t i = 0; i < list->size(); ++i) {
    const Element& element = (*list)[i];
    TAMP_ASSIGN(const WaitingValue value, ValueOf(element, partners));
    if (rules_.Closed(record.time, value.clock)) continue;
    const Half partner{value.offset, partners.time, record.key, value.payload, element.headers};
    TAMP_TRY(emit_(side == Side::kLeft ? Row{&record, &partner} : Row{&partner, &record}));
    ++tally_.matched_rows;
    matched = true;
    if (!value.matched) waiting_.SetMatched(key, i);
  }
  return matched;
}

Status Joiner::CloseWindows(int64_t most_bytes) {
  for (const Side side : kSides) {
    while (waiting_.bytes() < most_bytes) {
      TAMP_ASSIGN(const std::optional<std::string> oldest, waiting_.Oldest(side));
      if (!oldest) break;
      TAMP_ASSIGN(const ListKey key, DecodeKey(*oldest));
      if (!rules_.Closed(key.time, clocks_[Other(side)])) break;
      TAMP_ASSIGN(const List list, waiting_.Take(*oldest));
      TAMP_TRY(CloseList(key, list));
    }
  }
  return {};
}

Status Joiner::CloseList(const ListKey& key, const List& list) {
  for (const Element& element : list) {
    TAMP_ASSIGN(const WaitingValue value, ValueOf(element, key));
    if (!value.matched)
      TAMP_TRY(EmitAlone(key.side, {value.offset, key.time, key.record_key, value.payload, element.headers}));
  }
  return {};
}

Status Joiner::EmitAlone(Side side, const Half& record) {
  if (!rules_.keeps_unmatched[side]) return {};
  ++tally_.unmatched_rows;
  Row row;
  row[side] = &record;
  return emit_(row);
}

}  // namespace tamp::stream_join
