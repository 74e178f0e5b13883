#include "controller/stream_plan.h"

#include <algorithm>
#include <utility>

#include "common/model/key_spread.h"

namespace tamp::controller {
namespace {

using Kind = StreamSeek::Kind;

// After this long, the end of the log is no longer where it was when `largest` was asked for.
constexpr Millis kLargestStaysGood = std::chrono::seconds(10);

StreamSeek AsOf(StreamSeek seek, Instant now) {
  if (seek.kind == Kind::kLargest && now - seek.time > kLargestStaysGood) seek.kind = Kind::kTime;
  return seek;
}

StreamSeek StartOf(const TableState& table, const StreamSource& source) {
  const Result<StreamSeek> start = ParseSeek(source.start, table.streams.defined_at);
  return start.ok() ? *start : StreamSeek{Kind::kSmallest, table.streams.defined_at};
}

// Nothing if this look cannot tell.
std::optional<int64_t> OffsetOf(const StreamSeek& seek, const stream::PartitionInfo& info, Instant began) {
  if (!info.status.ok()) return std::nullopt;
  if (seek.kind != Kind::kTime) {
    if (began < seek.time) return std::nullopt;
    return seek.kind == Kind::kSmallest ? info.offsets.first : info.offsets.end;
  }
  const auto found = info.offsets_at.find(seek.time);
  return found == info.offsets_at.end() ? std::nullopt : std::optional(found->second);
}

// The number of partitions that the keys of an indexed table's rows were spread over.
std::optional<int64_t> KeyPartitions(const TableState& table, const std::string& topic) {
  if (!table.config().indexes_keys() || table.segments.empty()) return std::nullopt;
  return KeySpread(table, topic);
}

bool HaltedFor(const StreamPosition& position, HaltCause cause) {
  return position.halt && position.halt->cause == cause;
}

bool SkipsLostOffsets(const TableConfig& config, const std::string& topic) {
  return std::ranges::any_of(config.streams, [&](const StreamConfig& stream) {
    return stream.source.topic == topic && stream.skips_lost_offsets;
  });
}

void MoveTo(int64_t offset, StreamPosition& position) {
  position.next_offset = offset;
  position.seek.reset();
  position.last_record.reset();
  position.doubtful = false;
}

void Follow(const stream::TopicInfo& info, int32_t partition, Instant began, bool skips_losses,
            StreamPosition& position) {
  if (HaltedFor(position, HaltCause::kPartitionsChanged)) position.halt.reset();
  const auto found = info.find(partition);
  const bool was_absent = std::exchange(position.absent, found == info.end());
  if (position.seek) {
    // A partition that has gone will be new if it comes back.
    const auto offset = position.absent ? 0 : OffsetOf(AsOf(*position.seek, began), found->second, began);
    if (offset) MoveTo(*offset, position);
  } else if (position.absent && !was_absent && position.next_offset > 0) {
    position.doubtful = true;
    if (skips_losses || position.halt) return;
    position.halt = {
        HaltCause::kTopicReplaced,
        fmt::format("the topic now has only {} partition(s), so it was re-created; what this partition held "
                    "from offset {} on is lost",
                    info.size(), position.next_offset)};
  }
}

Status Resume(const TableState& table, const ResumeRequest& request, StreamPosition& position) {
  if (HaltedFor(position, HaltCause::kPartitionsChanged) && !table.segments.empty()) {
    return Conflict("{}", position.halt.value_or(Halt()).detail);
  }
  position.halt.reset();
  if (request.seek) position.seek = request.seek;
  if (request.offset) MoveTo(*request.offset, position);
  return {};
}

// A move that suits a partition whose offsets are gone would make any other repeat or skip records.
Status CheckOneRemedyFits(const TableState& table, const StreamPositions& chosen) {
  std::vector<std::string> with_loss;
  bool any_other = false;
  for (const auto& [topic, partitions] : chosen) {
    for (const auto& [id, resumed] : partitions) {
      const StreamPosition& position = *table.streams.Find(topic, id);
      if (HaltedFor(position, HaltCause::kOffsetsLost) || HaltedFor(position, HaltCause::kTopicReplaced)) {
        with_loss.push_back(fmt::format("{} of {}", id, topic));
      } else {
        any_other |= position.next_offset > 0;
      }
    }
  }
  if (with_loss.empty() || !any_other) return {};
  return Conflict(
      "only partition {} lost records, and consumeFrom would move others too: name those to move in `partitions`",
      Join(with_loss, ", "));
}

}  // namespace

std::vector<Instant> TimesWanted(const TableState& table, const StreamSource& source, Instant now) {
  std::set<Instant> times;
  const auto want = [&](const StreamSeek& seek) {
    if (AsOf(seek, now).kind == Kind::kTime) times.insert(seek.time);
  };
  const auto known = table.streams.positions.find(source.topic);
  if (known == table.streams.positions.end()) {
    want(StartOf(table, source));
  } else {
    for (const auto& [partition, position] : known->second) {
      if (position.seek) want(*position.seek);
    }
  }
  return {times.begin(), times.end()};
}

PartitionPositions Reconcile(const TableState& table, const StreamSource& source, const stream::TopicInfo& info,
                             Instant began) {
  const auto known = table.streams.positions.find(source.topic);
  const bool first_sight = known == table.streams.positions.end();
  const PartitionPositions before = first_sight ? PartitionPositions() : known->second;
  const StreamSeek start = first_sight ? StartOf(table, source) : StreamSeek{Kind::kSmallest, began};
  const int64_t count = KeyPartitions(table, source.topic).value_or(std::ssize(info));
  const bool skips_losses = SkipsLostOffsets(table.config(), source.topic);

  PartitionPositions after = before;
  for (int32_t partition = 0; partition < count; ++partition)
    after.try_emplace(partition, StreamPosition{.seek = start});
  for (auto& [partition, position] : after) {
    if (count == std::ssize(info)) {
      Follow(info, partition, began, skips_losses, position);
    } else {
      position.halt = {HaltCause::kPartitionsChanged,
                       fmt::format("the topic has {} partition(s), but the table's keys are spread over {}, so a key "
                                   "could show twice: read the topic into a new table",
                                   info.size(), count)};
    }
  }
  std::erase_if(
      after, [&](const auto& entry) { return before.contains(entry.first) && before.at(entry.first) == entry.second; });
  return after;
}

PartitionPositions Doubted(const TableState& table, const std::string& topic) {
  PartitionPositions doubted;
  const auto known = table.streams.positions.find(topic);
  if (known == table.streams.positions.end()) return doubted;
  for (const auto& [partition, position] : known->second) {
    if (position.next_offset > 0 && !position.doubtful) (doubted[partition] = position).doubtful = true;
  }
  return doubted;
}

Result<StreamPositions> PositionsAfter(const TableState& table, const Subtask& subtask, const Proposal& proposal,
                                       Instant now) {
  const std::vector<StreamRead>& reads = subtask.spec.reads;
  if (proposal.progress.size() != reads.size()) return Internal("the minion did not account for each of its reads");
  StreamPositions positions;
  for (size_t i = 0; i < reads.size(); ++i) {
    const StreamRead& read = reads[i];
    const StreamProgress& progress = proposal.progress[i];
    if (progress.topic != read.topic || progress.partition != read.partition || progress.next_offset < 0 ||
        (progress.next_offset < read.offsets.first && !progress.restarted)) {
      return Internal("the minion's offsets do not follow from what it was to read");
    }
    const StreamPosition* stored = table.streams.Find(read.topic, read.partition);
    if (stored == nullptr || stored->seek || stored->halt || stored->next_offset != read.offsets.first ||
        stored->last_record != read.last_record || stored->doubtful != read.doubtful) {
      return Conflict("partition {} of {} was moved or halted while it was being read", read.partition, read.topic);
    }
    StreamPosition& position = positions[read.topic][read.partition] = *stored;
    position.next_offset = progress.next_offset;
    position.last_record = progress.last_record;
    position.committed_at = now;
    position.doubtful = false;
    position.halt = progress.halt;
    if (progress.lost) position.lost = progress.lost;
    position.dead_letters += progress.dead_letters;
    position.null_values += progress.null_values;
  }
  return positions;
}

bool MadeProgress(const Subtask& subtask, const Proposal& proposal) {
  const auto unmoved = [](const StreamRead& read, const StreamProgress& progress) {
    return progress.next_offset == read.offsets.first && !progress.halt && !progress.restarted;
  };
  return !proposal.added.empty() || !std::ranges::equal(subtask.spec.reads, proposal.progress, unmoved);
}

Result<StreamPositions> PlanResume(const TableState& table, const std::vector<StreamSource>& sources,
                                   const ResumeRequest& request) {
  if (request.topic && std::ranges::count(sources, *request.topic, &StreamSource::topic) == 0) {
    return NotFound("table {} does not read the topic {}", table.name(), Quoted(*request.topic));
  }
  StreamPositions resumed;
  std::set<int32_t> unknown = request.partitions;
  size_t chosen = 0;
  for (const StreamSource& source : sources) {
    const auto known = table.streams.positions.find(source.topic);
    if (known == table.streams.positions.end() || request.topic.value_or(source.topic) != source.topic) continue;
    for (const auto& [partition, position] : known->second) {
      const bool stopped = table.streams.pause.paused || position.halt;
      if (request.partitions.empty() ? !stopped : !request.partitions.contains(partition)) continue;
      if (!stopped && (request.seek || request.offset)) {
        return Conflict("partition {} of {} is being read: pause the table before moving it", partition, source.topic);
      }
      unknown.erase(partition);
      ++chosen;
      TAMP_TRY(Resume(table, request, resumed[source.topic][partition] = position));
    }
  }
  if (!unknown.empty()) return NotFound("table {} reads no partition {}", table.name(), *unknown.begin());
  if (request.offset && chosen != 1) {
    return Invalid("consumeFrom: an offset is for one partition, but {} are chosen; name one in `partitions`", chosen);
  }
  if (request.seek && request.partitions.empty()) TAMP_TRY(CheckOneRemedyFits(table, resumed));
  return resumed;
}

StreamPositions ResumedByRedefinition(const TableState& table) {
  StreamPositions resumed;
  for (const auto& [topic, partitions] : table.streams.positions) {
    for (const auto& [partition, position] : partitions) {
      if (!HaltedFor(position, HaltCause::kBadRecord) && !HaltedFor(position, HaltCause::kUnknownField)) continue;
      (resumed[topic][partition] = position).halt.reset();
    }
  }
  return resumed;
}

Status CheckFileFitsStream(const TableState& table) {
  const TableConfig& config = table.config();
  if (!config.indexes_keys()) return {};
  const StreamPositions& positions = table.streams.positions;
  const auto current = config.streams.empty() ? positions.end() : positions.find(config.streams.front().source.topic);
  const bool is_read = current != positions.end() && !current->second.empty();
  // Without a topic that is being read, the keys lie where an earlier one put them.
  for (const auto& [topic, partitions] : positions) {
    if (partitions.empty() || (is_read && topic != current->first)) continue;
    if (FilePartitions(config) == CountPresent(partitions)) continue;
    return Invalid(
        "the topic {} {} {} partitions, so files for {} need a segmentPartitionConfig with as many, and the "
        "producer's function",
        topic, is_read ? "has" : "has spread the table's keys over", CountPresent(partitions), table.name());
  }
  return {};
}

}  // namespace tamp::controller
