#include "plugins/file_ingest/load.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "common/base/log.h"
#include "common/columnar/partitioner.h"
#include "common/keys/resolver.h"
#include "plugins/file_ingest/staging.h"

namespace tamp::file_ingest {
namespace {

std::vector<std::string> WarningsOf(const keys::Resolution& resolution, const TableConfig& config,
                                    const std::string& file) {
  std::vector<std::string> lines;
  if (resolution.dropped_errors > 0) {
    lines.push_back(fmt::format("{}: continueOnError left out {} row(s) that could not be merged; the first was at {}",
                                file, resolution.dropped_errors, resolution.first_error));
  }
  if (resolution.dropped_losers > 0) {
    lines.push_back(fmt::format("{}: {} left out {} row(s) {}", file, config.dedup ? "dedup" : "dropOutOfOrderRecord",
                                resolution.dropped_losers,
                                config.dedup ? "whose keys had come before" : "that were older than their keys' rows"));
  }
  return lines;
}

class Load {
 public:
  Load(const WorkOrder& order, const ExecutionContext& context, const std::string& name, const RowSource& source)
      : order_(order), context_(context), table_(*order.definition), name_(Printable(name)), source_(source) {}

  Result<Proposal> Run() {
    if (table_.config.indexes_keys()) {
      TAMP_TRY(keys::WithIndex(order_, context_, [this](keys::HeldIndex index) { return StageThrough(index); }));
    } else {
      TAMP_TRY(ReadSource([this](const BatchPtr& batch, std::span<const int32_t> partitions, const RowPlaces&) {
        return staging_->Add(batch, partitions);
      }));
    }
    if (const Status written = WriteSegments(); !written.ok()) {
      DeleteSegments();
      return written;
    }
    return std::move(proposal_);
  }

 private:
  using Consumer = std::function<Status(const BatchPtr&, std::span<const int32_t> partitions, const RowPlaces&)>;

  Status StageThrough(keys::HeldIndex index) {
    const auto store = [this](const keys::ResolvedRows& rows) { return staging_->Add(rows.batch, rows.partitions); };
    TAMP_ASSIGN(const auto resolver, keys::Resolver::Open(index, order_, context_, name_, store));
    TAMP_TRY(ReadSource([&](const BatchPtr& batch, std::span<const int32_t> partitions, const RowPlaces& places) {
      return resolver->Add(batch, partitions, places);
    }));
    TAMP_ASSIGN(keys::Resolution resolution, resolver->Finish());
    proposal_.rows.dropped += resolution.dropped_losers + resolution.dropped_errors;
    std::ranges::move(WarningsOf(resolution, table_.config, name_), std::back_inserter(proposal_.warnings));
    proposal_.keys = std::move(resolution.keys);
    return {};
  }

  // It starts afresh, since an index that fails halfway has the rows read again.
  Status ReadSource(const Consumer& consume) {
    proposal_ = {};
    staging_.emplace(table_, context_);
    const auto sink = [&](const BatchPtr& batch, const RowPlaces& places) -> Status {
      proposal_.rows.read += batch->num_rows();
      TAMP_ASSIGN(const std::vector<int32_t> partitions, PartitionRows(*batch, table_));
      return consume(batch, partitions, places);
    };
    return source_(sink, proposal_);
  }

  Status WriteSegments() {
    const int64_t total = proposal_.rows.read - proposal_.rows.dropped;
    int64_t written = 0;
    for (const auto& [id, partition] : staging_->partitions()) {
      // It is listed before it is written: a Finish that fails may still have put the file in place.
      Segment& segment = proposal_.added.emplace_back(Describe(id, partition));
      TAMP_ASSIGN(auto file, context_.store.Create(order_.PathOf(segment.file)));
      TAMP_ASSIGN(const auto writer, SegmentWriter::Open(std::move(file), table_.schema, {}));
      TAMP_TRY(staging_->WriteTo(partition, *writer));
      TAMP_ASSIGN(const FileDigest digest, writer->Finish());
      segment.rows = writer->rows();
      segment.bytes = digest.bytes;
      segment.checksum = digest.checksum;
      written += segment.rows;
      context_.report("writing", written, total);
    }
    return {};
  }

  Segment Describe(int32_t id, const Staging::Partition& partition) const {
    Segment segment{.time = partition.time, .partition_scheme = table_.config.PartitionScheme()};
    const std::string range =
        segment.time ? fmt::format("_{}_{}", EpochMs(segment.time->start), EpochMs(segment.time->end)) : "";
    segment.name = fmt::format("{}{}_{}_{}", FileNamePart(table_.config.raw_name), range, order_.attempt_id,
                               proposal_.added.size());
    segment.file = segment.name + ".parquet";
    if (!table_.config.partition_columns.empty()) segment.partition = id;
    return segment;
  }

  void DeleteSegments() {
    for (const Segment& segment : proposal_.added) {
      const Status deleted = context_.store.Delete(order_.PathOf(segment.file));
      if (!deleted.ok()) LogWarning("a failed load left a file behind: {}", deleted.message());
    }
  }

  const WorkOrder& order_;
  const ExecutionContext& context_;
  const TableDefinition& table_;
  const std::string name_;
  const RowSource& source_;
  std::optional<Staging> staging_;
  Proposal proposal_;
};

}  // namespace

Result<Proposal> LoadRows(const WorkOrder& order, const ExecutionContext& context, const std::string& name,
                          const RowSource& source) {
  return Load(order, context, name, source).Run();
}

}  // namespace tamp::file_ingest
