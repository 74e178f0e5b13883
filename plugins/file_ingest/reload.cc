#include "plugins/file_ingest/reload.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "common/base/log.h"
#include "common/columnar/row_filter.h"
#include "common/keys/resolver.h"
#include "common/plugin/undelete_work.h"
#include "plugins/file_ingest/staging.h"

namespace tamp::file_ingest {
namespace {

constexpr int64_t kMaxBufferBytes = int64_t{96} << 20;

// Which of `count` rows, from `first` on, are among `marked`.
std::vector<bool> MarksOf(const RowIds& marked, int64_t first, int64_t count) {
  std::vector<bool> marks(count);
  for (const int64_t row : marked.Between(first, first + count)) marks[row - first] = true;
  return marks;
}

class Reloader {
 public:
  Reloader(const WorkOrder& order, const ExecutionContext& context)
      : order_(order), context_(context), table_(*order.definition) {
    for (const RemovedRows& removed : order.undeletes) total_rows_ += removed.segment.rows - removed.skipped.size();
  }

  Result<Proposal> Run() {
    Status outcome = table_.config.indexes_keys()
                         ? keys::WithIndex(order_, context_, [this](keys::HeldIndex index) { return Weigh(index); })
                         : Copy();
    if (outcome.ok()) outcome = FinishSegment();
    if (outcome.ok()) return std::move(proposal_);
    Discard();
    return outcome;
  }

 private:
  // `first` counts the rows that were not skipped.
  using Consumer = std::function<Status(const BatchPtr& batch, int64_t first)>;

  Status Copy() {
    for (size_t input = 0; input < order_.undeletes.size(); ++input) {
      TAMP_TRY(Read(order_.undeletes[input], [&](const BatchPtr& batch, int64_t) { return Write(input, batch); }));
    }
    return {};
  }

  // It starts afresh, since an index that fails halfway has it run again.
  Status Weigh(keys::HeldIndex index) {
    Discard();
    const auto store = [this](const keys::ResolvedRows& rows) { return Write(rows.origin, rows.batch); };
    TAMP_ASSIGN(const auto resolver, keys::Resolver::Open(index, order_, context_, "the removed segments", store));
    for (size_t input = 0; input < order_.undeletes.size(); ++input) TAMP_TRY(Offer(input, *resolver));
    TAMP_ASSIGN(keys::Resolution resolution, resolver->Finish());
    proposal_.rows.dropped = resolution.dropped_losers;
    proposal_.keys = std::move(resolution.keys);
    return {};
  }

  Status Offer(size_t input, keys::Resolver& resolver) {
    const RemovedRows& removed = order_.undeletes[input];
    const Segment& segment = removed.segment;
    TAMP_ASSIGN(const RowIds positions, RowIds::FromText(Lookup(order_.configs, DeletesKey(segment)).value_or("")));
    const RowIds deletes = positions.PositionsIn(RowIds::Range(0, segment.rows) - removed.skipped);
    return Read(removed, [&](const BatchPtr& batch, int64_t first) {
      const std::vector<int32_t> partitions(batch->num_rows(), segment.partition.value_or(0));
      return resolver.Add(batch, partitions, [&segment](int64_t) { return segment.name; },
                          {.restored_deletes = MarksOf(deletes, first, batch->num_rows()), .origin = input});
    });
  }

  Status Read(const RemovedRows& removed, const Consumer& consume) {
    const ReadRoom room{context_.memory_bytes / 8, context_.scratch_dir, &context_.cancelled};
    auto file = OpenSegment(context_.store, order_.table_root, removed.segment, order_.definition, {}, room);
    // One damaged file must not keep the others from coming back.
    if (file.status().code() == Code::kCorrupt) {
      proposal_.result[DamageKey(removed.segment)] = file.status().message();
      return {};
    }
    TAMP_TRY(file);
    const auto reader = WithoutRows(std::move(*file), removed.skipped);
    for (int64_t first = 0;;) {
      TAMP_TRY(CheckCancelled(context_));
      context_.report("undeleting", proposal_.rows.read, total_rows_);
      TAMP_ASSIGN(const BatchPtr batch, reader->Next());
      if (!batch) return {};
      proposal_.rows.read += batch->num_rows();
      TAMP_TRY(consume(batch, std::exchange(first, first + batch->num_rows())));
    }
  }

  Status Write(size_t input, const BatchPtr& batch) {
    if (!writer_ || input != written_input_) {
      TAMP_TRY(FinishSegment());
      written_input_ = input;
      // It is listed before it is written: a Finish that fails may still have put the file in place.
      const Segment& segment = proposal_.added.emplace_back(Successor(order_.undeletes[input].segment));
      TAMP_ASSIGN(auto file, context_.store.Create(order_.PathOf(segment.file)));
      const SegmentWriter::Options options{.buffer_bytes = std::min(context_.memory_bytes / 10, kMaxBufferBytes)};
      TAMP_ASSIGN(writer_, SegmentWriter::Open(std::move(file), table_.schema, options));
    }
    return writer_->Write(batch);
  }

  Status FinishSegment() {
    const std::unique_ptr<SegmentWriter> writer = std::move(writer_);
    if (!writer) return {};
    TAMP_ASSIGN(const FileDigest digest, writer->Finish());
    Segment& segment = proposal_.added.back();
    segment.rows = writer->rows();
    segment.bytes = digest.bytes;
    segment.checksum = digest.checksum;
    return {};
  }

  // It expires just when the removed one would have.
  Segment Successor(const Segment& removed) const {
    const std::string stem = fmt::format("undeleted__{}__{}__{}__{}", FileNamePart(table_.config.raw_name),
                                         removed.partition.value_or(0), order_.attempt_id, proposal_.added.size());
    return {.name = removed.uploaded_as.empty() ? stem : removed.name,
            .file = stem + ".parquet",
            .time = removed.time,
            .partition = removed.partition,
            .partition_scheme = removed.partition_scheme,
            .minor_rewrites = removed.minor_rewrites,
            .created = removed.created,
            .uploaded_as = removed.uploaded_as};
  }

  void Discard() {
    writer_.reset();
    for (const Segment& segment : proposal_.added) LogIfFailed(context_.store.Delete(order_.PathOf(segment.file)));
    proposal_ = {};
  }

  const WorkOrder& order_;
  const ExecutionContext& context_;
  const TableDefinition& table_;
  int64_t total_rows_ = 0;
  std::unique_ptr<SegmentWriter> writer_;  // Of the last of the proposal's segments.
  size_t written_input_ = 0;
  Proposal proposal_;
};

}  // namespace

Result<Proposal> Reload(const WorkOrder& order, const ExecutionContext& context) {
  return Reloader(order, context).Run();
}

}  // namespace tamp::file_ingest
