#include "plugins/stream_join/executor.h"

#include <algorithm>
#include <chrono>

#include "common/base/log.h"
#include "plugins/stream_join/changelog.h"
#include "plugins/stream_join/local_store.h"
#include "plugins/stream_join/plugin.h"
#include "plugins/stream_join/side_reader.h"

namespace tamp::stream_join {
namespace {

constexpr Millis kLongestJoin = std::chrono::seconds(30);
constexpr Millis kProbeTime = std::chrono::seconds(2);

constexpr Metric kLateRecords{"tamp_join_late_records_total", "Records that came more than the grace period late."};
constexpr Metric kRebuilds{"tamp_join_store_rebuilds_total", "Stores that were built anew from their changelog."};

// What the subtask was planned with, and what Kafka has now.
struct Job {
  Config config;
  JoinState state;
  Instant planned_at;
  int32_t partitions = 0;
  BySide<int64_t> log_ends;
  ChangelogRange changelog;  // To go on from. Without an attempt, the whole store has to be written.
  int64_t changelog_end = 0;
  bool store_is_only_copy = false;  // The changelog has lost records, or is another one.
  std::vector<std::string> warnings;
};

// Leaves the table where it is.
Proposal NoProgress(const WorkOrder& order) {
  Proposal proposal;
  for (const StreamRead& read : order.reads)
    proposal.progress.push_back({read.topic, read.partition, read.offsets.first, read.last_record});
  return proposal;
}

Result<Job> ReadJob(const WorkOrder& order) {
  const auto block = order.definition->config.tasks.find(kTaskType);
  if (block == order.definition->config.tasks.end()) return Invalid("the table no longer lists {}", kTaskType);
  Job job;
  TAMP_ASSIGN(job.config, ParseConfig(*order.definition, block->second));
  if (order.reads.size() != 2 || order.reads.front().topic != job.config.topic(Side::kLeft) ||
      order.reads.back().topic != job.config.topic(Side::kRight))
    return Invalid("the table's topics have changed since the subtask was planned");
  TAMP_ASSIGN(job.state, ReadState(Lookup(order.configs, kStateConfig).value_or("")));
  job.planned_at = FromEpochMs(ParseInteger(Lookup(order.configs, kPlannedAtConfig).value_or("")).value_or(0));
  return job;
}

Status LookAtTopics(const WorkOrder& order, const ExecutionContext& context, Job& job) {
  const StreamCluster& cluster = job.config.cluster();
  const int32_t partition = order.reads.front().partition;
  BySide<int64_t> partitions;
  for (const Side side : kSides) {
    const std::string& topic = job.config.topic(side);
    TAMP_ASSIGN(const stream::TopicInfo info,
                context.streams->Get(cluster)->Describe(topic, {}, cluster.fetch_timeout));
    if (!info.contains(partition)) return NotFound("the topic {} has no partition {}", Quoted(topic), partition);
    TAMP_TRY(info.at(partition).status.In(fmt::format("partition {} of {}", partition, topic)));
    partitions[side] = std::ssize(info);
    job.log_ends[side] = info.at(partition).offsets.end;
  }
  job.partitions = static_cast<int32_t>(partitions.left);
  if (job.state.contents.records > 0 && job.state.partitions != job.partitions) {
    job.warnings.push_back(fmt::format(
        "the topics have gone from {} to {} partitions, so a waiting record whose key has moved misses its partners",
        job.state.partitions, job.partitions));
  }
  return CheckCoPartitioned(job.config, partitions);
}

Status LookAtChangelog(const WorkOrder& order, const ExecutionContext& context, Job& job) {
  ChangelogTopic topic(order, context, job.config, ChangelogName(job.config, order.table_root));
  TAMP_ASSIGN(const OffsetRange log, topic.Prepare(job.state, job.partitions, job.warnings));
  const ChangelogRange& committed = job.state.changelog;
  const bool whole =
      committed.topic == topic.name() && log.first <= committed.offsets.first && log.end >= committed.offsets.end;
  job.changelog = whole ? committed : ChangelogRange{topic.name(), {log.end, log.end}};
  job.changelog_end = log.end;
  job.store_is_only_copy = !whole && job.state.contents.lists > 0;
  // Only now is that start known to be committed.
  if (whole && log.first < committed.offsets.first) {
    const Status deleted = context.streams->GetOutlet(job.config.cluster())
                               ->DeleteBefore(topic.name(), topic.partition(), committed.offsets.first);
    if (!deleted.ok()) job.warnings.push_back(deleted.In("the changelog's old records cannot be deleted").message());
  }
  return {};
}

class Attempt {
 public:
  Attempt(const WorkOrder& order, const ExecutionContext& context, const Job& job, LocalStore& store)
      : order_(order),
        context_(context),
        job_(job),
        store_(store),
        most_bytes_(context.memory_bytes / 3),
        draft_(store.lists(), job.state.contents, job.state.oldest),
        output_(order, context, job.config),
        joiner_(job.config.rules, job.state.clocks, draft_, [this](const Row& row) { return output_.Add(row); }),
        readers_{{order, context, job.config, Side::kLeft, job.log_ends.left, job.planned_at, joiner_, output_},
                 {order, context, job.config, Side::kRight, job.log_ends.right, job.planned_at, joiner_, output_}} {}

  Result<Proposal> Run() {
    const Status joined = Join();
    if (output_.refusal()) {
      Proposal halt = NoProgress(order_);
      halt.progress.front().halt = output_.refusal();
      return halt;
    }
    TAMP_TRY(joined);
    TAMP_ASSIGN(JoinState state, StateAfter());
    TAMP_ASSIGN(state.changelog, WriteChanges(state.contents.lists));
    Proposal proposal{.warnings = job_.warnings,
                      .plugin_state = {{StateKey(order_.reads.front().partition), WriteState(state)}}};
    TAMP_TRY(output_.Finish(proposal));
    // If the proposal is not committed, the mark gives the store away. If this fails, the next attempt restores it.
    if (!job_.store_is_only_copy) LogIfFailed(SaveStore(state.changelog));
    Describe(state, proposal);
    return proposal;
  }

 private:
  bool HasRoom() const {
    const bool told_to_stop = context_.winding_down != nullptr && *context_.winding_down;
    return draft_.bytes() < most_bytes_ && !told_to_stop && std::chrono::steady_clock::now() < deadline_;
  }

  Status ReadStretch(Side side) {
    TAMP_TRY(readers_[side].ReadOn(most_bytes_ / 16, [this] { return HasRoom(); }));
    const std::optional<Outage>& outage = readers_[side].outage();
    // The changelog is on the same brokers, and any commit would end a doubt that has not been settled.
    if (outage) return Unavailable("partition {} of {}: {}", outage->partition, outage->topic, outage->reason);
    return joiner_.CloseWindows(most_bytes_);
  }

  Status Join() {
    if (const std::optional<Lead> lead = RipeLead(job_.state, job_.config.idle_period, job_.planned_at)) {
      const bool still_idle = job_.log_ends[lead->behind] == readers_[lead->behind].progress().next_offset;
      if (still_idle) joiner_.AdvanceClock(lead->behind, lead->time);
    }
    TAMP_TRY(joiner_.CloseWindows(most_bytes_));
    for (const Side side : kSides) {
      if (readers_[side].unchecked()) TAMP_TRY(ReadStretch(side));
    }
    // The topic that is behind goes next, so that as few records wait as can be.
    while (HasRoom() && !readers_.left.halted() && !readers_.right.halted()) {
      const Side behind = joiner_.clocks().left <= joiner_.clocks().right ? Side::kLeft : Side::kRight;
      const Side side = readers_[behind].has_records() ? behind : Other(behind);
      if (!readers_[side].has_records()) break;
      TAMP_TRY(ReadStretch(side));
    }
    return output_.Flush();
  }

  Result<JoinState> StateAfter() {
    const BySide<int64_t> records{readers_.left.progress().records, readers_.right.progress().records};
    JoinState state{.topics = job_.state.topics,
                    .partitions = job_.partitions,
                    .clocks = joiner_.clocks(),
                    .lead = NextLead(job_.state.lead, joiner_.clocks(), records, job_.planned_at),
                    .contents = draft_.contents(),
                    .stopped_short = readers_.left.has_records() || readers_.right.has_records(),
                    .minion = context_.minion};
    for (const Side side : kSides) {
      TAMP_ASSIGN(const std::optional<std::string> oldest, draft_.Oldest(side));
      if (!oldest) continue;
      TAMP_ASSIGN(const ListKey key, DecodeKey(*oldest));
      state.oldest[side] = key.time;
    }
    return state;
  }

  Result<ChangelogRange> WriteChanges(int64_t lists) {
    context_.report("writing the changelog", 0, 0);
    ChangelogRange base = job_.changelog;
    if (IsWorthStartingOver(base, draft_.CountChanges(), lists))
      base = {base.topic, {job_.changelog_end, job_.changelog_end}};
    return WriteChangelog(order_, context_, job_.config, std::move(base), draft_);
  }

  Status SaveStore(const ChangelogRange& changelog) {
    ListStore& lists = store_.lists();
    TAMP_TRY(draft_.VisitChanges([&](std::string_view key, const List& list) { return lists.Put(key, list); }));
    return lists.Save({changelog.attempt, changelog.offsets.end});
  }

  void Describe(const JoinState& state, Proposal& proposal) {
    for (const Side side : kSides) {
      StreamProgress& progress = proposal.progress.emplace_back(readers_[side].progress());
      progress.dead_letters = output_.dead_letters(side).count();
      progress.dead_letter_file = output_.dead_letters(side).file();
      if (progress.halt) proposal.warnings.push_back(progress.halt->detail);
    }
    const Joiner::Tally& tally = joiner_.tally();
    proposal.rows.read = tally.matched_rows + tally.unmatched_rows;
    proposal.result = {{"partition", std::to_string(order_.reads.front().partition)},
                       {"leftRecords", std::to_string(readers_.left.progress().records)},
                       {"rightRecords", std::to_string(readers_.right.progress().records)},
                       {"lateRecords", std::to_string(tally.late_records)},
                       {"matchedRows", std::to_string(tally.matched_rows)},
                       {"unmatchedRows", std::to_string(tally.unmatched_rows)},
                       {"waitingRecords", std::to_string(state.contents.records)},
                       {"store", std::string(store_.origin())}};
    context_.count(kLateRecords, tally.late_records);
  }

  const WorkOrder& order_;
  const ExecutionContext& context_;
  const Job& job_;
  LocalStore& store_;
  int64_t most_bytes_;  // Of the draft.
  std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::now() + kLongestJoin;
  Draft draft_;
  RowOutput output_;
  Joiner joiner_;
  BySide<SideReader> readers_;
};

Result<Proposal> RunJob(const WorkOrder& order, const ExecutionContext& context, Job& job) {
  TAMP_TRY(LookAtTopics(order, context, job));
  TAMP_TRY(LookAtChangelog(order, context, job));
  for (const std::string& warning : job.warnings) LogWarning("{}: {}", order.definition->config.name, warning);
  LocalStore store(order, context, job.config);
  TAMP_TRY(store.Open(job.state));
  context.count(kRebuilds, store.origin() == kStoreRebuilt ? 1 : 0);
  return Attempt(order, context, job, store).Run();
}

}  // namespace

Result<Proposal> JoinPartition(const WorkOrder& order, const ExecutionContext& context) {
  if (context.streams == nullptr || context.local_dir.empty()) return Internal("only a minion can run a join");
  TAMP_ASSIGN(Job job, ReadJob(order));
  Result<Proposal> proposal = RunJob(order, context, job);
  const Code code = proposal.status().code();
  if (context.cancelled && !proposal.ok()) return Cancelled("the subtask was cancelled");
  if (code != Code::kUnavailable && code != Code::kCancelled) return proposal;
  // As an outage it runs again at no cost in attempts, and commits nothing.
  const StreamCluster& cluster = job.config.cluster();
  const bool down = code == Code::kUnavailable && !context.streams->Get(cluster)->Probe(kProbeTime).ok();
  Proposal held = NoProgress(order);
  held.outage = {cluster.address, order.reads.front().topic, order.reads.front().partition, down,
                 proposal.status().message()};
  return held;
}

}  // namespace tamp::stream_join
