#include "controller/streams.h"

#include <algorithm>

#include "controller/stream_plan.h"

namespace tamp::controller {
namespace {

constexpr Millis kBusyLookPeriod{250};
constexpr Millis kQuietLookPeriod{1000};
constexpr int kMaxFruitlessReads = 3;

health::Target BrokerAt(const std::string& address) { return {health::Category::kBroker, address}; }

bool IsDown(const health::Monitor& monitor, const health::Target& target) {
  const auto found = monitor.statuses().find(target);
  return found != monitor.statuses().end() && found->second.state == health::State::kUnhealthy;
}

bool Reads(const Subtask& subtask, std::string_view topic, std::optional<int32_t> partition = {}) {
  return std::ranges::any_of(subtask.spec.reads, [&](const StreamRead& read) {
    return read.topic == topic && partition.value_or(read.partition) == read.partition;
  });
}

bool MayBeRead(const TableState& table, const StreamPosition* position) {
  return !table.streams.pause.paused && position != nullptr && !position->halt && !position->seek;
}

}  // namespace

Streams::Streams(Term& term, Tables& tables, TaskQueue& queue, HealthGate& gate)
    : term_(term), tables_(tables), queue_(queue), gate_(gate), scope_(term.loop) {
  gate_.monitor().AddListener(this);
  queue_.on_finish.emplace_back(
      [this](const Subtask& subtask, const Outcome&) { fruitless_writes_.erase(subtask.id); });
  Sync();
}

Streams::~Streams() { gate_.monitor().RemoveListener(this); }

void Streams::Sync() {
  std::erase_if(topics_, [&](const auto& entry) { return gate_.NeedsOf(entry.first) == nullptr; });
  for (const TableState* table : tables_.Named()) {
    const std::vector<StreamSource>& sources = gate_.NeedsOf(table->root)->sources;
    if (sources.empty() && !topics_.contains(table->root)) continue;
    Topics& topics = topics_[table->root];
    std::erase_if(topics, [&](const auto& entry) {
      if (std::ranges::count(sources, entry.second.source) > 0) return false;
      DropReaders(table->root, entry.first);
      return true;
    });
    for (const StreamSource& source : sources) {
      const auto [entry, is_new] = topics.try_emplace(source.topic, Topic{.source = source});
      if (is_new) Look(table->root, entry->second);
      if (gate_.pauses_partitions()) continue;
      for (auto& [id, partition] : entry->second.partitions) partition.pause.reset();
    }
  }
}

void Streams::DropReaders(const std::string& root, const std::string& topic) {
  for (const Subtask* subtask : queue_.Claimants(root)) {
    if (!Reads(*subtask, topic)) continue;
    queue_.Finish(subtask->id, {SubtaskState::kDropped, Conflict("the table's settings for {} changed", topic)});
  }
}

Streams::Topic* Streams::Find(std::string_view table_root, std::string_view topic) {
  const auto topics = topics_.find(table_root);
  if (topics == topics_.end()) return nullptr;
  const auto found = topics->second.find(topic);
  return found == topics->second.end() ? nullptr : &found->second;
}

const Streams::Topics& Streams::TopicsOf(std::string_view table_root) const {
  static const Topics none;
  const auto found = topics_.find(table_root);
  return found == topics_.end() ? none : found->second;
}

void Streams::LookNow(const std::string& table_root) {
  if (const auto topics = topics_.find(table_root); topics != topics_.end()) {
    for (auto& [name, topic] : topics->second) Look(table_root, topic);
  }
}

void Streams::Look(const std::string& root, Topic& topic) {
  topic.look_again = topic.looking;
  if (std::exchange(topic.looking, true)) return;
  const Instant began = term_.Now();
  topic.look = ++looks_;
  scope_.Await(
      [clusters = term_.outside.streams, source = topic.source,
       times = TimesWanted(*tables_.FindByRoot(root), topic.source, began)] {
        return clusters->Get(source.cluster)->Describe(source.topic, times, source.cluster.fetch_timeout);
      },
      [this, root, name = topic.source.topic, look = topic.look, began](const Result<stream::TopicInfo>& info) {
        Topic* looked = Find(root, name);
        if (looked != nullptr && looked->look == look) OnLook(*tables_.FindByRoot(root), *looked, info, began);
      });
}

void Streams::OnLook(const TableState& table, Topic& topic, const Result<stream::TopicInfo>& info, Instant began) {
  const bool outage = info.status().code() == Code::kUnavailable;
  if (!info.ok() && !outage && info.status().message() != topic.problem.message()) {
    LogWarning(About{table.name()}, "{} cannot read {}: {}", table.name(), topic.source.topic, info.status().message());
  }
  // Before the last look is forgotten.
  MovePositions(table, topic, info, began);
  topic.looking = false;
  topic.looked_at = began;
  topic.problem = info.status();
  if (outage) {
    gate_.Suspect(BrokerAt(topic.source.cluster.address));
  } else if (!info.ok()) {
    // No subtask could do better than this look.
    for (auto& [id, partition] : topic.partitions) partition.offsets.reset();
  }
  const bool moved = info.ok() && TakeOffsets(table, topic, *info, began);
  scope_.Post(
      [this, root = table.root, name = topic.source.topic, look = topic.look] {
        Topic* waiting = Find(root, name);
        if (waiting != nullptr && waiting->look == look) Look(root, *waiting);
      },
      topic.look_again ? Millis(0)
      : moved          ? kBusyLookPeriod
                       : kQuietLookPeriod);
  on_look(table);
}

void Streams::MovePositions(const TableState& table, const Topic& topic, const Result<stream::TopicInfo>& info,
                            Instant began) {
  const std::string& name = topic.source.topic;
  const bool first_sight = !table.streams.positions.contains(name);
  // A broker that is starting may deny a topic for a moment. One that is created after its table is read from its
  // start.
  const bool missing =
      info.status().code() == Code::kNotFound && (first_sight || topic.problem.code() == Code::kNotFound);
  if (!info.ok() && !missing) return;
  if (first_sight && info.ok() && !TimesWanted(table, topic.source, began).empty()) {
    LogInfo(About{table.name()}, "{} starts on {} by the records' timestamps", table.name(), name);
  }
  const PartitionPositions changed = info.ok() ? Reconcile(table, topic.source, *info, began) : Doubted(table, name);
  if (changed.empty() && !first_sight) return;
  for (const auto& [partition, position] : changed) {
    if (position.halt)
      LogWarning(About{table.name()}, "{} halts partition {} of {}: {}", table.name(), partition, name,
                 position.halt->detail);
  }
  LogIfFailed(tables_.Append(table.root, {.author = "StreamWatcher", .positions = {{name, changed}}}));
}

// Whether any end has moved.
bool Streams::TakeOffsets(const TableState& table, Topic& topic, const stream::TopicInfo& info, Instant began) {
  const bool waits_for_broker = WaitsForBroker(table.root, topic);
  bool moved = false;
  std::erase_if(topic.partitions, [&](const auto& entry) { return !info.contains(entry.first); });
  for (const auto& [id, seen] : info) {
    Partition& partition = topic.partitions[id];
    if (!seen.status.ok()) {
      partition.fruitless_reads = 0;
      PausePartition(table.root, topic, id, seen.status.message());
      continue;
    }
    moved |= partition.offsets && partition.offsets->end != seen.offsets.end;
    partition.offsets = seen.offsets;
    partition.wanted_until = std::min(partition.wanted_until, seen.offsets.end);
    if (!partition.pause || began < partition.pause->since || waits_for_broker) continue;
    const StreamPosition* position = table.streams.Find(topic.source.topic, id);
    if (!MayBeRead(table, position) || position->next_offset == seen.offsets.end) {
      Unpause(table, topic, id);
    } else {
      partition.pause->resuming = true;
    }
    queue_.on_change();
  }
  return moved;
}

// Its own cluster counts whatever the table's task blocks say.
bool Streams::WaitsForBroker(const std::string& root, const Topic& topic) const {
  const TableState& table = *tables_.FindByRoot(root);
  const bool only_own = std::ranges::any_of(term_.plugins.all, [&](const auto& plugin) {
    return IgnoresBrokerHealth(table.config(), plugin->type()) &&
           std::ranges::count(plugin->Sources(*table.definition, *BlockFor(*table.definition, *plugin)), topic.source) >
               0;
  });
  return std::ranges::any_of(gate_.BrokersOf(root), [&](const health::Target& target) {
    return IsDown(gate_.monitor(), target) && (!only_own || target.address == topic.source.cluster.address);
  });
}

void Streams::PausePartition(const std::string& root, Topic& topic, int32_t partition, const std::string& reason) {
  if (!gate_.pauses_partitions()) return;
  std::optional<Pause>& pause = topic.partitions[partition].pause;
  if (!pause)
    LogWarning(About{tables_.FindByRoot(root)->name()}, "{} pauses partition {} of {}: {}",
               tables_.FindByRoot(root)->name(), partition, topic.source.topic, reason);
  pause = {reason, term_.Now()};
  for (const Subtask* subtask : queue_.Unfinished(root)) {
    if (Reads(*subtask, topic.source.topic, partition)) queue_.WindDown(subtask->id);
  }
}

void Streams::Unpause(const TableState& table, Topic& topic, int32_t partition) {
  LogInfo(About{table.name()}, "{} has resumed partition {} of {}", table.name(), partition, topic.source.topic);
  topic.partitions[partition].pause.reset();
}

void Streams::OnTransition(const health::Target& target, const health::TargetStatus& status) {
  queue_.on_change();
  if (status.state == health::State::kUnhealthy) fruitless_writes_.clear();
  for (auto& [root, topics] : topics_) {
    if (std::ranges::count(gate_.BrokersOf(root), target) == 0) continue;
    if (status.state == health::State::kHealthy) LookNow(root);
    if (status.state != health::State::kUnhealthy) continue;
    const std::string reason = fmt::format("BROKER {} is unhealthy: {}", target.address, status.reason);
    const StreamPositions& positions = tables_.FindByRoot(root)->streams.positions;
    for (auto& [name, topic] : topics) {
      if (!positions.contains(name) || !WaitsForBroker(root, topic)) continue;
      for (auto& [id, partition] : topic.partitions) partition.fruitless_reads = 0;
      for (const auto& [partition, position] : positions.at(name)) PausePartition(root, topic, partition, reason);
    }
  }
}

StreamViews Streams::ViewsOf(const TableState& table) const {
  StreamViews views;
  for (const auto& [name, topic] : TopicsOf(table.root)) {
    for (const auto& [id, partition] : topic.partitions) {
      const StreamPosition* position = table.streams.Find(name, id);
      // An end from before the latest commit may lie behind that commit, which would look like a new topic.
      const bool outdated = position != nullptr && partition.offsets &&
                            partition.offsets->end < position->next_offset &&
                            (partition.pause || !topic.problem.ok() || topic.looked_at <= position->committed_at);
      if (!partition.offsets || !MayBeRead(table, position) || outdated) continue;
      views[name][id] = {*partition.offsets, partition.pause || position->next_offset < partition.wanted_until};
    }
  }
  return views;
}

const Streams::Pause* Streams::HoldOn(const Subtask& subtask) const {
  const Topics& topics = TopicsOf(subtask.table_root);
  for (const StreamRead& read : subtask.spec.reads) {
    const auto topic = topics.find(read.topic);
    if (topic == topics.end()) continue;
    const auto partition = topic->second.partitions.find(read.partition);
    if (partition == topic->second.partitions.end()) continue;
    const std::optional<Pause>& pause = partition->second.pause;
    if (pause && !pause->resuming) return &*pause;
  }
  return nullptr;
}

int64_t Streams::PausedPartitions(const health::Target& target) const {
  const bool down = IsDown(gate_.monitor(), target);
  int64_t paused = 0;
  for (const auto& [root, topics] : topics_) {
    const bool held = down && std::ranges::count(gate_.BrokersOf(root), target) > 0;
    for (const auto& [name, topic] : topics) {
      if (!held && BrokerAt(topic.source.cluster.address) != target) continue;
      paused +=
          std::ranges::count_if(topic.partitions, [](const auto& entry) { return entry.second.pause.has_value(); });
    }
  }
  return paused;
}

void Streams::Hurry(const std::string& table_root, const std::string& topic, int32_t partition) {
  Topic* found = Find(table_root, topic);
  if (found == nullptr || !found->partitions.contains(partition)) return;
  Partition& hurried = found->partitions.at(partition);
  hurried.wanted_until = hurried.offsets.value_or(OffsetRange()).end;
}

bool Streams::Excuses(const Subtask& subtask, const Outage& outage, bool made_progress) {
  if (outage.whole_cluster) gate_.Suspect(BrokerAt(outage.address));
  if (outage.topic.empty()) {
    if (IsDown(gate_.monitor(), BrokerAt(outage.address))) return true;
    return gate_.enabled() && ++fruitless_writes_[subtask.id] <= kMaxFruitlessReads;
  }
  if (!gate_.pauses_partitions()) return false;
  Topic* topic = Find(subtask.table_root, outage.topic);
  if (topic == nullptr) return true;
  int& fruitless = topic->partitions[outage.partition].fruitless_reads;
  fruitless = made_progress || WaitsForBroker(subtask.table_root, *topic) ? 0 : fruitless + 1;
  if (fruitless > kMaxFruitlessReads) return false;
  PausePartition(subtask.table_root, *topic, outage.partition, outage.reason);
  return true;
}

void Streams::OnCommitted(const Subtask& subtask, const Proposal& proposal) {
  const TableState& table = *tables_.FindByRoot(subtask.table_root);
  for (const StreamProgress& progress : proposal.progress) {
    Topic* topic = Find(table.root, progress.topic);
    if (topic == nullptr || proposal.outage) continue;
    topic->partitions[progress.partition].fruitless_reads = 0;
    const std::optional<Pause>& pause = topic->partitions[progress.partition].pause;
    if (pause && pause->resuming) Unpause(table, *topic, progress.partition);
  }
  if (MadeProgress(subtask, proposal)) LookNow(table.root);
}

}  // namespace tamp::controller
