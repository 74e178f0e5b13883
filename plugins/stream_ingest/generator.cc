#include "plugins/stream_ingest/generator.h"

#include <algorithm>
#include <set>

#include "plugins/stream_ingest/plugin.h"

namespace tamp::stream_ingest {
namespace {

using TopicPartition = std::pair<std::string_view, int32_t>;

std::set<TopicPartition> BeingRead(const std::vector<UnfinishedSubtask>& unfinished) {
  std::set<TopicPartition> busy;
  for (const UnfinishedSubtask& subtask : unfinished) {
    for (const StreamRead& read : subtask.spec->reads) busy.emplace(read.topic, read.partition);
  }
  return busy;
}

// Under this key the plugin's state has the end that the partition's latest subtask was given.
std::string EndKey(const TopicPartition& where) { return fmt::format("{}/{}", where.first, where.second); }

bool StoppedShort(const TableState& table, const TopicPartition& where, const StreamPosition& position) {
  const auto state = table.plugin_state.find(std::string_view(kTaskType));
  if (state == table.plugin_state.end()) return false;
  return position.next_offset < ParseInteger(Lookup(state->second, EndKey(where)).value_or("")).value_or(0);
}

bool IsDue(const PlanInput& input, const StreamConfig& config, const TopicPartition& where, const PartitionView& view,
           const StreamPosition& position) {
  const int64_t lag = view.offsets.end - position.next_offset;
  // Only a reader can tell why a log ends before the position, or whether it is still the same log.
  if (lag <= 0) return lag < 0 || position.doubtful;
  // A commit in the future was timed by a leader whose clock was ahead.
  const Millis waited = std::chrono::abs(input.now - position.committed_at);
  return view.urgent || input.by_name || lag >= config.flush_rows || waited >= config.commit_interval ||
         StoppedShort(input.table, where, position);
}

}  // namespace

Plan PlanReads(const PlanInput& input) {
  Plan plan;
  if (input.streams == nullptr) return plan;
  const std::set<TopicPartition> busy = BeingRead(input.unfinished);
  const std::vector<StreamConfig>& streams = input.table.config().streams;
  for (size_t index = 0; index < streams.size(); ++index) {
    const std::string& topic = streams[index].source.topic;
    const auto views = input.streams->find(topic);
    if (views == input.streams->end()) continue;
    for (const auto& [partition, view] : views->second) {
      const TopicPartition where{topic, partition};
      const StreamPosition* position = input.table.streams.Find(topic, partition);
      if (position == nullptr || busy.contains(where) || !IsDue(input, streams[index], where, view, *position))
        continue;
      const OffsetRange offsets{position->next_offset, std::max(position->next_offset, view.offsets.end)};
      plan.subtasks.push_back({.plugin_state = {{EndKey(where), std::to_string(view.offsets.end)}},
                               .reads = {{topic, partition, offsets, position->last_record, position->doubtful}},
                               .partition = TablePartition(index, partition)});
    }
  }
  return plan;
}

}  // namespace tamp::stream_ingest
