#include "plugins/stream_ingest/executor.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "common/base/log.h"
#include "common/columnar/array_tools.h"
#include "common/columnar/arrays.h"
#include "common/columnar/arrow_status.h"
#include "common/intake/dead_letters.h"
#include "common/intake/decoder.h"
#include "common/intake/log_scan.h"
#include "common/intake/segment_sink.h"
#include "common/intake/writer_schemas.h"
#include "common/keys/resolver.h"
#include "plugins/stream_ingest/generator.h"

namespace tamp::stream_ingest {
namespace {

constexpr int64_t kKiB = 1024;
constexpr int64_t kMiB = kKiB * kKiB;
constexpr size_t kMaxRefusals = 10'000;

// The key index refuses a row only long after its record has gone by. So a pass that meets such rows is thrown away,
// and the next one knows them in advance. A refused row changes nothing, so the others fare as before.
struct Refusals {
  std::map<int64_t, std::string> causes;  // By offset.
  int64_t stop_before = INT64_MAX;        // What lies further on has not been looked at, or is not listed.
};

bool IsStopping(const ExecutionContext& context) {
  return context.cancelled || (context.winding_down != nullptr && *context.winding_down);
}

// Null for a stream of JSON.
std::unique_ptr<intake::WriterSchemas> SchemasFor(const std::optional<intake::AvroSettings>& avro,
                                                  const StreamConfig& config, const WorkOrder& order,
                                                  const ExecutionContext& context, Registries& registries) {
  if (!avro) return nullptr;
  intake::RegistryLink link{registries.send, config.source.cluster.fetch_timeout,
                            [&context] { return IsStopping(context); }};
  return std::make_unique<intake::WriterSchemas>(*avro, registries.cache, order.table_root, std::move(link));
}

// Rows on their way out. Avro versions that take turns give batches of a row or two, which weigh many times what the
// writer and the key index count for them, so they are joined first.
struct Outgoing {
  std::vector<BatchPtr> batches;
  int64_t bytes = 0;
  std::vector<int64_t> offsets;  // For each row.
  keys::RowNotes notes;

  bool full() const { return batches.size() >= 256 || bytes >= 64 * kKiB; }
};

// One reading of the range. Nothing of it lasts unless it is finished.
class Pass {
 public:
  Pass(const WorkOrder& order, const ExecutionContext& context, size_t stream, Refusals& refusals,
       std::unique_ptr<intake::WriterSchemas> schemas)
      : order_(order),
        context_(context),
        table_(*order.definition),
        config_(table_.config.streams[stream]),
        read_(order.reads.front()),
        partition_(TablePartition(stream, read_.partition)),
        refusals_(refusals),
        schemas_(std::move(schemas)),
        decoder_(table_, config_, read_.partition,
                 std::max(context.usual_memory_bytes.value_or(context.memory_bytes) / 16, kMiB), schemas_.get()),
        row_overhead_bytes_(decoder_.row_overhead_bytes()),
        batch_bytes_(std::clamp(context.memory_bytes / 64, 128 * kKiB, 2 * kMiB)),
        sink_(order, context, partition_),
        dead_letters_(order, read_, context.store),
        progress_{.topic = read_.topic, .partition = read_.partition} {}

  Status ReadThrough(keys::HeldIndex index) {
    const auto store = [this](const keys::ResolvedRows& rows) { return sink_.Add(rows.batch); };
    TAMP_ASSIGN(const auto resolver, keys::Resolver::Open(index, order_, context_, read_.topic, store));
    TAMP_TRY(Read(resolver.get()));
    TAMP_ASSIGN(keys::Resolution resolution, resolver->Finish());
    proposal_.rows.dropped += resolution.dropped_losers;
    proposal_.keys = std::move(resolution.keys);
    if (met_refusal_) refusals_.stop_before = std::min(refusals_.stop_before, scan_.next_offset);
    return {};
  }

  Status Read(keys::Resolver* resolver) {
    Status stored;
    Status prepared;
    int64_t latest = 0;
    const auto take = [&](const stream::Record& record) {
      latest = record.offset;
      if (schemas_ && record.value) prepared = schemas_->Prepare(*record.value);
      if (!prepared.ok()) return false;
      Hold(record);
      if (held_.bytes() + std::ssize(held_.records()) * row_overhead_bytes_ >= batch_bytes_)
        stored = StoreHeld(resolver);
      const bool full = taken_ >= config_.flush_rows || taken_bytes_ >= config_.flush_bytes.value_or(INT64_MAX);
      return stored.ok() && !progress_.halt && !full && !(schemas_ && schemas_->full());
    };
    const stream::ReadOptions options{.headers = decoder_.needs_headers() || table_.config.continue_on_error,
                                      .buffer_bytes = std::min(context_.memory_bytes / 8, 32 * kMiB)};
    TAMP_ASSIGN(scan_, intake::ScanLog({config_, read_, options, refusals_.stop_before, take}, context_));
    TAMP_TRY(stored);
    TAMP_TRY(StoreHeld(resolver));
    if (!prepared.ok()) AwaitRegistry(latest, prepared);
    return {};
  }

  bool met_refusal() const { return met_refusal_; }

  Result<Proposal> Finish() {
    Status written = sink_.Finish();
    if (written.ok()) written = dead_letters_.Finish();
    if (written.ok()) return Propose();
    // A Finish that fails may still have put its file in place.
    for (const std::string& file : {sink_.segment().file, dead_letters_.file()}) {
      if (!file.empty()) LogIfFailed(context_.store.Delete(order_.PathOf(file)).In("a failed read left a file behind"));
    }
    return written;
  }

 private:
  // The record stays unread, and the leader pauses the partition and has it tried again.
  void AwaitRegistry(int64_t offset, const Status& cause) {
    scan_.next_offset = offset;
    if (progress_.halt || IsStopping(context_)) return;
    scan_.outage = {config_.source.cluster.address, read_.topic, read_.partition, /*whole_cluster=*/false,
                    cause.message()};
  }

  void Hold(const stream::Record& record) {
    if (taken_++ == 0) sink_.NameAfter(record.offset);
    taken_bytes_ += std::ssize(record.key.value_or("")) + std::ssize(record.value.value_or(""));
    held_.Add(record);
  }

  Status StoreHeld(keys::Resolver* resolver) {
    for (size_t first = 0; first < held_.records().size() && !progress_.halt;) {
      TAMP_ASSIGN(intake::Decoded decoded, decoder_.Decode(held_, first));
      TAMP_TRY(StoreDecoded(held_.records().subspan(first, decoded.records), decoded, resolver));
      first += decoded.records;
    }
    held_.Clear();
    return SendOutgoing(resolver);
  }

  Status StoreDecoded(std::span<const stream::Record> records, intake::Decoded& decoded, keys::Resolver* resolver) {
    for (int32_t number = 0; !refusals_.causes.empty() && number < std::ssize(records); ++number) {
      const auto refused = refusals_.causes.find(records[number].offset);
      if (refused != refusals_.causes.end()) decoded.faults[number] = {HaltCause::kBadRecord, refused->second};
    }
    for (const auto& [number, fault] : decoded.faults) {
      if (fault.cause == HaltCause::kBadRecord && table_.config.continue_on_error) {
        TAMP_TRY(dead_letters_.Add(records[number], fault.detail));
        continue;
      }
      progress_.next_offset = records[number].offset;
      progress_.halt = intake::HaltAt(read_, progress_.next_offset, fault);
      records = records.first(number);
      break;
    }
    Count(records, decoded);
    proposal_.rows.read += decoded.AddedRows(records.size());
    proposal_.rows.dropped += decoded.FilteredRows(records.size());
    return StoreRows(records, decoded, resolver);
  }

  void Count(std::span<const stream::Record> records, const intake::Decoded& decoded) {
    if (records.empty()) return;
    progress_.records += std::ssize(records);
    progress_.last_record = {records.back().offset, Fingerprint(records.back())};
    if (!config_.null_value_deletes) {
      progress_.null_values +=
          std::ranges::count_if(records, [](const stream::Record& record) { return !record.value; });
    }
    for (const auto& [number, name] : decoded.unknown_fields) {
      if (number < std::ssize(records)) ++progress_.unknown_fields[*name];
    }
  }

  Status StoreRows(std::span<const stream::Record> records, const intake::Decoded& decoded, keys::Resolver* resolver) {
    std::vector<int32_t> rows;
    for (int32_t row = 0; row < std::ssize(decoded.record_of); ++row) {
      const int32_t number = decoded.record_of[row];
      if (number >= std::ssize(records) || decoded.faults.contains(number)) continue;
      rows.push_back(row);
      outgoing_.offsets.push_back(records[number].offset);
      if (config_.null_value_deletes) outgoing_.notes.erases.push_back(!records[number].value);
    }
    if (rows.empty()) return {};
    TAMP_ASSIGN(const BatchPtr batch,
                rows.size() == decoded.record_of.size() ? decoded.batch : TakeRows(decoded.batch, rows));
    outgoing_.batches.push_back(batch);
    outgoing_.bytes += ByteSize(*batch);
    return outgoing_.full() || !schemas_ ? SendOutgoing(resolver) : Status();
  }

  Status SendOutgoing(keys::Resolver* resolver) {
    Outgoing rows = std::exchange(outgoing_, {});
    if (rows.batches.empty()) return {};
    TAMP_ASSIGN(const BatchPtr batch, rows.batches.size() == 1
                                          ? rows.batches.front()
                                          : FromArrow(arrow::ConcatenateRecordBatches(rows.batches)));
    if (resolver == nullptr) return sink_.Add(batch);
    rows.notes.refuse = [this, offsets = std::move(rows.offsets)](int64_t row, const Status& problem) {
      Refuse(offsets[row], problem);
    };
    return resolver->Add(batch, std::vector(batch->num_rows(), partition_), {}, std::move(rows.notes));
  }

  void Refuse(int64_t offset, const Status& problem) {
    met_refusal_ = true;
    if (offset >= refusals_.stop_before) return;
    refusals_.causes[offset] = problem.message();
    if (refusals_.causes.size() >= kMaxRefusals) refusals_.stop_before = offset + 1;
  }

  Proposal Propose() {
    if (!progress_.halt) {
      progress_.next_offset = scan_.next_offset;
      progress_.halt = scan_.halt;
    }
    if (!progress_.last_record && !scan_.restarted) progress_.last_record = read_.last_record;
    progress_.lost = scan_.lost;
    progress_.restarted = scan_.restarted;
    progress_.dead_letters = dead_letters_.count();
    progress_.dead_letter_file = dead_letters_.file();

    if (!sink_.empty()) proposal_.added = {sink_.segment()};
    proposal_.rows.read += progress_.records;
    proposal_.rows.dropped += progress_.null_values + progress_.dead_letters;
    proposal_.outage = scan_.outage;
    proposal_.result = {{"topic", read_.topic},
                        {"partition", std::to_string(read_.partition)},
                        {"startOffset", std::to_string(read_.offsets.first)},
                        {"nextOffset", std::to_string(progress_.next_offset)},
                        {"records", std::to_string(progress_.records)},
                        {"rows", std::to_string(sink_.segment().rows)},
                        {"nullValues", std::to_string(progress_.null_values)},
                        {"deadLetters", std::to_string(progress_.dead_letters)}};
    if (progress_.halt) proposal_.warnings.push_back(progress_.halt->detail);
    proposal_.progress = {std::move(progress_)};
    return std::move(proposal_);
  }

  const WorkOrder& order_;
  const ExecutionContext& context_;
  const TableDefinition& table_;
  const StreamConfig& config_;
  const StreamRead& read_;
  int32_t partition_;  // The table's.
  Refusals& refusals_;
  std::unique_ptr<intake::WriterSchemas> schemas_;
  intake::Decoder decoder_;
  int64_t row_overhead_bytes_;
  int64_t batch_bytes_;
  intake::SegmentSink sink_;
  intake::DeadLetters dead_letters_;

  intake::HeldRecords held_;
  Outgoing outgoing_;
  int64_t taken_ = 0;
  int64_t taken_bytes_ = 0;
  bool met_refusal_ = false;
  intake::Scan scan_;
  StreamProgress progress_;
  Proposal proposal_;
};

}  // namespace

Result<Proposal> Ingest(const WorkOrder& order, const ExecutionContext& context, Registries& registries) {
  if (order.reads.size() != 1) return Invalid("the subtask must read one partition, not {}", order.reads.size());
  if (context.streams == nullptr) return Internal("this minion cannot reach streams");
  const TableConfig& config = order.definition->config;
  const std::string& topic = order.reads.front().topic;
  const auto found = std::ranges::find_if(config.streams, [&](const auto& each) { return each.source.topic == topic; });
  if (found == config.streams.end()) return Invalid("the table no longer reads the topic {}", Quoted(topic));
  const size_t stream = found - config.streams.begin();

  std::optional<intake::AvroSettings> avro;
  if (found->avro) {
    TAMP_ASSIGN(avro, intake::ReadAvroSettings(*found->avro));
  }
  const auto schemas = [&] { return SchemasFor(avro, *found, order, context, registries); };

  Refusals refusals;
  if (!config.indexes_keys()) {
    Pass pass(order, context, stream, refusals, schemas());
    TAMP_TRY(pass.Read(nullptr));
    return pass.Finish();
  }
  std::unique_ptr<Pass> pass;
  const auto read = [&](keys::HeldIndex index) -> Status {
    do {
      pass.reset();
      pass = std::make_unique<Pass>(order, context, stream, refusals, schemas());
      TAMP_TRY(pass->ReadThrough(index));
    } while (pass->met_refusal());
    return {};
  };
  TAMP_TRY(keys::WithIndex(order, context, read, TablePartition(stream, order.reads.front().partition)));
  return pass->Finish();
}

}  // namespace tamp::stream_ingest
