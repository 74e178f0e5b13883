#include <algorithm>
#include <thread>

#include "common/base/json.h"
#include "controller/leader.h"
#include "controller/rest/api.h"

namespace tamp::controller {
namespace {

using http::Request;

constexpr Millis kLookWait = std::chrono::seconds(6);
constexpr Millis kLookPoll{10};

constexpr Metric kLag{"tamp_stream_lag_offsets", "Offsets between the table's position and the end of the partition."};
constexpr Metric kHalted{"tamp_stream_halted_partitions", "Partitions that are not read until someone resumes them."};
constexpr Metric kConsumptionPaused{"tamp_stream_consumption_paused",
                                    "1 while an operator has paused the table's consumption."};
constexpr Metric kReadable{"tamp_stream_topic_readable", "1 if the leader's latest look at the topic succeeded."};

// As in Pinot, a name with no suffix is the REALTIME table.
Result<const TableState*> StreamTable(Leader& leader, const Request& request) {
  const std::string& name = request.params.at("name");
  const Result<std::vector<const TableState*>> realtime = leader.tables.Resolve(name, TableType::kRealtime);
  TAMP_ASSIGN(const TableState* table, realtime.ok() ? realtime->front() : leader.tables.ResolveOne(name));
  TAMP_TRY(leader.consumption.CheckReadsStreams(*table));
  return table;
}

const Streams::Partition& Seen(const Streams::Topic& topic, int32_t partition) {
  static const Streams::Partition unseen;
  const auto found = topic.partitions.find(partition);
  return found == topic.partitions.end() ? unseen : found->second;
}

std::optional<int64_t> LagOf(const StreamPosition& position, const Streams::Partition& seen) {
  if (!seen.offsets || position.seek) return std::nullopt;
  return std::max<int64_t>(seen.offsets->end - position.next_offset, 0);
}

const PartitionPositions& PositionsOf(const TableState& table, const std::string& topic) {
  static const PartitionPositions none;
  const auto found = table.streams.positions.find(topic);
  return found == table.streams.positions.end() ? none : found->second;
}

Json PartitionJson(const TableState& table, const Streams::Topic& topic, int32_t id, const StreamPosition& position) {
  const Streams::Partition& seen = Seen(topic, id);
  Json entry{{"topic", topic.source.topic},
             {"partition", id},
             {"state", "CONSUMING"},
             {"reasonCode", nullptr},
             {"reason", nullptr},
             {"nextOffset", position.seek ? Json() : Json(position.next_offset)},
             {"endOffset", seen.offsets ? Json(seen.offsets->end) : Json()},
             {"lag", nullptr},
             {"lost", nullptr},
             {"deadLetters", position.dead_letters},
             {"nullValues", position.null_values}};
  if (const std::optional<int64_t> lag = LagOf(position, seen)) entry["lag"] = *lag;
  if (position.lost) entry["lost"] = {{"firstOffset", position.lost->first}, {"lastOffset", position.lost->end - 1}};
  const auto set = [&](const char* state, std::string_view code, const std::string& reason) {
    entry.update({{"state", state}, {"reasonCode", code}, {"reason", reason}});
  };
  if (position.halt) {
    set("HALTED", HaltCauseName(position.halt->cause), position.halt->detail);
  } else if (position.absent) {
    set("PAUSED", "TOPIC_UNREADABLE", "the topic no longer has this partition");
  } else if (table.streams.pause.paused) {
    set("PAUSED", "ADMINISTRATIVE", table.streams.pause.comment);
  } else if (seen.pause) {
    set(seen.pause->resuming ? "RESUMING" : "PAUSED", "OUTAGE", seen.pause->reason);
  } else if (!topic.problem.ok()) {
    set("PAUSED", "TOPIC_UNREADABLE", topic.problem.message());
  }
  return entry;
}

Result<std::set<int32_t>> QueryPartitions(const Request& request) {
  std::set<int32_t> partitions;
  for (const std::string& text : SplitCommaList(Join(request.QueryAll("partitions"), ","))) {
    const int64_t id = ParseInteger(text).value_or(-1);
    if (id < 0 || id > INT32_MAX) return Invalid("partitions: {} is not a partition's number", Quoted(text));
    partitions.insert(static_cast<int32_t>(id));
  }
  return partitions;
}

Result<ResumeRequest> ReadResumeRequest(const Request& request, Instant now) {
  TAMP_TRY(RefuseOtherParameters(request, {"consumeFrom", "partitions", "topic", "comment"}));
  ResumeRequest resume{.topic = QueryText(request, "topic")};
  TAMP_ASSIGN(resume.partitions, QueryPartitions(request));
  const std::string from = QueryText(request, "consumeFrom").value_or("lastConsumed");
  if (EqualsIgnoreCase(from, "lastConsumed")) return resume;
  resume.offset = ParseInteger(from);
  if (resume.offset >= 0) return resume;
  const Result<StreamSeek> seek = ParseSeek(from, now);
  if (!seek.ok()) {
    return Invalid("consumeFrom: {} is not lastConsumed, smallest, largest, an offset, a period or an ISO instant",
                   Quoted(from));
  }
  resume.seek = *seek;
  return resume;
}

Status Pause(Leader& leader, const Request& request, const TableState& table, Json& /*reply*/) {
  return leader.consumption.Pause(table, request.Query("comment").value_or(""));
}

Status Resume(Leader& leader, const Request& request, const TableState& table, Json& /*reply*/) {
  TAMP_ASSIGN(const ResumeRequest resume, ReadResumeRequest(request, leader.term.Now()));
  return leader.consumption.Resume(table, resume, request.Query("comment").value_or(""));
}

// `segments` are those of `consumingSegments`.
Result<std::set<int32_t>> PartitionsToCommit(const Leader& leader, const Request& request, const TableState& table) {
  TAMP_ASSIGN(std::set<int32_t> partitions, QueryPartitions(request));
  const std::vector<std::string> names = SplitCommaList(Join(request.QueryAll("segments"), ","));
  if (!names.empty() && !partitions.empty()) return Invalid("give partitions or segments, not both");
  const std::vector<const Subtask*> unfinished = leader.queue.Unfinished(table.root);
  for (const std::string& name : names) {
    const auto found = std::ranges::find(unfinished, name, &Subtask::name);
    if (found == unfinished.end() || (*found)->spec.reads.empty())
      return Invalid("segments: {} is not being consumed", Quoted(name));
    for (const StreamRead& read : (*found)->spec.reads) partitions.insert(read.partition);
  }
  return partitions;
}

Status ForceCommit(Leader& leader, const Request& request, const TableState& table, Json& reply) {
  TAMP_ASSIGN(const std::set<int32_t> partitions, PartitionsToCommit(leader, request, table));
  TAMP_ASSIGN(const std::string id, leader.consumption.ForceCommit(table, partitions));
  reply = {{"forceCommitStatus", "SUCCESS"}, {"jobMetaZKWriteStatus", "SUCCESS"}, {"forceCommitJobId", id}};
  return {};
}

Result<Json> ForceCommitStatus(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const Consumption::Job* job, leader.consumption.FindJob(request.params.at("id")));
  const std::vector<std::string> outstanding = leader.consumption.Outstanding(*job);
  return Json{{"jobId", job->id},
              {"jobType", "FORCE_COMMIT"},
              {"submissionTimeMs", std::to_string(EpochMs(job->time))},
              {"segmentsYetToBeCommitted", outstanding},
              {"numberOfSegmentsYetToBeCommitted", outstanding.size()}};
}

using Step = std::function<Status(Leader&, const Request&, const TableState&, Json& reply)>;

// Runs the steps in turn, with a fresh look at the table's topics between each two.
void AddSteps(const Api& api, http::Route route, const std::vector<Step>& steps) {
  api.router.Add(std::move(route), [&gate = api.gate, steps](const Request& request) -> Result<http::Response> {
    std::string name;
    Json reply;
    for (const Step& step : steps) {
      if (!name.empty()) AwaitLook(gate, name);
      TAMP_TRY(gate.WithLeader([&](Leader& leader) -> Status {
        TAMP_ASSIGN(const TableState* table, StreamTable(leader, request));
        name = table->name();
        return step(leader, request, *table, reply);
      }));
    }
    return http::JsonResponse(reply);
  });
}

}  // namespace

Json PauseStatus(const Leader& leader, const TableState& table) {
  const ConsumptionPause& pause = table.streams.pause;
  Json reply{{"pauseFlag", pause.paused},
             {"consumingSegments", Json::array()},
             {"reasonCode", "ADMINISTRATIVE"},
             {"comment", pause.comment},
             {"timestamp", pause.time == Instant() ? "" : FormatIso(pause.time)},
             {"partitions", Json::array()},
             {"errors", Json::array()}};
  for (const Subtask* subtask : leader.queue.Unfinished(table.root)) {
    if (!subtask->spec.reads.empty()) reply["consumingSegments"].push_back(subtask->name);
  }
  for (const auto& [name, topic] : leader.streams.TopicsOf(table.root)) {
    if (!topic.problem.ok()) reply["errors"].push_back(fmt::format("{}: {}", name, topic.problem.message()));
    for (const auto& [id, position] : PositionsOf(table, name))
      reply["partitions"].push_back(PartitionJson(table, topic, id, position));
  }
  for (const auto& plugin : leader.term.plugins.all) {
    const Generation* latest = leader.scheduler.GenerationOf(table, std::string(plugin->type()));
    const StringMap* block = BlockFor(*table.definition, *plugin);
    if (latest == nullptr || latest->error.empty() || block == nullptr) continue;
    if (!plugin->Sources(*table.definition, *block).empty())
      reply["errors"].push_back(fmt::format("{}: {}", plugin->type(), latest->error));
  }
  return reply;
}

void AwaitLook(const Gate& gate, const std::string& table_name) {
  std::optional<Instant> asked;
  bool done = false;
  const auto check = [&](Leader& leader) {
    const TableState* table = leader.tables.Find(table_name);
    done = table == nullptr;
    if (done) return;
    if (!asked) {
      asked = leader.term.Now();
      leader.streams.LookNow(table->root);
    }
    done = std::ranges::all_of(leader.streams.TopicsOf(table->root), [&](const auto& entry) {
      return entry.second.looked_at >= asked || entry.second.problem.code() == Code::kUnavailable;
    });
  };
  const auto deadline = std::chrono::steady_clock::now() + kLookWait;
  while (gate.Peek(check).ok() && !done && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(kLookPoll);
}

void AddStreamRoutes(const Api& api) {
  constexpr auto kComment = TextParameter("comment", "Why, for the status");
  constexpr auto kFrom =
      TextParameter("consumeFrom", "lastConsumed, smallest, largest, an offset, a period or an instant");
  constexpr auto kPartitions = TextParameter("partitions", "Only these partitions, separated by commas");
  constexpr auto kTopic = TextParameter("topic", "Only this topic");
  constexpr auto kSegments = TextParameter("segments", "In place of partitions: names from consumingSegments");
  const Step nothing = [](auto&&...) { return Status(); };
  const Step status = [](Leader& leader, const Request&, const TableState& table, Json& reply) {
    reply = PauseStatus(leader, table);
    return Status();
  };
  api.Add({"GET", "/tables/{name}/pauseStatus", "Get the state of a table's stream partitions", {param::kName}},
          [](Leader& leader, const Request& request) -> Result<Json> {
            TAMP_ASSIGN(const TableState* table, StreamTable(leader, request));
            return PauseStatus(leader, *table);
          });
  AddSteps(api, {"POST", "/tables/{name}/pauseConsumption", "Stop reading a table's streams", {param::kName, kComment}},
           {Pause, status});
  AddSteps(api,
           {"POST",
            "/tables/{name}/resumeConsumption",
            "End a pause or a halt",
            {param::kName, kFrom, kPartitions, kTopic, kComment}},
           {nothing, Resume, status});
  AddSteps(api,
           {"POST",
            "/tables/{name}/forceCommit",
            "Read and commit what the partitions hold now",
            {param::kName, kPartitions, kSegments}},
           {nothing, ForceCommit});
  api.Add({"GET",
           "/tables/forceCommitStatus/{id}",
           "Get what a forced commit still waits for",
           {InPath("id", "The forceCommitJobId")}},
          ForceCommitStatus);
}

void AddStreamGauges(const Leader& leader, const TableState& table, std::vector<GaugeReading>& gauges) {
  const Streams::Topics& topics = leader.streams.TopicsOf(table.root);
  if (!topics.empty())
    gauges.push_back({kConsumptionPaused, {{"table", table.name()}}, table.streams.pause.paused ? 1.0 : 0.0});
  for (const auto& [name, topic] : topics) {
    Labels labels{{"table", table.name()}, {"topic", name}};
    const PartitionPositions& positions = PositionsOf(table, name);
    const auto halted =
        std::ranges::count_if(positions, [](const auto& entry) { return entry.second.halt.has_value(); });
    gauges.push_back({kHalted, labels, static_cast<double>(halted)});
    if (topic.looked_at) gauges.push_back({kReadable, labels, topic.problem.ok() ? 1.0 : 0.0});
    for (const auto& [id, position] : positions) {
      labels["partition"] = std::to_string(id);
      if (const auto lag = LagOf(position, Seen(topic, id)))
        gauges.push_back({kLag, labels, static_cast<double>(*lag)});
    }
  }
}

}  // namespace tamp::controller
