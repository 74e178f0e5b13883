#include "tests/unit/stream_ingest/fixture.h"

#include <algorithm>
#include <thread>

#include "common/base/json.h"
#include "common/columnar/segment_reader.h"
#include "common/keys/index_store.h"
#include "plugins/file_ingest/plugin.h"

namespace tamp::test {
namespace {

class FakeReader final : public stream::Reader {
 public:
  FakeReader(const FakeLog& log, int64_t offset, bool headers) : log_(log), offset_(offset), headers_(headers) {}

  Result<stream::Polled> Poll(Millis /*wait*/, const std::function<bool(const stream::Record&)>& consume) override {
    if (offset_ >= log_.fails_from) {
      TAMP_TRY(log_.poll_error);
      std::this_thread::yield();
      return stream::Polled{offset_};
    }
    if (offset_ < log_.offsets.first || offset_ > log_.offsets.end) return stream::Polled{offset_, false, true};
    for (int left = log_.records_per_poll; left > 0 && offset_ < std::min(log_.offsets.end, log_.fails_from); --left) {
      if (log_.records.contains(offset_) && !Pass(log_.records.at(offset_), consume)) return stream::Polled{offset_};
      log_.on_record(offset_++);
    }
    return stream::Polled{offset_, offset_ == log_.offsets.end};
  }

 private:
  bool Pass(const FakeRecord& record, const std::function<bool(const stream::Record&)>& consume) const {
    std::vector<stream::Header> headers;
    for (const auto& [name, value] : record.headers) {
      if (headers_) headers.push_back({name, value});
    }
    return consume({offset_, FromEpochMs(kRecordTime), record.key, record.value, headers});
  }

  const FakeLog& log_;
  int64_t offset_;
  bool headers_;
};

class FakeCluster final : public stream::Cluster, public stream::Clusters {
 public:
  explicit FakeCluster(const FakeLog& log) : log_(log) {}

  std::shared_ptr<Cluster> Get(const StreamCluster& /*cluster*/) override {
    return std::make_shared<FakeCluster>(log_);
  }
  std::shared_ptr<stream::Outlet> GetOutlet(const StreamCluster& /*cluster*/) override { return nullptr; }
  Status Probe(Millis /*deadline*/) override { return log_.probe_error; }

  Result<stream::TopicInfo> Describe(const std::string& /*topic*/, std::span<const Instant> /*times*/,
                                     Millis /*deadline*/) override {
    TAMP_TRY(log_.describe_error);
    return stream::TopicInfo{{3, {.offsets = log_.offsets}}};
  }

  Result<std::unique_ptr<stream::Reader>> Read(const std::string& /*topic*/, int32_t /*partition*/, int64_t offset,
                                               const stream::ReadOptions& options) override {
    return std::make_unique<FakeReader>(log_, offset, options.headers);
  }

 private:
  const FakeLog& log_;
};

}  // namespace

void FakeLog::AddValues(const Lines& values) {
  for (const std::string& value : values) Add({value});
}

void FakeLog::Expire(int64_t before) {
  records.erase(records.begin(), records.lower_bound(before));
  offsets.first = before;
}

DefinitionPtr StreamTable(const Lines& columns, const StringMap& settings, std::string_view config_patch) {
  Schema schema = MakeTable(columns)->schema;
  for (const char* key : {"k", "k2"}) {
    if (schema.Find(key) != nullptr) schema.primary_key.emplace_back(key);
  }
  Json config =
      Must(ParseJson(R"({"tableName": "t", "tableType": "REALTIME", "segmentsConfig": {"timeColumnName": "ts"},
    "tableIndexConfig": {"nullHandlingEnabled": true, "streamConfigs": {
      "streamType": "kafka", "stream.kafka.topic.name": "events", "stream.kafka.broker.list": "fake.invalid:9092",
      "stream.kafka.decoder.class.name": "JSONMessageDecoder"}}})"));
  for (const auto& [key, value] : settings) config["tableIndexConfig"]["streamConfigs"][key] = value;
  config.merge_patch(Must(ParseJson(config_patch)));
  TableConfig parsed = Must(ParseTableConfig(config));
  if (schema.Find("ts") == nullptr) parsed.time_column.reset();
  return Must(DefineTable(std::move(schema), std::move(parsed)));
}

StreamedTable::StreamedTable(const DefinitionPtr& definition)
    : store_(Must(OpenDeepStore(folder_.path().string()))),
      indexes_(std::make_shared<keys::IndexStore>(keys::IndexSettings{
          .folder = index_folder(), .on_catch_up = [this](const WorkOrder& /*order*/, const keys::CatchUpCost& cost) {
            rows_indexed_again += cost.rows_read;
          }})) {
  Must(Apply(state, {.id = "define", .operation = Operation::kDefine, .definition = definition}));
}

WorkOrder StreamedTable::Order(const StreamRead& read) {
  WorkOrder order{.attempt_id = fmt::format("a{}", ++attempts_),
                  .table_root = state.root,
                  .definition = state.definition,
                  .keys = state.keys,
                  .reads = {read}};
  for (const auto& [name, segment] : state.segments) order.inputs.push_back(segment);
  return order;
}

Result<Proposal> StreamedTable::Execute(const WorkOrder& order, FakeLog& from) {
  const TempDir scratch;
  FakeCluster cluster(from);
  const ExecutionContext context{.store = *store_,
                                 .scratch_dir = scratch.path(),
                                 .memory_bytes = memory_bytes,
                                 .cancelled = cancelled,
                                 .key_indexes = indexes_.get(),
                                 .streams = &cluster,
                                 .winding_down = &winding_down};
  return order.reads.empty() ? file_ingest::MakePlugin()->Execute(order, context)
                             : stream_ingest::Ingest(order, context, registries);
}

void StreamedTable::Upload(std::string_view csv) {
  WorkOrder order = Order({});
  order.reads.clear();
  order.configs = {{kUploadFileKey, order.attempt_id + ".csv"}, {kUploadNameKey, "in.csv"}};
  Must(store_->Write(order.PathOf(order.attempt_id + ".csv"), csv));
  Accept(order.attempt_id, Must(Execute(order, log)));
}

void StreamedTable::Accept(const std::string& id, const Proposal& proposal) {
  Commit commit{.id = id, .operation = Operation::kLoad, .added = proposal.added, .attempt_id = id};
  commit.keys = proposal.keys;
  AssignRowIds(state, commit);
  Must(Apply(state, commit));
  for (const Segment& segment : proposal.added) segments_.push_back(segment.name);
}

Result<Proposal> StreamedTable::Attempt(std::optional<int64_t> end) {
  const OffsetRange offsets{position.next_offset, std::max(position.next_offset, end.value_or(log.offsets.end))};
  return Execute(Order({"events", 3, offsets, position.last_record}), log);
}

Proposal StreamedTable::Read(std::optional<int64_t> end) {
  Proposal proposal = Must(Attempt(end));
  Accept(fmt::format("a{}", attempts_), proposal);
  EXPECT_EQ(proposal.rows.read - proposal.rows.dropped, proposal.added.empty() ? 0 : proposal.added[0].rows);

  const StreamProgress& progress = proposal.progress.at(0);
  position = {.next_offset = progress.next_offset,
              .last_record = progress.last_record,
              .halt = progress.halt,
              .lost = progress.lost};
  if (progress.dead_letters > 0) dead_letter_files_.push_back(progress.dead_letter_file);
  return proposal;
}

Lines StreamedTable::LiveRows() {
  Lines live;
  for (const std::string& name : segments_) {
    const Segment& segment = state.segments.at(name);
    const Lines rows = Must(RowsOf(*Must(OpenSegment(*store_, state.root, segment, state.definition))));
    const RowIds hidden = HiddenPositions(segment, state.keys);
    for (int64_t row = 0; row < std::ssize(rows); ++row) {
      if (!hidden.Contains(row)) live.push_back(rows[row]);
    }
  }
  return live;
}

Lines StreamedTable::DeadLetters() {
  Lines lines;
  for (const std::string& file : dead_letter_files_) {
    std::ranges::move(Split(Trim(Must(store_->Read(state.root + "/" + file))), '\n'), std::back_inserter(lines));
  }
  return lines;
}

int StreamedTable::Files() const {
  int files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_.path())) {
    files += entry.is_regular_file() ? 1 : 0;
  }
  return files;
}

std::string StreamedTable::HaltDetail(HaltCause cause) const {
  return position.halt && position.halt->cause == cause ? position.halt->detail : "no such halt";
}

}  // namespace tamp::test
