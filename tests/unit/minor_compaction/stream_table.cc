#include "tests/unit/minor_compaction/stream_table.h"

#include <algorithm>
#include <set>

#include "common/base/json.h"
#include "common/model/key_ledger.h"
#include "common/model/retention.h"
#include "plugins/minor_compaction/plugin.h"

namespace tamp::test {

std::string TaskOf(const std::string& type, const StringMap& block) {
  Json patch;
  patch["task"]["taskTypeConfigsMap"][type] = block;
  return DumpJson(patch);
}

StreamTable::StreamTable(const std::vector<std::string>& patches) {
  Json config = Must(ParseJson(R"({
    "tableName": "clicks", "tableType": "REALTIME", "segmentsConfig": {"timeColumnName": "ts"},
    "tableIndexConfig": {"streamConfigs": {
      "streamType": "kafka", "stream.kafka.topic.name": "clicks", "stream.kafka.broker.list": "127.0.0.1:1",
      "stream.kafka.decoder.class.name": "JSONMessageDecoder"}}})"));
  for (const std::string& patch : patches) config.merge_patch(Must(ParseJson(patch)));
  TableConfig parsed = Must(ParseTableConfig(config));
  Schema schema = parsed.indexes_keys() ? ClicksSchema({"page"}) : ClicksSchema();
  Must(Apply(state,
             {.operation = Operation::kDefine, .definition = Must(DefineTable(std::move(schema), std::move(parsed)))}));
}

std::string StreamTable::Load(const Arrival& arrival) {
  const bool indexed = state.config().indexes_keys();
  Segment segment = SegmentOf(fmt::format("s{}", loads_++), now - arrival.late, now, arrival.rows);
  segment.bytes = arrival.rows * kRowBytes;
  segment.partition = arrival.partition;
  segment.partition_scheme = indexed ? state.config().PartitionScheme() : "stream";
  Commit commit{.operation = Operation::kLoad, .time = now, .added = {segment}};
  if (indexed) {
    const PartitionKeys& keys = state.keys.Of(arrival.partition);
    RowIds losers = (arrival.supersedes & keys.stored) - keys.superseded;
    commit.keys[arrival.partition] = {.created = arrival.rows, .deleted = losers.size(), .superseded = losers};
  }
  AssignRowIds(state, commit);
  Must(Apply(state, commit));
  rows_loaded += arrival.rows;
  return segment.name;
}

void StreamTable::LoadMany(int commits, const Arrival& arrival) {
  for (int i = 0; i < commits; ++i) Load(arrival);
}

Plan StreamTable::PlanOf(const TaskPlugin& plugin) const {
  std::vector<UnfinishedSubtask> unfinished;
  std::set<std::string_view> claimed;
  for (const Running& subtask : running_) {
    unfinished.push_back({"Task_0", subtask.type, &subtask.spec});
    claimed.insert(subtask.spec.segments.begin(), subtask.spec.segments.end());
  }
  const auto block = state.config().tasks.find(plugin.type());
  const StringMap config = block == state.config().tasks.end() ? StringMap() : block->second;
  Plan plan = Must(plugin.Generate({state, config, unfinished, cluster, now}));

  std::vector<std::string_view> named(plan.spent.begin(), plan.spent.end());
  for (const SubtaskSpec& spec : plan.subtasks) named.insert(named.end(), spec.segments.begin(), spec.segments.end());
  for (const std::string_view name : named) EXPECT_FALSE(claimed.contains(name)) << name;
  for (const Skip& skip : plan.skipped) named.push_back(skip.segment);
  std::ranges::sort(named);
  EXPECT_TRUE(std::ranges::equal(named, state.segments, {}, {}, &SegmentMap::value_type::first));
  return plan;
}

size_t StreamTable::Schedule(const TaskPlugin& plugin, Millis takes) {
  Plan plan = PlanOf(plugin);
  if (!plan.spent.empty()) Must(Apply(state, {.operation = Operation::kRewrite, .removed = plan.spent}));
  for (SubtaskSpec& spec : plan.subtasks) {
    RowIds kept;
    for (const std::string& name : spec.segments) kept |= state.segments.at(name).ids();
    kept -= state.keys.Of(state.segments.at(spec.segments.front())).superseded;
    running_.push_back({std::string(plugin.type()), std::move(spec), now + takes, std::move(kept)});
  }
  return plan.subtasks.size();
}

Segment StreamTable::OutputOf(const Running& subtask) {
  Segment output = state.segments.at(subtask.spec.segments.front());
  output.name = fmt::format("o{}", outputs_++);
  output.first_row_id.reset();
  output.rows = 0;
  for (const std::string& name : subtask.spec.segments) {
    const Segment& input = state.segments.at(name);
    output.time = {std::min(output.time->start, input.time->start), std::max(output.time->end, input.time->end)};
    output.minor_rewrites = std::max(output.minor_rewrites, input.minor_rewrites);
    output.rows += input.rows;
  }
  output.merge_level = Lookup(subtask.spec.configs, "mergeLevel");
  if (output.merge_level) {
    output.kept_ids = {};
    output.partition.reset();
    output.time->end = output.time->start;  // As if cut at the bucket's end.
  } else {
    output.kept_ids = subtask.kept;
    output.rows = subtask.kept.size();
  }
  output.bytes = output.rows * kRowBytes;
  if (subtask.type == minor_compaction::kTaskType) {
    ++output.minor_rewrites;
    CountRewrite(output);
  }
  return output;
}

void StreamTable::CountRewrite(const Segment& output) {
  RowIds rising = output.kept_ids;
  for (size_t times = 0; !rising.empty(); ++times) {
    if (times == rewritten.size()) rewritten.emplace_back();
    RowIds higher = rising & rewritten[times];
    rewritten[times] |= rising;
    rising = std::move(higher);
  }
  rows_rewritten += output.rows;
  longest_span = std::max(longest_span, output.time->end - output.time->start);
}

void StreamTable::Finish() {
  running_.remove_if([this](const Running& subtask) {
    if (subtask.ends > now) return false;
    Must(Apply(state,
               {.operation = Operation::kRewrite, .added = {OutputOf(subtask)}, .removed = subtask.spec.segments}));
    ++commits_of[subtask.type];
    return true;
  });
}

void StreamTable::Expire() {
  const std::optional<RetentionPolicy> policy = RetentionPolicyOf(state.config(), cluster);
  Commit commit{.operation = Operation::kExpire};
  for (const auto& [name, segment] : state.segments) {
    if (policy && IsPastRetention(segment, *policy, now)) commit.removed.push_back(name);
  }
  for (const Running& subtask : running_) {
    for (const std::string& name : subtask.spec.segments) std::erase(commit.removed, name);
  }
  commit.keys = SignalsOfRemoval(state, commit.removed);
  Must(Apply(state, commit));
}

}  // namespace tamp::test
