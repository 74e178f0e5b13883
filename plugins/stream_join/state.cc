#include "plugins/stream_join/state.h"

#include <algorithm>

#include "common/base/json.h"

namespace tamp::stream_join {
namespace {

constexpr int kStateVersion = 1;

const char* NameOf(Side side) { return side == Side::kLeft ? "left" : "right"; }

JoinState StateFrom(const Json& stored) {
  const Json& log = stored.at("changelog");
  JoinState state{.partitions = stored.at("partitions"),
                  .contents = {stored.at("lists"), stored.at("waitingRecords"), stored.at("checksum")},
                  .changelog = {log.at("topic"),
                                {log.at("startOffset"), log.at("endOffset")},
                                log.at("attempt"),
                                log.at("records")},
                  .stopped_short = stored.at("stoppedShort"),
                  .minion = stored.at("minion")};
  for (const Side side : kSides) {
    const Json& own = stored.at(NameOf(side));
    state.topics[side] = own.at("topic");
    state.clocks[side] = own.at("clockMs");
    if (own.contains("oldestMs")) state.oldest[side] = own.at("oldestMs");
    if (own.contains("behindMs")) state.lead = {side, own.at("behindMs"), FromEpochMs(own.at("behindSinceMs"))};
  }
  return state;
}

}  // namespace

std::string WriteState(const JoinState& state) {
  const ChangelogRange& log = state.changelog;
  Json stored{{"formatVersion", kStateVersion},
              {"partitions", state.partitions},
              {"lists", state.contents.lists},
              {"waitingRecords", state.contents.records},
              {"checksum", state.contents.checksum},
              {"changelog",
               {{"topic", log.topic},
                {"startOffset", log.offsets.first},
                {"endOffset", log.offsets.end},
                {"attempt", log.attempt},
                {"records", log.records}}},
              {"stoppedShort", state.stopped_short},
              {"minion", state.minion}};
  for (const Side side : kSides) {
    Json& own = stored[NameOf(side)] = {{"topic", state.topics[side]}, {"clockMs", state.clocks[side]}};
    if (const std::optional<int64_t> oldest = state.oldest[side]) own["oldestMs"] = *oldest;
    if (state.lead && state.lead->behind == side)
      own.update({{"behindMs", state.lead->time}, {"behindSinceMs", EpochMs(state.lead->since)}});
  }
  return DumpJson(stored);
}

Result<JoinState> ReadState(std::string_view text) {
  try {
    const Json stored = Json::parse(text);
    if (stored.at("formatVersion") > kStateVersion) return NewerFormat("the join's state is from a later release");
    return StateFrom(stored);
  } catch (const Json::exception& error) {
    return Corrupt("the join's state is damaged: {}", error.what());
  }
}

bool HasClosed(const JoinState& state, const BySide<int64_t>& clocks, const JoinRules& rules) {
  return std::ranges::any_of(kSides, [&](Side side) {
    const std::optional<int64_t> oldest = state.oldest[side];
    return oldest && rules.Closed(*oldest, clocks[Other(side)]);
  });
}

std::optional<Lead> RipeLead(const JoinState& state, Millis idle_period, Instant now) {
  return state.lead && now - state.lead->since >= idle_period ? state.lead : std::nullopt;
}

std::optional<Lead> NextLead(const std::optional<Lead>& before, const BySide<int64_t>& clocks,
                             const BySide<int64_t>& records, Instant planned_at) {
  if (clocks.left == clocks.right) return std::nullopt;
  const Side behind = clocks.left < clocks.right ? Side::kLeft : Side::kRight;
  const bool stands = before && before->behind == behind && records[behind] == 0 && clocks[behind] < before->time;
  return stands ? before : Lead{behind, clocks[Other(behind)], planned_at};
}

}  // namespace tamp::stream_join
