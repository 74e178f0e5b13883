#include "plugins/distinct_values/generator.h"

#include <algorithm>
#include <span>

#include "plugins/distinct_values/config.h"
#include "plugins/distinct_values/plugin.h"
#include "plugins/distinct_values/progress.h"

namespace tamp::distinct_values {
namespace {

// These bound a subtask, except that what arrived in one commit stays together.
constexpr size_t kMaxSegments = 500;
constexpr int64_t kMaxRows = 20'000'000;

using Columns = std::map<std::string, ColumnProgress>;

// The oldest first.
std::vector<const Segment*> ArrivedAfter(const TableState& table, int64_t version) {
  std::vector<const Segment*> segments;
  for (const auto& [name, segment] : table.segments) {
    if (segment.arrived_in > version) segments.push_back(&segment);
  }
  std::ranges::sort(segments, {}, [](const Segment* segment) { return std::tie(segment->arrived_in, segment->name); });
  return segments;
}

size_t CountForOneSubtask(std::span<const Segment* const> pending) {
  size_t count = 0;
  for (int64_t rows = 0; count < pending.size(); rows += pending[count++]->rows) {
    const bool full = count >= kMaxSegments || rows >= kMaxRows;
    if (full && pending[count]->arrived_in > pending[count - 1]->arrived_in) break;
  }
  return count;
}

Cursor CursorAfter(const TableState& table, const Cursor& before, std::span<const Segment* const> pending,
                   size_t taken) {
  Cursor after{taken == pending.size() ? table.version : pending[taken - 1]->arrived_in, before.next_row_ids};
  for (size_t i = 0; i < pending.size(); ++i) {
    const RowIds ids = pending[i]->ids();
    if (ids.empty()) continue;
    int64_t& next = after.next_row_ids[IdSpaceOf(*pending[i])];
    next = i < taken ? std::max(next, ids.back() + 1)
                     : std::min(next, std::max(before.NextRowId(*pending[i]), ids.front()));
  }
  return after;
}

Result<ColumnProgress> ProgressOf(const TableState& table, const StringMap& state, const Config& config,
                                  const std::string& column) {
  ColumnProgress fresh{config.destination(), table.version};
  const std::optional<std::string> stored = Lookup(state, ColumnKey(column));
  if (!stored) return fresh;
  TAMP_ASSIGN(ColumnProgress progress, ReadProgress(*stored).In("column " + Quoted(column)));
  if (progress.destination != fresh.destination) return fresh;
  // A redefinition, a switch or a revert can bring in new rows under low ids.
  if (table.keys.epoch > progress.cursor.version) progress.cursor.next_row_ids.clear();
  return progress;
}

bool IsBeingPublished(const PlanInput& input, const std::string& column) {
  return std::ranges::any_of(input.unfinished, [&](const UnfinishedSubtask& subtask) {
    return subtask.task_type == kTaskType && subtask.spec->configs.contains(ColumnKey(column));
  });
}

}  // namespace

Result<Plan> PlanFeed(const PlanInput& input) {
  const TableState& table = input.table;
  TAMP_ASSIGN(const Config config, ParseConfig(*table.definition, input.task_config));
  const auto stored = table.plugin_state.find(std::string_view(kTaskType));
  const StringMap state = stored == table.plugin_state.end() ? StringMap() : stored->second;
  Plan plan{.warnings = config.doubts};

  std::map<Cursor, Columns> groups;
  for (const std::string& column : config.columns) {
    if (IsBeingPublished(input, column)) continue;
    TAMP_ASSIGN(const ColumnProgress progress, ProgressOf(table, state, config, column));
    groups[progress.cursor][column] = progress;
  }
  for (auto& [cursor, columns] : groups) {
    const std::vector<const Segment*> pending = ArrivedAfter(table, cursor.version);
    if (pending.empty()) continue;
    const size_t taken = CountForOneSubtask(pending);
    const Cursor next = CursorAfter(table, cursor, pending, taken);
    SubtaskSpec spec{.preferred_minion = Lookup(state, kMinionKey).value_or("")};
    for (const Segment* segment : std::span(pending).first(taken)) spec.viewed.push_back(segment->name);
    for (auto& [column, progress] : columns) {
      spec.configs[ColumnKey(column)] = WriteProgress(progress);
      progress.cursor = next;
      spec.plugin_state[ColumnKey(column)] = WriteProgress(progress);
    }
    plan.subtasks.push_back(std::move(spec));
  }
  return plan;
}

}  // namespace tamp::distinct_values
