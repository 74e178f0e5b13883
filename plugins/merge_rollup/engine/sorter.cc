#include "plugins/merge_rollup/engine/sorter.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "common/columnar/arrays.h"
#include "plugins/merge_rollup/engine/combine.h"

namespace tamp::merge_rollup {
namespace {

// The output reckons with whole dictionaries, so those that serve many more rows are trimmed.
Result<BatchPtr> ValuesForOutput(const NarrowRows& rows, bool just_sorted) {
  std::vector<ArrayPtr> columns;
  for (const NarrowColumn& column : rows) {
    ArrayPtr& values = columns.emplace_back(ValuesOf(column));
    if (just_sorted && !(column.scale && column.scale->sorted_dictionary)) continue;
    TAMP_ASSIGN(values, TrimDictionary(values));
  }
  return MakeBatch(std::move(columns));
}

}  // namespace

void Sorter::Add(const BatchPtr& batch) {
  const int64_t bytes = SortBytes(batch->num_rows(), ByteSize(*batch));
  if (unsorted_bytes_ + bytes > limits_.sort_bytes) EndInput();
  unsorted_.push_back(AsNarrowRows(*batch));
  unsorted_bytes_ += bytes;
}

void Sorter::EndInput() {
  if (unsorted_.empty()) return;
  unsorted_bytes_ = 0;
  auto parts = std::make_shared<std::vector<NarrowRows>>(std::exchange(unsorted_, {}));
  crew_.Post([this, parts, run = &runs_.emplace_back()]() -> Status {
    TAMP_ASSIGN(const NarrowRows sorted, Sort(std::move(*parts)));
    TAMP_ASSIGN(*run, Shelve(sorted));
    return {};
  });
}

Status Sorter::Drain(const std::function<Status(const BatchPtr&)>& sink, const Crew::Task& last, const Report& report) {
  TAMP_TRY(texts_.Seal());
  std::vector<Run> runs(std::make_move_iterator(runs_.begin()), std::make_move_iterator(runs_.end()));
  runs_.clear();
  const size_t most_runs = MostRuns();
  // Only neighbours are merged, which keeps equal rows in input order, and no more of them than it takes.
  for (size_t at = 0; runs.size() > most_runs; ++at) {
    if (at + 1 >= runs.size()) at = 0;
    const size_t count = std::min({most_runs, runs.size() - most_runs + 1, runs.size() - at});
    const auto first = runs.begin() + static_cast<ptrdiff_t>(at);
    const auto end = first + static_cast<ptrdiff_t>(count);
    TAMP_ASSIGN(*first, MergeIntoRun({std::make_move_iterator(first), std::make_move_iterator(end)}, report));
    runs.erase(first + 1, end);
  }
  const auto pass_on = [&](size_t index, std::vector<NarrowRows> parts, bool overlapping) -> Status {
    // Input in time order, say, makes runs that hardly overlap.
    if (overlapping) {
      TAMP_ASSIGN(NarrowRows sorted, Sort(std::move(parts)));
      parts = {std::move(sorted)};
    }
    for (NarrowRows& rows : parts) {
      TAMP_ASSIGN(BatchPtr batch, ValuesForOutput(std::exchange(rows, {}), overlapping));
      const int64_t bytes = ByteSize(*batch);
      TAMP_TRY(crew_.InOrder(index, bytes, [&sink, sorted = std::move(batch)] { return sink(sorted); }));
    }
    return {};
  };
  return ForEachRange(std::move(runs), pass_on, last, report);
}

Result<NarrowRows> Sorter::Sort(std::vector<NarrowRows> parts) {
  TAMP_ASSIGN(Combined combined, SortAndCombine(std::move(parts), layout_));
  folded_rows_ += combined.folded_rows;
  return std::move(combined.rows);
}

size_t Sorter::MostRuns() const { return MostMergedRuns(limits_, layout_.stored_columns); }

// A range holds half a sort's worth of whole blocks, and parts of one more from each run.
int64_t Sorter::BlockBytes() const { return limits_.sort_bytes / 2 / static_cast<int64_t>(MostRuns()); }

Result<Run> Sorter::Shelve(const NarrowRows& sorted) {
  NarrowRows kept = sorted;
  const auto scales = std::make_shared<Scales>();
  for (size_t index = 0; index < kept.size(); ++index) {
    NarrowColumn& column = kept[index];
    if (!column.scale) {
      column = NarrowIntegers({&column, 1}).value_or(column);
    } else if (column.scale->dictionary) {
      column = texts_.Share(index, column);
    }
    scales->push_back(column.scale);
  }
  const BatchPtr codes = MakeBatch(CodesOf(kept));
  const int64_t rows = codes->num_rows();
  const auto sort_bytes = [saved = SavedBytesPerRow(kept)](int64_t count, int64_t bytes) {
    return SortBytes(count, bytes + count * saved);
  };
  const int64_t block_rows = std::max<int64_t>(1, rows * BlockBytes() / sort_bytes(rows, ByteSize(*codes)));
  std::vector<int64_t> ends;
  for (int64_t end = 0; end < rows;) ends.push_back(end = std::min(end + block_rows, rows));
  TAMP_ASSIGN(const std::vector<ShelvedRows> blocks, shelf_.Put(codes, ends, Shelf::Stay::kLong));
  Run run;
  for (size_t i = 0; i < blocks.size(); ++i) {
    run.push_back({blocks[i], scales, sort_bytes(blocks[i].rows(), blocks[i].bytes()),
                   KeyOf(sorted, ends[i] - blocks[i].rows(), layout_), KeyOf(sorted, ends[i] - 1, layout_)});
  }
  return run;
}

Result<Run> Sorter::MergeIntoRun(std::vector<Run> runs, const Report& report) {
  Run merged;
  // Even parts that are in order are sorted, as each slice would keep a whole old run in memory.
  const auto append = [&](size_t index, std::vector<NarrowRows> parts, bool /*overlapping*/) -> Status {
    TAMP_ASSIGN(const NarrowRows sorted, Sort(std::move(parts)));
    TAMP_ASSIGN(Run blocks, Shelve(sorted));
    return crew_.InOrder(index, 0, [&merged, more = std::move(blocks)] {
      merged.insert(merged.end(), more.begin(), more.end());
      return Status();
    });
  };
  TAMP_TRY(ForEachRange(std::move(runs), append, [] { return Status(); }, report));
  return merged;
}

Status Sorter::ForEachRange(std::vector<Run> runs, const RangeWork& work, const Crew::Task& last,
                            const Report& report) {
  int64_t bytes = 0;
  for (const Run& run : runs) {
    for (const Block& block : run) bytes += block.sort_bytes;
  }
  // A small merge is cut finer, so that every thread has a share.
  const int64_t fair_bytes = std::max(bytes / 4 / limits_.threads, limits_.sort_bytes / 8);
  // Small ranges stay in the processor's cache, but each loads one more block from every run.
  const int64_t quick_bytes =
      std::clamp(2 * std::ssize(runs) * BlockBytes(), limits_.sort_bytes / 4, limits_.sort_bytes / 2);
  std::vector<KeyRange> ranges = CutRanges(runs, layout_, std::min(fair_bytes, quick_bytes));
  runs.clear();

  const auto merge_range = [&](size_t index) -> Status {
    TAMP_ASSIGN(std::vector<NarrowRows> parts, LoadRange(ranges[index], layout_));
    TAMP_TRY(work(index, std::move(parts), ranges[index].runs > 1));
    return crew_.InOrder(index, 0, [&, index] {
      report(static_cast<int64_t>(index) + 1, std::ssize(ranges));
      return Status();
    });
  };
  return crew_.ForEach(ranges.size(), merge_range, last);
}

}  // namespace tamp::merge_rollup
