#include "plugins/merge_rollup/engine/key_ranges.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>

namespace tamp::merge_rollup {
namespace {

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
      ends.push_back({{runs[run][block].last_key, Origin(layout, run, block)}, runs[run][block].sort_bytes, run});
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
std::vector<KeyRange> CutKeys(const std::vector<Run>& runs, const Layout& layout, int64_t range_bytes) {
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
      range->parts.push_back({run[block].codes, run[block].scales, origin, range != first, range != last});
      if (std::exchange(counted, &*range) != &*range) ++range->runs;
    }
  }
}

int64_t RowsUpTo(const Position& bound, const NarrowRows& rows, const RangePart& part, const Layout& layout) {
  int64_t low = 0;
  for (int64_t high = part.codes.rows(); low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (Position{KeyOf(rows, middle, layout), part.origin} <= bound) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace

std::string KeyOf(const NarrowRows& rows, int64_t row, const Layout& layout) {
  std::string key;
  for (const int column : layout.order) AppendSortKey(rows[column], row, key);
  return key;
}

std::vector<KeyRange> CutRanges(const std::vector<Run>& runs, const Layout& layout, int64_t range_bytes) {
  std::vector<KeyRange> ranges = CutKeys(runs, layout, range_bytes);
  for (size_t run = 0; run < runs.size(); ++run) AssignBlocks(runs[run], run, layout, ranges);
  return ranges;
}

Result<std::vector<NarrowRows>> LoadRange(KeyRange& range, const Layout& layout) {
  std::vector<NarrowRows> loaded;
  for (const RangePart& part : std::exchange(range.parts, {})) {
    TAMP_ASSIGN(const BatchPtr codes, part.codes.Load());
    NarrowRows rows = AsNarrowRows(*codes);
    for (size_t column = 0; column < rows.size(); ++column) rows[column].scale = (*part.scales)[column];
    const int64_t first = part.starts_before && range.after ? RowsUpTo(*range.after, rows, part, layout) : 0;
    const int64_t end = part.ends_after ? RowsUpTo(range.last, rows, part, layout) : codes->num_rows();
    if (first == end) continue;
    if (end - first < codes->num_rows()) {
      for (NarrowColumn& column : rows) column.codes = column.codes->Slice(first, end - first);
    }
    loaded.push_back(std::move(rows));
  }
  return loaded;
}

}  // namespace tamp::merge_rollup
