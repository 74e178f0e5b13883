#include "plugins/merge_rollup/engine/sorter.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "common/columnar/arrays.h"
#include "common/columnar/row_order.h"
#include "plugins/merge_rollup/engine/combine.h"

namespace tamp::merge_rollup {
namespace {

using Block = Sorter::Block;
using Run = Sorter::Run;

// A place in the merged order. Where equal rows combine they must share a range, so `origin` is always zero. A concat
// tells them apart by their run and block, so that one common key cannot make a range too large for memory.
struct Position {
  std::string key;
  std::pair<size_t, size_t> origin;

  auto operator<=>(const Position&) const = default;
};

struct Part {
  ShelvedRows rows;
  std::pair<size_t, size_t> origin;
  bool starts_before = false;
  bool ends_after = false;
};

// The rows that come after `after`, up to and including `last`.
struct KeyRange {
  std::optional<Position> after;
  Position last;
  std::vector<Part> parts;
  size_t runs = 0;  // That the parts are of.
};

int64_t SortBytesOf(const Block& block) { return SortBytes(block.rows.rows(), block.rows.bytes()); }

std::string KeyOf(const arrow::RecordBatch& batch, int64_t row, const Layout& layout) {
  std::string key;
  for (const int column : layout.order) AppendSortKey(*batch.column(column), row, key);
  return key;
}

std::pair<size_t, size_t> Origin(const Layout& layout, size_t run, size_t block) {
  return layout.type == MergeType::kConcat ? std::pair(run, block) : std::pair<size_t, size_t>();
}

struct BlockEnd {
  Position position;
  int64_t bytes = 0;
  size_t run = 0;
  bool alone = true;  // Whether no other run reaches between the end before and this one.
};

std::vector<BlockEnd> SortedEnds(const std::vector<Run>& runs, const Layout& layout) {
  std::vector<BlockEnd> ends;
  for (size_t run = 0; run < runs.size(); ++run) {
    for (size_t block = 0; block < runs[run].size(); ++block) {
      ends.push_back({{runs[run][block].last_key, Origin(layout, run, block)}, SortBytesOf(runs[run][block]), run});
    }
  }
  std::ranges::sort(ends, {}, &BlockEnd::position);
  for (size_t run = 0; run < runs.size(); ++run) {
    const Position first{runs[run].front().first_key, Origin(layout, run, 0)};
    const Position last{runs[run].back().last_key, Origin(layout, run, runs[run].size() - 1)};
    auto end = std::ranges::lower_bound(ends, first, {}, &BlockEnd::position);
    for (; end != ends.end() && end->position <= last; ++end) end->alone = end->alone && end->run == run;
  }
  return ends;
}

// Cuts the keys wherever blocks of about `range_bytes` have ended, and around what one run has to itself.
std::vector<KeyRange> CutRanges(const std::vector<Run>& runs, const Layout& layout, int64_t range_bytes) {
  const std::vector<BlockEnd> ends = SortedEnds(runs, layout);
  std::vector<KeyRange> ranges;
  int64_t bytes = 0;
  for (size_t i = 0; i < ends.size(); ++i) {
    bytes += ends[i].bytes;
    if (i + 1 < ends.size()) {
      const BlockEnd& next = ends[i + 1];
      const bool turns = next.alone != ends[i].alone || (next.alone && next.run != ends[i].run);
      if ((bytes < range_bytes && !turns) || next.position == ends[i].position) continue;
    }
    ranges.push_back({ranges.empty() ? std::nullopt : std::optional(ranges.back().last), ends[i].position});
    bytes = 0;
  }
  return ranges;
}

void AssignBlocks(const Run& run, size_t run_index, const Layout& layout, std::vector<KeyRange>& ranges) {
  const KeyRange* counted = nullptr;
  for (size_t block = 0; block < run.size(); ++block) {
    const auto origin = Origin(layout, run_index, block);
    const auto first = std::ranges::lower_bound(ranges, Position{run[block].first_key, origin}, {}, &KeyRange::last);
    const auto last = std::ranges::lower_bound(ranges, Position{run[block].last_key, origin}, {}, &KeyRange::last);
    for (auto range = first; range <= last; ++range) {
      range->parts.push_back({run[block].rows, origin, range != first, range != last});
      if (std::exchange(counted, &*range) != &*range) ++range->runs;
    }
  }
}

int64_t RowsUpTo(const Position& bound, const arrow::RecordBatch& batch, const Part& part, const Layout& layout) {
  int64_t low = 0;
  for (int64_t high = batch.num_rows(); low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (Position{KeyOf(batch, middle, layout), part.origin} <= bound) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Lets go of the range's blocks, so that the shelf empties as the merge goes on.
Result<std::vector<BatchPtr>> LoadRange(KeyRange& range, const Layout& layout) {
  std::vector<BatchPtr> batches;
  for (const Part& part : std::exchange(range.parts, {})) {
    TAMP_ASSIGN(const BatchPtr batch, part.rows.Load());
    const int64_t first = part.starts_before && range.after ? RowsUpTo(*range.after, *batch, part, layout) : 0;
    const int64_t end = part.ends_after ? RowsUpTo(range.last, *batch, part, layout) : batch->num_rows();
    if (first < end) batches.push_back(batch->Slice(first, end - first));
  }
  return batches;
}

Status TrimDictionaries(std::vector<BatchPtr>& batches) {
  for (BatchPtr& batch : batches) {
    std::vector<ArrayPtr> columns = batch->columns();
    for (ArrayPtr& column : columns) {
      TAMP_ASSIGN(column, TrimDictionary(column));
    }
    batch = MakeBatch(std::move(columns));
  }
  return {};
}

}  // namespace

void Sorter::Add(const BatchPtr& batch) {
  const int64_t bytes = SortBytes(batch->num_rows(), ByteSize(*batch));
  if (unsorted_bytes_ + bytes > limits_.sort_bytes) EndInput();
  unsorted_.push_back(batch);
  unsorted_bytes_ += bytes;
}

void Sorter::EndInput() {
  if (unsorted_.empty()) return;
  unsorted_bytes_ = 0;
  auto batches = std::make_shared<std::vector<BatchPtr>>(std::exchange(unsorted_, {}));
  crew_.Post([this, batches, run = &runs_.emplace_back()]() -> Status {
    TAMP_ASSIGN(const BatchPtr sorted, Sort(std::move(*batches)));
    return AppendToRun(sorted, *run);
  });
}

Status Sorter::Drain(const std::function<Status(const BatchPtr&)>& sink, const Crew::Task& last,
                     const std::function<void(int64_t, int64_t)>& report) {
  std::vector<Run> runs(std::make_move_iterator(runs_.begin()), std::make_move_iterator(runs_.end()));
  runs_.clear();
  const size_t most_runs = MostRuns();
  // Only neighbours are merged, which keeps equal rows in input order, and no more of them than it takes.
  for (size_t at = 0; runs.size() > most_runs; ++at) {
    if (at + 1 >= runs.size()) at = 0;
    const size_t count = std::min({most_runs, runs.size() - most_runs + 1, runs.size() - at});
    const auto first = runs.begin() + static_cast<ptrdiff_t>(at);
    const auto end = first + static_cast<ptrdiff_t>(count);
    Run merged;
    TAMP_TRY(Merge(
        {std::make_move_iterator(first), std::make_move_iterator(end)}, /*is_final=*/false,
        [&](const BatchPtr& batch) { return AppendToRun(batch, merged); }, [] { return Status(); }, report));
    *first = std::move(merged);
    runs.erase(first + 1, end);
  }
  return Merge(std::move(runs), /*is_final=*/true, sink, last, report);
}

Result<BatchPtr> Sorter::Sort(std::vector<BatchPtr> batches) {
  TAMP_ASSIGN(const Combined combined, SortAndCombine(std::move(batches), layout_));
  folded_rows_ += combined.folded_rows;
  return combined.batch;
}

size_t Sorter::MostRuns() const { return MostMergedRuns(limits_, layout_.stored_columns); }

// A range holds half a sort's worth of whole blocks, and parts of one more from each run.
int64_t Sorter::BlockBytes() const { return limits_.sort_bytes / 2 / static_cast<int64_t>(MostRuns()); }

Status Sorter::AppendToRun(const BatchPtr& batch, Run& run) {
  const int64_t rows = batch->num_rows();
  const int64_t block_rows = std::max<int64_t>(1, rows * BlockBytes() / SortBytes(rows, ByteSize(*batch)));
  std::vector<int64_t> ends;
  for (int64_t end = 0; end < rows;) ends.push_back(end = std::min(end + block_rows, rows));
  TAMP_ASSIGN(std::vector<ShelvedRows> blocks, shelf_.Put(batch, ends, Shelf::Stay::kLong));
  for (size_t i = 0; i < blocks.size(); ++i) {
    std::string first_key = KeyOf(*batch, ends[i] - blocks[i].rows(), layout_);
    run.push_back({std::move(blocks[i]), std::move(first_key), KeyOf(*batch, ends[i] - 1, layout_)});
  }
  return {};
}

Status Sorter::Merge(std::vector<Run> runs, bool is_final, const std::function<Status(const BatchPtr&)>& sink,
                     const Crew::Task& last, const std::function<void(int64_t, int64_t)>& report) {
  int64_t bytes = 0;
  for (const Run& run : runs) {
    for (const Block& block : run) bytes += SortBytesOf(block);
  }
  // A small merge is cut finer, so that every thread has a share.
  const int64_t fair_bytes = std::max(bytes / 4 / limits_.threads, limits_.sort_bytes / 8);
  std::vector<KeyRange> ranges = CutRanges(runs, layout_, std::min(fair_bytes, limits_.sort_bytes / 2));
  for (size_t run = 0; run < runs.size(); ++run) AssignBlocks(runs[run], run, layout_, ranges);
  runs.clear();

  const auto merge_range = [&](size_t index) -> Status {
    TAMP_ASSIGN(std::vector<BatchPtr> batches, LoadRange(ranges[index], layout_));
    // Input in time order, say, makes runs that hardly overlap. Their slices must not become a run, as each would
    // keep a whole old one in memory.
    if (!is_final || ranges[index].runs > 1) {
      TAMP_ASSIGN(BatchPtr sorted, Sort(std::move(batches)));
      batches = {std::move(sorted)};
    } else {
      TAMP_TRY(TrimDictionaries(batches));
    }
    for (BatchPtr& sorted : batches) {
      const int64_t sorted_bytes = ByteSize(*sorted);
      TAMP_TRY(crew_.InOrder(index, sorted_bytes, [&, index, batch = std::move(sorted)] {
        report(static_cast<int64_t>(index) + 1, std::ssize(ranges));
        return sink(batch);
      }));
    }
    return {};
  };
  return crew_.ForEach(ranges.size(), merge_range, last);
}

}  // namespace tamp::merge_rollup
