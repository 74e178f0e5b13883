#include "controller/consumption.h"

#include <algorithm>

namespace tamp::controller {
namespace {

constexpr size_t kMaxJobs = 1000;
constexpr size_t kMaxCommentBytes = 1000;
// A producer that makes up field names must not make up as many series.
constexpr size_t kMaxUnknownFields = 100;

constexpr Metric kRecords{"tamp_stream_records_total", "Records that were read, in subtasks that committed."};
constexpr Metric kNullValues{"tamp_stream_null_values_total", "Records with a null value that were skipped."};
constexpr Metric kDeadLetters{"tamp_stream_dead_letters_total", "Records that went to a dead-letter file."};
constexpr Metric kLostOffsets{"tamp_stream_lost_offsets_total", "Offsets that Kafka removed before they were read."};
constexpr Metric kUnknownFields{"tamp_stream_unknown_fields_total", "Records with a field that the schema lacks."};

// A position beyond the end would pass for a re-created topic.
Status CheckWithinLog(const Streams::Topics& topics, const StreamPositions& positions) {
  for (const auto& [topic, partitions] : positions) {
    for (const auto& [id, seen] : topics.at(topic).partitions) {
      if (!partitions.contains(id) || !seen.offsets || partitions.at(id).next_offset <= seen.offsets->end) continue;
      return Invalid("consumeFrom: partition {} of {} ends at offset {}", id, topic, seen.offsets->end);
    }
  }
  return {};
}

}  // namespace

Consumption::Consumption(Term& term, Tables& tables, TaskQueue& queue, Streams& streams)
    : term_(term), tables_(tables), queue_(queue), streams_(streams) {
  queue_.on_finish.emplace_back([this](const Subtask& subtask, const Outcome& outcome) { OnFinish(subtask, outcome); });
}

Status Consumption::CheckReadsStreams(const TableState& table) const {
  return streams_.TopicsOf(table.root).empty() ? Invalid("table {} reads no stream", table.name()) : Status();
}

Status Consumption::Pause(const TableState& table, const std::string& comment) {
  TAMP_TRY(CheckReadsStreams(table));
  const ConsumptionPause pause{true, std::string(Prefix(comment, kMaxCommentBytes)), term_.Now()};
  TAMP_TRY(tables_.Append(table.root, {.author = kRestAuthor, .pause = pause}));
  LogInfo(About{table.name()}, "consumption of {} is paused", table.name());
  for (const Subtask* subtask : queue_.Claimants(table.root)) {
    if (subtask->spec.reads.empty()) continue;
    if (subtask->state == SubtaskState::kRunning) {
      queue_.WindDown(subtask->id);
    } else {
      queue_.Finish(subtask->id, {SubtaskState::kDropped, Conflict("consumption was paused")});
    }
  }
  return {};
}

Status Consumption::Resume(const TableState& table, const ResumeRequest& request, const std::string& comment) {
  TAMP_TRY(CheckReadsStreams(table));
  std::vector<StreamSource> sources;
  for (const auto& [name, topic] : streams_.TopicsOf(table.root)) sources.push_back(topic.source);
  TAMP_ASSIGN(StreamPositions resumed, PlanResume(table, sources, request));
  if (request.offset) TAMP_TRY(CheckWithinLog(streams_.TopicsOf(table.root), resumed));
  const ConsumptionPause pause{false, std::string(Prefix(comment, kMaxCommentBytes)), term_.Now()};
  TAMP_TRY(tables_.Append(table.root, {.author = kRestAuthor, .positions = std::move(resumed), .pause = pause}));
  LogInfo(About{table.name()}, "consumption of {} is resumed", table.name());
  streams_.LookNow(table.root);
  return {};
}

Result<std::string> Consumption::ForceCommit(const TableState& table, const std::set<int32_t>& partitions) {
  TAMP_TRY(CheckReadsStreams(table));
  if (table.streams.pause.paused) return Conflict("consumption of {} is paused", table.name());
  Job job{term_.ids.Uuid(), table.root, term_.Now()};
  std::set<int32_t> unknown = partitions;
  for (const auto& [name, topic] : streams_.TopicsOf(table.root)) {
    if (!topic.problem.ok()) return topic.problem.In(fmt::format("the end of {} is not known", name));
    for (const auto& [id, partition] : topic.partitions) {
      if (!partitions.empty() && !partitions.contains(id)) continue;
      unknown.erase(id);
      // Each look that cannot reach a partition pauses it anew.
      if (!partition.offsets || (partition.pause && partition.pause->since >= topic.looked_at)) {
        return Unavailable("the end of partition {} of {} is not known during its outage", id, name);
      }
      job.ends[{name, id}] = partition.offsets->end;
    }
  }
  if (!unknown.empty()) return Invalid("partitions: table {} reads no partition {}", table.name(), *unknown.begin());
  for (const auto& [where, end] : job.ends) streams_.Hurry(table.root, where.first, where.second);
  streams_.on_look(table);
  if (jobs_.size() == kMaxJobs) jobs_.pop_front();
  return jobs_.emplace_back(std::move(job)).id;
}

Result<const Consumption::Job*> Consumption::FindJob(std::string_view id) const {
  const auto found = std::ranges::find(jobs_, id, &Job::id);
  if (found == jobs_.end()) return NotFound("this leader knows no forceCommit job {}", Quoted(id));
  return &*found;
}

std::vector<std::string> Consumption::Outstanding(const Job& job) const {
  std::vector<std::string> names;
  const TableState* table = tables_.FindByRoot(job.table_root);
  if (table == nullptr || table->dropped) return names;
  for (const auto& [where, end] : job.ends) {
    const StreamPosition* position = table->streams.Find(where.first, where.second);
    if (position == nullptr || position->next_offset < end)
      names.push_back(fmt::format("{}-{}", where.first, where.second));
  }
  return names;
}

void Consumption::OnFinish(const Subtask& subtask, const Outcome& outcome) {
  if (outcome.proposal == nullptr) return;
  for (const StreamProgress& progress : outcome.proposal->progress) Account(subtask.table_name, progress);
}

void Consumption::Account(const std::string& table, const StreamProgress& progress) {
  Labels labels{{"table", table}, {"topic", progress.topic}};
  const auto count = [&](const Metric& metric, int64_t amount) {
    term_.metrics.Count(metric, labels, static_cast<double>(amount));
  };
  const auto warn = [&](const std::string& what) {
    LogWarning(About{std::string(table)}, "{}, partition {} of {}: {}", table, progress.partition, progress.topic,
               what);
  };
  const OffsetRange lost = progress.lost.value_or(OffsetRange());
  count(kRecords, progress.records);
  count(kNullValues, progress.null_values);
  count(kDeadLetters, progress.dead_letters);
  count(kLostOffsets, lost.end - lost.first);
  if (progress.halt) {
    warn("halted, as " + Printable(progress.halt->detail));
  } else if (progress.restarted) {
    warn("the topic was re-created, and is read from its start");
  } else if (progress.lost) {
    warn(fmt::format("offsets {} to {} were lost, and are skipped", lost.first, lost.end - 1));
  }
  if (progress.dead_letters > 0)
    warn(fmt::format("{} record(s) went to {}", progress.dead_letters, progress.dead_letter_file));

  std::set<std::string>& logged = unknown_fields_[table];
  for (const auto& [field, records] : progress.unknown_fields) {
    if (logged.size() < kMaxUnknownFields && logged.insert(field).second) {
      warn(fmt::format("the schema has no column for the field {}", Quoted(field)));
    }
    labels["field"] = logged.contains(field) ? field : "(others)";
    count(kUnknownFields, records);
  }
}

}  // namespace tamp::controller
