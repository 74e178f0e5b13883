#include "common/keys/live_keys.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <unordered_set>

#include "common/columnar/crew.h"
#include "common/columnar/partitioner.h"
#include "common/columnar/row_filter.h"
#include "common/keys/cells.h"
#include "common/keys/key_table.h"
#include "common/keys/row_keys.h"

namespace tamp::keys {
namespace {

// A record's payload is its partition, and nothing for partition 0.
std::string_view AsPayload(const int32_t& partition) {
  return {reinterpret_cast<const char*>(&partition), partition == 0 ? 0 : sizeof partition};
}

int32_t PartitionOf(const KeyRecord& record) {
  int32_t partition = 0;
  if (!record.payload.empty()) std::memcpy(&partition, record.payload.data(), sizeof partition);
  return partition;
}

Result<LiveKeys> CountGroup(KeyGroup& group) {
  LiveKeys found;
  std::vector<int32_t> first_partitions;   // By key.
  std::unordered_set<uint64_t> elsewhere;  // A key with another partition of its own.
  while (true) {
    TAMP_ASSIGN(const std::span<const KeyRecord> records, group.Next());
    if (records.empty()) break;
    for (const KeyRecord& record : records) {
      const int32_t partition = PartitionOf(record);
      if (record.key_number == first_partitions.size()) {
        first_partitions.push_back(partition);
      } else if (first_partitions[record.key_number] != partition) {
        elsewhere.insert(uint64_t{record.key_number} << 32 | static_cast<uint32_t>(partition));
      }
    }
  }
  // Keys come segment by segment, so neighbours mostly share their partition.
  for (auto first = first_partitions.begin(); first != first_partitions.end();) {
    const auto end = std::find_if(first, first_partitions.end(), [&](int32_t other) { return other != *first; });
    found.by_partition[*first] += end - first;
    first = end;
  }
  std::vector<bool> split(first_partitions.size());
  for (const uint64_t entry : elsewhere) {
    ++found.by_partition[static_cast<int32_t>(entry)];
    if (!split[entry >> 32]) ++found.split_keys;
    split[entry >> 32] = true;
  }
  return found;
}

class Counter {
 public:
  Counter(const WorkOrder& order, const std::vector<Segment>& segments, Partitions partitions,
          const ExecutionContext& context)
      : order_(order),
        segments_(segments),
        context_(context),
        partitions_(partitions),
        plan_(KeyReadingPlan::Within(context.memory_bytes, context.threads)),
        table_(context.scratch_dir, plan_.table, context.cancelled) {
    for (const Segment& segment : segments) live_rows_ += StandingOf(segment, order.keys).live;
  }

  Result<LiveKeys> Run() {
    Crew crew(plan_.threads, 0, context_.cancelled);
    const auto nothing = [] { return Status(); };
    TAMP_TRY(crew.ForEach(segments_.size(), [this](size_t index) { return ReadSegment(index); }, nothing));
    TAMP_TRY(crew.ForEach(KeyTable::kBuckets, [this](size_t bucket) { return CountBucket(bucket); }, nothing));
    return found_;
  }

 private:
  // Absent where each row has to be asked.
  std::optional<int32_t> KnownPartition(const Segment& segment) const {
    const TableConfig& config = order_.definition->config;
    if (partitions_ == Partitions::kAsOne) return 0;
    // An index goes by where a row was loaded, which for a stream is the topic's partition.
    if (config.indexes_keys()) return segment.partition.value_or(0);
    if (config.partition_columns.empty()) return 0;
    return segment.partition_scheme == config.PartitionScheme() ? segment.partition : std::nullopt;
  }

  Status ReadSegment(size_t index) {
    const Segment& segment = segments_[index];
    const std::optional<int32_t> partition = KnownPartition(segment);
    std::vector<std::string> columns = order_.definition->schema.primary_key;
    if (!partition) {
      for (const PartitionColumn& by : order_.definition->config.partition_columns) columns.push_back(by.column);
    }
    const DefinitionPtr part = Projection(*order_.definition, columns);
    const ReadRoom room{plan_.page_bytes, context_.scratch_dir, &context_.cancelled};
    TAMP_ASSIGN(auto reader, OpenSegment(context_.store, order_.table_root, segment, part, {}, room));
    reader = WithoutRows(std::move(reader), HiddenPositions(segment, order_.keys));
    KeyTable::Writer writer(table_, index);
    while (!context_.cancelled) {
      TAMP_ASSIGN(const BatchPtr batch, reader->Next());
      if (!batch) return writer.Flush();
      for (const BatchPtr& slice :
           SlicesToSpellOut(batch, part->schema.primary_key, KeyReadingPlan::kSpelledOutBytes)) {
        TAMP_TRY(AddBatch(*slice, *part, partition, writer).In("segment " + Quoted(segment.name)));
      }
    }
    return Cancelled("the key count was cancelled");
  }

  Status AddBatch(const arrow::RecordBatch& batch, const TableDefinition& part, std::optional<int32_t> partition,
                  KeyTable::Writer& writer) {
    TAMP_ASSIGN(const RowKeys keys, RowKeys::Of(batch, part.schema));
    std::vector<int32_t> partitions;
    if (!partition) {
      TAMP_ASSIGN(partitions, PartitionRows(batch, part));
    }
    int64_t without_key = 0;
    for (size_t row = 0; row < keys.size(); ++row) {
      if (keys[row].empty()) {
        ++without_key;
      } else {
        TAMP_TRY(writer.Add(keys[row], AsPayload(partition ? *partition : partitions[row])));
      }
    }
    const std::lock_guard lock(mutex_);
    found_.rows_read += batch.num_rows();
    found_.rows_without_key += without_key;
    context_.report("reading keys", found_.rows_read, live_rows_);
    return {};
  }

  Status CountBucket(size_t bucket) {
    TAMP_TRY(table_.ReadBucket(bucket, [this](KeyGroup& group) -> Status {
      TAMP_ASSIGN(const LiveKeys some, CountGroup(group));
      const std::lock_guard lock(mutex_);
      for (const auto& [partition, keys] : some.by_partition) found_.by_partition[partition] += keys;
      found_.split_keys += some.split_keys;
      return {};
    }));
    const std::lock_guard lock(mutex_);
    context_.report("counting keys", ++buckets_done_, KeyTable::kBuckets);
    return {};
  }

  const WorkOrder& order_;
  const std::vector<Segment>& segments_;
  const ExecutionContext& context_;
  const Partitions partitions_;
  const KeyReadingPlan plan_;
  KeyTable table_;
  int64_t live_rows_ = 0;

  std::mutex mutex_;
  LiveKeys found_;
  int64_t buckets_done_ = 0;
};

}  // namespace

int64_t LiveKeys::total() const {
  int64_t sum = 0;
  for (const auto& [partition, keys] : by_partition) sum += keys;
  return sum;
}

Result<LiveKeys> CountLiveKeys(const WorkOrder& order, const std::vector<Segment>& segments, Partitions partitions,
                               const ExecutionContext& context) {
  return Counter(order, segments, partitions, context).Run();
}

}  // namespace tamp::keys
