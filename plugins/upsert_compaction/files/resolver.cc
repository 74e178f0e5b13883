#include "plugins/upsert_compaction/files/resolver.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "common/columnar/column_match.h"
#include "common/columnar/crew.h"
#include "common/columnar/partitioner.h"
#include "common/columnar/row_filter.h"
#include "common/keys/index_format.h"
#include "common/keys/row_keys.h"

namespace tamp::upsert_compaction {
namespace {

constexpr size_t kMaxFiles = size_t{1} << 24;
constexpr size_t kBytesPerSinkCall = size_t{2} << 20;

template <typename T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Whether rows with equal keys always share their partition. 0.0 and -0.0 are one key, but are hashed apart.
bool KeyDecidesPartition(const TableDefinition& table) {
  return std::ranges::all_of(table.config.partition_columns, [&](const PartitionColumn& by) {
    const DataType type = table.schema.Find(by.column)->type;
    return table.IsKey(by.column) && type != DataType::kFloat && type != DataType::kDouble;
  });
}

// The table with only the columns that decide which rows are live.
DefinitionPtr DecidingColumns(const DefinitionPtr& table, const keys::Rules& rules) {
  const TableConfig& config = table->config;
  // A bad value in any column then takes its row out of the running, and a pipeline may read any column.
  if (config.continue_on_error || table->pipeline) return table;
  std::set<std::string> needed;
  for (const std::string& column : table->schema.primary_key) needed.insert(LooseName(column));
  for (const FieldSpec& field : rules.fields()) needed.insert(LooseName(field.name));
  for (const PartitionColumn& by : config.partition_columns) needed.insert(LooseName(by.column));
  if (config.upsert && config.upsert->delete_column) needed.insert(LooseName(*config.upsert->delete_column));
  // A column that is spelled nearly alike stays too, so that a file's columns are matched as under the whole schema.
  std::vector<std::string> columns;
  for (const FieldSpec& field : table->schema.fields) {
    if (needed.contains(LooseName(field.name))) columns.push_back(field.name);
  }
  return Projection(*table, columns);
}

Status Nothing() { return {}; }

}  // namespace

Resolver::Resolver(DefinitionPtr table, keys::Carry carry, LocalFiles& files, const ExecutionContext& context,
                   int64_t memory_bytes)
    : table_(std::move(table)),
      carry_(carry),
      rules_(*table_, carry),
      deciding_columns_(DecidingColumns(table_, rules_)),
      files_(files),
      context_(context),
      plan_(keys::KeyReadingPlan::Within(memory_bytes, context.threads)),
      keys_(context.scratch_dir, plan_.table, context.cancelled),
      resolution_{.rows_by_file = std::vector<int64_t>(files.count())} {}

Status Resolver::ReadFiles() {
  if (files_.count() > kMaxFiles) return Invalid("at most {} files can be compacted at once", kMaxFiles);
  return Crew(plan_.threads, 0, context_.cancelled)
      .ForEach(files_.count(), std::bind_front(&Resolver::ReadFile, this), Nothing);
}

Status Resolver::ReadFile(size_t file) {
  const ReadRoom room{plan_.page_bytes, context_.scratch_dir, &context_.cancelled};
  // The layout of a CSV file is told by the whole schema, and only the whole schema can say why a file does not fit.
  DefinitionPtr read_as = files_.is_parquet(file) ? deciding_columns_ : table_;
  auto opened = files_.Open(file, read_as, room);
  if (!opened.ok() && read_as != table_) {
    read_as = table_;
    opened = files_.Open(file, read_as, room);
  }
  TAMP_ASSIGN(const std::unique_ptr<InputReader> reader, std::move(opened));
  const std::vector<std::string> spelled_out = keys::IndexedColumns(*table_, rules_);
  keys::KeyTable::Writer writer(keys_, file);
  while (true) {
    if (context_.cancelled) return Cancelled("reading was cancelled");
    TAMP_ASSIGN(const BatchPtr batch, reader->Next());
    if (!batch) break;
    for (const BatchPtr& slice : keys::SlicesToSpellOut(batch, spelled_out, keys::KeyReadingPlan::kSpelledOutBytes)) {
      TAMP_TRY(AddBatch(*slice, *read_as, file, writer).In(Printable(files_.path(file))));
    }
  }
  if (carry_ == keys::Carry::kAll) files_.Finish(file, *reader);
  return writer.Flush();
}

// A record is the key and perhaps the partition, with the row's place and its cells as the payload.
Status Resolver::AddBatch(const arrow::RecordBatch& batch, const TableDefinition& read_as, size_t file,
                          keys::KeyTable::Writer& writer) {
  TAMP_ASSIGN(const keys::RowKeys row_keys, keys::RowKeys::Of(batch, read_as.schema));
  const keys::RowVersions rows = rules_.Read(batch);
  std::vector<int32_t> partitions;
  if (!KeyDecidesPartition(read_as)) {
    TAMP_ASSIGN(partitions, PartitionRows(batch, read_as));
  }
  const uint64_t first = resolution_.rows_by_file[file];
  std::string in_partition;
  for (size_t row = 0; row < row_keys.size(); ++row) {
    std::string_view key = row_keys[row];
    if (!partitions.empty()) key = in_partition.assign(key).append(BytesOf(partitions[row]));
    const Winner::Place place{rows[row].is_delete, first + row, file};
    TAMP_TRY(writer.Add(key, BytesOf(place), rows[row].cells));
  }
  resolution_.rows_by_file[file] += batch.num_rows();
  const std::lock_guard lock(mutex_);
  context_.report("reading keys", rows_read_ += batch.num_rows(), files_.rows());
  return {};
}

Status Resolver::Resolve(const Sink& sink) {
  return Crew(plan_.threads, 0, context_.cancelled)
      .ForEach(keys::KeyTable::kBuckets, [&](size_t bucket) { return ResolveBucket(bucket, sink); }, Nothing);
}

Status Resolver::ResolveBucket(size_t bucket, const Sink& sink) {
  std::vector<Winner> live;
  size_t live_bytes = 0;
  int64_t deletes = 0;
  TAMP_TRY(keys_.ReadBucket(bucket, [&](keys::KeyGroup& group) -> Status {
    TAMP_ASSIGN(std::vector<Winner> winners, ResolveGroup(group));
    for (Winner& winner : winners) {
      if (winner.place.is_delete) {
        ++deletes;
        continue;
      }
      live_bytes += sizeof winner + winner.cells.size();
      live.push_back(std::move(winner));
      if (live_bytes < kBytesPerSinkCall) continue;
      TAMP_TRY(sink(bucket, live));
      live.clear();
      live_bytes = 0;
    }
    return {};
  }));
  if (!live.empty()) TAMP_TRY(sink(bucket, live));
  const std::lock_guard lock(mutex_);
  resolution_.deletes += deletes;
  context_.report("resolving keys", ++buckets_done_, keys::KeyTable::kBuckets);
  return {};
}

Result<std::vector<Winner>> Resolver::ResolveGroup(keys::KeyGroup& group) {
  std::vector<Winner> winners;
  std::string merged;
  int64_t superseded = 0;
  while (true) {
    TAMP_ASSIGN(const std::span<const keys::KeyRecord> records, group.Next());
    if (records.empty()) break;
    for (const keys::KeyRecord& record : records) {
      Winner::Place place{};
      std::memcpy(&place, record.payload.data(), sizeof place);
      const keys::RowVersion arriving{record.payload.substr(sizeof place), place.is_delete != 0};
      if (record.key_number == winners.size()) {
        winners.push_back({place, std::string(arriving.cells)});
        continue;
      }
      Winner& winner = winners[record.key_number];
      const auto verdict = rules_.Decide(keys::RowVersion{winner.cells, winner.place.is_delete != 0}, arriving, merged);
      if (!verdict.ok()) {
        TAMP_TRY(Refuse(place, verdict.status()));
        continue;
      }
      ++superseded;
      if (!verdict->wins) continue;
      winner.place = place;
      winner.cells = verdict->rewritten ? merged : arriving.cells;
    }
  }
  const std::lock_guard lock(mutex_);
  resolution_.superseded += superseded;
  return winners;
}

Status Resolver::Refuse(Winner::Place place, const Status& problem) {
  const std::string file = Printable(files_.path(place.file));
  if (!table_->config.continue_on_error) {
    return Invalid("{}: row {}, {}", file, uint64_t{place.row} + 1, problem.message());
  }
  const auto order = [](Winner::Place of) { return std::pair(uint64_t{of.file}, uint64_t{of.row}); };
  const std::lock_guard lock(mutex_);
  ++resolution_.refused;
  if (first_refused_ && order(*first_refused_) < order(place)) return {};
  first_refused_ = place;
  resolution_.first_refusal = fmt::format("{}, {}", file, problem.message());
  return {};
}

}  // namespace tamp::upsert_compaction
