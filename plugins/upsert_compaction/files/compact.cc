#include "plugins/upsert_compaction/files/compact.h"

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <numeric>

#include "common/columnar/array_tools.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/ordered_rewrite.h"
#include "common/columnar/shelf.h"
#include "common/model/pipeline_config.h"
#include "plugins/upsert_compaction/config.h"
#include "plugins/upsert_compaction/files/resolver.h"

namespace tamp::upsert_compaction {
namespace {

// One bit for each row of a file. Several threads may set bits at once.
class RowMask {
 public:
  explicit RowMask(int64_t rows) : rows_(rows), words_((rows + 63) / 64) {}

  int64_t rows() const { return rows_; }
  void Set(uint64_t row) { words_[row / 64].fetch_or(uint64_t{1} << row % 64, std::memory_order_relaxed); }

  // Which of the `count` rows from `first` on are set, counted from there.
  std::vector<int32_t> Within(int64_t first, int64_t count) const {
    std::vector<int32_t> set(count);
    size_t found = 0;
    for (int64_t row = first; row < first + count; ++row) {
      set[found] = static_cast<int32_t>(row - first);
      found += words_[row / 64].load(std::memory_order_relaxed) >> row % 64 & 1;
    }
    set.resize(found);
    return set;
  }

 private:
  int64_t rows_;
  std::vector<std::atomic<uint64_t>> words_;
};

// The second reading of a file, which gives its live rows.
class MaskedFile final : public BatchReader {
 public:
  MaskedFile(const TableDefinition& table, LocalFiles& files, size_t file, std::unique_ptr<InputReader> reader,
             const RowMask& live)
      : table_(table), files_(files), file_(file), reader_(std::move(reader)), live_(live) {}

  Result<BatchPtr> Next() override {
    TAMP_ASSIGN(BatchPtr batch, reader_->Next());
    if (batch ? position_ + batch->num_rows() > live_.rows() : position_ != live_.rows()) {
      return Invalid("{} changed while it was being read", Printable(files_.path(file_)));
    }
    if (!batch) {
      files_.Finish(file_, *reader_);
      return batch;
    }
    const std::vector<int32_t> rows = live_.Within(position_, batch->num_rows());
    position_ += batch->num_rows();
    if (std::ssize(rows) < batch->num_rows()) {
      TAMP_ASSIGN(batch, TakeRows(batch, rows));
    }
    return MarkedInOrder(batch);
  }

 private:
  // A live row won when it arrived.
  Result<BatchPtr> MarkedInOrder(const BatchPtr& batch) const {
    const std::optional<UpsertConfig>& upsert = table_.config.upsert;
    if (!upsert || !upsert->out_of_order_column) return batch;
    const int column = batch->schema()->GetFieldIndex(*upsert->out_of_order_column);
    TAMP_ASSIGN(const ArrayPtr marks,
                FromArrow(arrow::MakeArrayFromScalar(arrow::BooleanScalar(false), batch->num_rows())));
    return FromArrow(batch->SetColumn(column, batch->schema()->field(column), marks));
  }

  const TableDefinition& table_;
  LocalFiles& files_;
  const size_t file_;
  const std::unique_ptr<InputReader> reader_;
  const RowMask& live_;
  int64_t position_ = 0;
};

class ShelvedBatches final : public BatchReader {
 public:
  explicit ShelvedBatches(std::deque<ShelvedRows> parts) : parts_(std::move(parts)) {}

  Result<BatchPtr> Next() override {
    if (parts_.empty()) return BatchPtr();
    const ShelvedRows part = std::move(parts_.front());
    parts_.pop_front();
    return part.Load();
  }

 private:
  std::deque<ShelvedRows> parts_;
};

Result<int64_t> MaxRowsPerFile(const TableDefinition& table) {
  const auto block = table.config.tasks.find(kMergeTaskType);
  if (block == table.config.tasks.end()) return kDefaultRowsPerSegment;
  TAMP_ASSIGN(const MergeConfig config, ParseMergeConfig(table, block->second).In(kMergeTaskType));
  return config.rewrite.max_rows_per_segment;
}

class Compaction {
 public:
  Compaction(const CompactJob& job, const ExecutionContext& context)
      : job_(job), context_(context), files_(job.files, job.reader_options) {}

  Result<CompactResult> Run() {
    TAMP_ASSIGN(max_rows_per_file_, MaxRowsPerFile(*job_.table));
    TAMP_TRY(files_.Survey(context_.cancelled));
    const int64_t mask_bytes = files_.most_rows() / 8;
    const bool unnests = job_.table->pipeline && job_.table->pipeline->unnests();  // Then `most_rows` is no bound.
    const bool by_mask = !unnests && !keys::Rules(*job_.table).merges() && mask_bytes <= context_.memory_bytes / 8;
    TAMP_ASSIGN(std::vector<Segment> segments,
                by_mask ? WriteByMask(context_.memory_bytes - mask_bytes) : WriteFromCells());
    CompactResult result{.segments = std::move(segments),
                         .rows = {.read = RowsResolved() + files_.dropped_rows(),
                                  .combined = resolution_.superseded,
                                  .dropped = resolution_.deletes + resolution_.refused + files_.dropped_rows()},
                         .input_bytes = files_.bytes(),
                         .spilled_bytes = spilled_bytes_,
                         .warnings = files_.Warnings()};
    if (resolution_.refused > 0) {
      result.warnings.push_back(
          fmt::format("continueOnError left out {} row(s) that could not be merged; the first was in {}",
                      resolution_.refused, resolution_.first_refusal));
    }
    return KeepIfAccounted(std::move(result), files_.rows_read(), context_.store);
  }

 private:
  // Where winners are stored as they came: finds them by a few columns, and reads the files again for their rows.
  Result<std::vector<Segment>> WriteByMask(int64_t memory_bytes) {
    TAMP_ASSIGN(const std::vector<RowMask> live, FindLiveRows(memory_bytes));
    return Write(files_.count(), memory_bytes,
                 [&](size_t file, const ReadRoom& room) -> Result<std::unique_ptr<BatchReader>> {
                   TAMP_ASSIGN(auto reader, files_.Open(file, job_.table, room));
                   return std::make_unique<MaskedFile>(*job_.table, files_, file, std::move(reader), live[file]);
                 });
  }

  Result<std::vector<RowMask>> FindLiveRows(int64_t memory_bytes) {
    Resolver resolver(job_.table, keys::Carry::kNeeded, files_, context_, memory_bytes);
    TAMP_TRY(resolver.ReadFiles());
    const std::vector<int64_t>& rows = resolver.resolution().rows_by_file;
    std::vector<RowMask> masks(rows.begin(), rows.end());
    TAMP_TRY(Resolve(resolver, [&](size_t /*bucket*/, std::span<const Winner> live) {
      for (const Winner& winner : live) masks[winner.place.file].Set(winner.place.row);
      return Status();
    }));
    return masks;
  }

  // Otherwise whole rows go through the key table.
  Result<std::vector<Segment>> WriteFromCells() {
    const int64_t shelf_bytes = context_.memory_bytes / 5;
    const int64_t memory_bytes = context_.memory_bytes - shelf_bytes;
    Shelf shelf(context_.scratch_dir, shelf_bytes, 0);
    TAMP_ASSIGN(std::vector<std::deque<ShelvedRows>> buckets, ShelveLiveRows(shelf, memory_bytes));
    spilled_bytes_ += shelf.spilled_bytes();
    return Write(buckets.size(), memory_bytes,
                 [&](size_t bucket, const ReadRoom&) -> Result<std::unique_ptr<BatchReader>> {
                   return std::make_unique<ShelvedBatches>(std::move(buckets[bucket]));
                 });
  }

  Result<std::vector<std::deque<ShelvedRows>>> ShelveLiveRows(Shelf& shelf, int64_t memory_bytes) {
    Resolver resolver(job_.table, keys::Carry::kAll, files_, context_, memory_bytes);
    TAMP_TRY(resolver.ReadFiles());
    std::vector<std::deque<ShelvedRows>> buckets(keys::KeyTable::kBuckets);
    TAMP_TRY(Resolve(resolver, [&](size_t bucket, std::span<const Winner> live) -> Status {
      std::vector<std::string_view> rows;
      for (const Winner& winner : live) rows.push_back(winner.cells);
      TAMP_ASSIGN(const BatchPtr batch, resolver.rules().WinnersBatch(rows));
      const int64_t end = batch->num_rows();
      TAMP_ASSIGN(std::vector<ShelvedRows> parts, shelf.Put(batch, {&end, 1}, Shelf::Stay::kLong));
      buckets[bucket].push_back(std::move(parts.front()));
      return {};
    }));
    return buckets;
  }

  Status Resolve(Resolver& resolver, const Resolver::Sink& sink) {
    TAMP_TRY(resolver.Resolve(sink));
    resolution_ = resolver.resolution();
    spilled_bytes_ += resolver.spilled_bytes();
    return {};
  }

  int64_t RowsResolved() const { return std::reduce(resolution_.rows_by_file.begin(), resolution_.rows_by_file.end()); }

  Result<std::vector<Segment>> Write(size_t sources, int64_t memory_bytes, decltype(OrderedRewrite::open) open) const {
    const int64_t live_rows = RowsResolved() - resolution_.superseded - resolution_.deletes - resolution_.refused;
    const OrderedRewrite rewrite{
        .table = job_.table,
        .sources = sources,
        .open = std::move(open),
        .split_partitions = true,
        .max_rows_per_segment = max_rows_per_file_,
        .name_prefix = fmt::format("compacted_{}_{}_", FileNamePart(job_.table->config.raw_name), job_.run_id),
        .threads = context_.threads,
        .memory_bytes = memory_bytes,
        .scratch_dir = context_.scratch_dir,
        .report = [&](int64_t rows) { context_.report("writing", rows, live_rows); }};
    return RewriteInOrder(rewrite, context_.store, context_.cancelled);
  }

  const CompactJob& job_;
  const ExecutionContext& context_;
  LocalFiles files_;
  int64_t max_rows_per_file_ = 0;
  Resolution resolution_;
  int64_t spilled_bytes_ = 0;
};

}  // namespace

std::vector<std::string> CompactionDoubts(const TableDefinition& table) {
  std::vector<std::string> doubts;
  for (const auto& [type, block] : table.config.tasks) {
    if (type == kMergeTaskType) {
      Result<MergeConfig> config = ParseMergeConfig(table, block);
      if (config.ok()) std::ranges::move(config->doubts, std::back_inserter(doubts));
    } else if (type != kCompactionTaskType) {
      doubts.push_back(fmt::format("the task {} is ignored: only the live rows are written", Quoted(type)));
    }
  }
  return doubts;
}

Result<CompactResult> Compact(const CompactJob& job, const ExecutionContext& context) {
  TAMP_CHECK(job.table->config.indexes_keys());
  return Compaction(job, context).Run();
}

}  // namespace tamp::upsert_compaction
