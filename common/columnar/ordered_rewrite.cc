#include "common/columnar/ordered_rewrite.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <map>

#include "common/columnar/array_tools.h"
#include "common/columnar/arrays.h"
#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/partitioner.h"
#include "common/columnar/segment_output.h"

namespace tamp {
namespace {

// How a rewrite divides its memory. No value changes which rows come out.
struct Shares {
  int threads = 1;
  int64_t reader_bytes = 0;     // The pages that one thread's reader holds.
  int64_t waiting_bytes = 0;    // Batches that were read ahead of their turn.
  int64_t row_group_bytes = 0;  // The rows that one thread encodes at once.
  int64_t shelf_bytes = 0;      // Rows and row groups that wait for others. The rest is spilled.
};

Shares Divide(int64_t memory_bytes, int threads) {
  constexpr int64_t kMiB = int64_t{1} << 20;
  constexpr int64_t kLeastBytesPerThread = 48 * kMiB;
  // A reader's pages and its batch in the making, and a compressor.
  constexpr int64_t kFixedBytesPerThread = 16 * kMiB;
  constexpr int64_t kMostRowGroupBytes = 40 * kMiB;
  constexpr int64_t kMostWaitingBytesPerThread = 32 * kMiB;

  const int64_t used_threads = std::clamp<int64_t>(memory_bytes / kLeastBytesPerThread, 1, std::max(threads, 1));
  const int64_t usable = std::max(memory_bytes - used_threads * kFixedBytesPerThread, 8 * kMiB);
  // Encoding takes three times its rows. A tenth is left for memory that has been freed, but not yet used again.
  return {.threads = static_cast<int>(used_threads),
          .reader_bytes = kFixedBytesPerThread / 2 + usable / 10 / used_threads,
          .waiting_bytes = std::min(usable * 10 / 100, used_threads * kMostWaitingBytesPerThread),
          .row_group_bytes = std::min(usable * 40 / 100 / 3 / used_threads, kMostRowGroupBytes),
          .shelf_bytes = usable * 30 / 100};
}

// The rows of each partition together and in their order, with the partition as a last column.
Result<BatchPtr> GroupByPartition(const BatchPtr& batch, const TableDefinition& table) {
  TAMP_ASSIGN(std::vector<int32_t> partitions, PartitionRows(*batch, table));
  BatchPtr grouped = batch;
  if (!std::ranges::is_sorted(partitions)) {
    std::map<int32_t, std::vector<int32_t>> rows_of;
    for (int32_t row = 0; row < std::ssize(partitions); ++row) rows_of[partitions[row]].push_back(row);
    std::vector<int32_t> order;
    partitions.clear();
    for (const auto& [partition, rows] : rows_of) {
      order.insert(order.end(), rows.begin(), rows.end());
      partitions.resize(order.size(), partition);
    }
    TAMP_ASSIGN(grouped, TakeRows(batch, order));
  }
  std::vector<ArrayPtr> columns = grouped->columns();
  columns.push_back(IndexArray(std::move(partitions)));
  return MakeBatch(std::move(columns));
}

Segment Describe(const OrderedRewrite& job, const Division& division, int64_t number) {
  const std::string name = fmt::format("{}{}", job.name_prefix, number);
  return {.name = name,
          .file = name + ".parquet",
          .partition = division.second,
          .partition_scheme = division.second ? job.table->config.PartitionScheme() : ""};
}

class Pipeline {
 public:
  Pipeline(const OrderedRewrite& job, DeepStore& store, const std::atomic<bool>& cancelled)
      : job_(job),
        splits_(job.split_partitions && !job.table->config.partition_columns.empty()),
        shares_(Divide(job.memory_bytes, job.threads)),
        room_{shares_.reader_bytes, job.scratch_dir, &cancelled},
        shelf_(job.scratch_dir, shares_.shelf_bytes, 0),
        crew_(shares_.threads, shares_.waiting_bytes, cancelled),
        output_(PlanOutput(), store, crew_, shelf_, cancelled) {}

  Result<std::vector<Segment>> Run() {
    const Crew::Task close = [this] {
      output_.CloseAll();
      return Status();
    };
    const Status status =
        Guarded([&] { return crew_.ForEach(job_.sources, std::bind_front(&Pipeline::Read, this), close); });
    if (status.ok()) return output_.Segments();
    output_.DeleteFiles();
    return status;
  }

 private:
  OutputSpec PlanOutput() const {
    return {.table = job_.table,
            .partition_column = splits_ ? std::optional<int>(job_.table->schema.fields.size()) : std::nullopt,
            .root = job_.output_root,
            .max_rows_per_segment = job_.max_rows_per_segment,
            .row_group_bytes = shares_.row_group_bytes,
            .describe = std::bind_front(Describe, std::cref(job_))};
  }

  Status Read(size_t source) {
    TAMP_ASSIGN(const std::unique_ptr<BatchReader> reader, job_.open(source, room_));
    while (reader) {
      TAMP_ASSIGN(BatchPtr batch, reader->Next());
      if (!batch) break;
      if (batch->num_rows() == 0) continue;
      if (splits_) {
        TAMP_ASSIGN(batch, GroupByPartition(batch, *job_.table));
      }
      const int64_t bytes = ByteSize(*batch);
      TAMP_TRY(crew_.InOrder(source, bytes, [this, rows = std::move(batch)] { return Write(rows); }));
    }
    return {};
  }

  Status Write(const BatchPtr& batch) {
    rows_ += batch->num_rows();
    job_.report(rows_);
    return output_.Add(batch);
  }

  const OrderedRewrite& job_;
  const bool splits_;
  const Shares shares_;
  const ReadRoom room_;
  Shelf shelf_;
  Crew crew_;
  SegmentOutput output_;
  int64_t rows_ = 0;
};

}  // namespace

Result<std::vector<Segment>> RewriteInOrder(const OrderedRewrite& job, DeepStore& store,
                                            const std::atomic<bool>& cancelled) {
  TAMP_CHECK(job.max_rows_per_segment > 0);
  InitializeArrow();
  return Pipeline(job, store, cancelled).Run();
}

}  // namespace tamp
