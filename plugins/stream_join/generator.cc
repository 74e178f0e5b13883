#include "plugins/stream_join/generator.h"

#include <algorithm>
#include <set>

#include "common/model/key_spread.h"
#include "plugins/stream_join/plugin.h"
#include "plugins/stream_join/state.h"

namespace tamp::stream_join {
namespace {

struct Input {
  const PartitionView* view = nullptr;
  const StreamPosition* position = nullptr;

  int64_t lag() const { return view->offsets.end - position->next_offset; }
};

// Nothing if the partition may not be read.
std::optional<Input> InputOf(const PlanInput& input, const std::string& topic, int32_t partition) {
  const auto views = input.streams->find(topic);
  const StreamPosition* position = input.table.streams.Find(topic, partition);
  if (views == input.streams->end() || !views->second.contains(partition) || position == nullptr) return std::nullopt;
  return Input{&views->second.at(partition), position};
}

Result<JoinState> StateOf(const TableState& table, const Config& config, int32_t partition) {
  const BySide<std::string> topics{config.topic(Side::kLeft), config.topic(Side::kRight)};
  const auto stored = table.plugin_state.find(std::string_view(kTaskType));
  const auto text = stored == table.plugin_state.end() ? std::nullopt : Lookup(stored->second, StateKey(partition));
  if (!text) return JoinState{.topics = topics};
  TAMP_ASSIGN(JoinState state, ReadState(*text));
  if (state.topics == topics) return state;
  return Invalid(
      "the waiting records are of {} and {}: put those topics back, or give the records up with DELETE "
      "/tasks/{}/{}/metadata",
      state.topics.left, state.topics.right, kTaskType, table.name());
}

bool HasRecordsDue(const PlanInput& input, const Config& config, const JoinState& state, const Input& side) {
  // Only a reader can tell why a log ends before the position, or whether it is still the same log.
  if (side.lag() <= 0) return side.lag() < 0 || side.position->doubtful;
  // A commit in the future was timed by a leader whose clock was ahead.
  const Millis waited = std::chrono::abs(input.now - side.position->committed_at);
  return side.view->urgent || input.by_name || state.stopped_short || waited >= config.commit_interval;
}

bool HasWindowsDue(const Config& config, const JoinState& state, const BySide<Input>& sides, Instant now) {
  BySide<int64_t> clocks = state.clocks;
  // The subtask may get no further than the lead's own time, but it then begins the next lead.
  if (const auto lead = RipeLead(state, config.idle_period, now); lead && sides[lead->behind].lag() == 0)
    clocks[lead->behind] = clocks[Other(lead->behind)];
  return HasClosed(state, clocks, config.rules);
}

// 0 until the leader has seen the topic.
int64_t PartitionsOf(const TableState& table, const std::string& topic) {
  const auto found = table.streams.positions.find(topic);
  return found == table.streams.positions.end() ? 0 : CountPresent(found->second);
}

}  // namespace

Result<Plan> PlanJoins(const PlanInput& input) {
  TAMP_ASSIGN(const Config config, ParseConfig(*input.table.definition, input.task_config));
  Plan plan{.warnings = config.doubts};
  const BySide<int64_t> partitions{PartitionsOf(input.table, config.topic(Side::kLeft)),
                                   PartitionsOf(input.table, config.topic(Side::kRight))};
  if (input.streams == nullptr || partitions.left == 0 || partitions.right == 0) return plan;
  TAMP_TRY(CheckCoPartitioned(config, partitions));

  std::set<int32_t> busy;
  for (const UnfinishedSubtask& subtask : input.unfinished) {
    if (subtask.task_type == kTaskType) busy.insert(subtask.spec->partition.value_or(0));
  }
  for (int32_t partition = 0; partition < partitions.left; ++partition) {
    const std::optional<Input> left = InputOf(input, config.topic(Side::kLeft), partition);
    const std::optional<Input> right = InputOf(input, config.topic(Side::kRight), partition);
    if (!left || !right || busy.contains(partition)) continue;
    const BySide<Input> sides{*left, *right};
    TAMP_ASSIGN(const JoinState state, StateOf(input.table, config, partition));
    if (!HasRecordsDue(input, config, state, *left) && !HasRecordsDue(input, config, state, *right) &&
        !HasWindowsDue(config, state, sides, input.now))
      continue;
    SubtaskSpec spec{
        .configs = {{kStateConfig, WriteState(state)}, {kPlannedAtConfig, std::to_string(EpochMs(input.now))}},
        .partition = partition,
        .preferred_minion = state.minion};
    for (const Side side : kSides) {
      const StreamPosition& position = *sides[side].position;
      const OffsetRange offsets{position.next_offset, position.next_offset + std::max<int64_t>(sides[side].lag(), 0)};
      spec.reads.push_back({config.topic(side), partition, offsets, position.last_record, position.doubtful});
    }
    plan.subtasks.push_back(std::move(spec));
  }
  return plan;
}

}  // namespace tamp::stream_join
