#include "plugins/upsert_compaction/generator.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "common/plugin/retention_filter.h"
#include "plugins/upsert_compaction/screen.h"

namespace tamp::upsert_compaction {
namespace {

// A segment's partition and its first row id.
using Place = std::pair<int32_t, int64_t>;

Place PlaceOf(const Segment& segment) {
  return {segment.partition.value_or(0),
          segment.kept_ids.empty() ? segment.first_row_id.value_or(0) : segment.kept_ids.front()};
}

// The inputs of one subtask, in the order of their row ids.
struct Group {
  std::vector<const Segment*> segments;
  int64_t valid = 0;
  int64_t invalid = 0;
  double bytes = 0;  // That the valid rows take.
  Place place;       // Of the first segment.

  void Add(const Candidate& candidate) {
    if (segments.empty()) place = PlaceOf(*candidate.segment);
    segments.push_back(candidate.segment);
    valid += candidate.valid;
    invalid += candidate.invalid;
    bytes += ValidBytes(candidate);
  }

  static double ValidBytes(const Candidate& candidate) {
    return static_cast<double>(candidate.segment->bytes) * static_cast<double>(candidate.valid) /
           static_cast<double>(candidate.segment->rows);
  }
};

void PassOver(const Group& group, const char* reason, const std::string& detail, Plan& plan) {
  for (const Segment* segment : group.segments) plan.skipped.push_back({segment->name, reason, detail});
}

void SortBestFirst(std::vector<Group>& groups) {
  std::ranges::sort(groups, {}, [](const Group& group) {
    return std::tuple(-group.invalid, -std::ssize(group.segments), group.place);
  });
}

void EmitBest(std::vector<Group> groups, const TaskConfig& config, Plan& plan) {
  SortBestFirst(groups);
  const StringMap configs = ToSubtaskConfigs(config.rewrite);
  for (const Group& group : groups) {
    if (std::ssize(plan.subtasks) == config.max_subtasks) {
      PassOver(group, kLaterRun, fmt::format("tableMaxNumTasks is {}", config.max_subtasks), plan);
      continue;
    }
    SubtaskSpec& subtask = plan.subtasks.emplace_back(SubtaskSpec{.configs = configs});
    for (const Segment* segment : group.segments) subtask.segments.push_back(segment->name);
  }
}

// Why the segment is not worth a rewrite of its own. Empty if it is.
std::string Shortfall(const Candidate& candidate, const CompactionConfig& config) {
  const int64_t rows = candidate.segment->rows;
  if (candidate.invalid < config.min_invalid_rows) {
    return fmt::format("{} of its {} rows are invalid, and invalidRecordsThresholdCount is {}", candidate.invalid, rows,
                       config.min_invalid_rows);
  }
  // One rounding only, so that a share which is exactly the threshold meets it.
  if (static_cast<double>(candidate.invalid * 100) / static_cast<double>(rows) >= config.min_invalid_percent) return "";
  return fmt::format("{} of its {} rows are invalid, and invalidRecordsThresholdPercent is {:g}", candidate.invalid,
                     rows, config.min_invalid_percent);
}

// The segments of each partition, in the order of their row ids.
std::map<int32_t, std::vector<const Segment*>> ByPartition(const SegmentMap& segments) {
  std::vector<std::pair<Place, const Segment*>> places;
  for (const auto& [name, segment] : segments) places.emplace_back(PlaceOf(segment), &segment);
  std::ranges::sort(places);
  std::map<int32_t, std::vector<const Segment*>> partitions;
  for (const auto& [place, segment] : places) partitions[place.first].push_back(segment);
  return partitions;
}

bool Fits(const Candidate& candidate, const Group& group, const MergeConfig& config) {
  // Rows that have no time would otherwise expire with their neighbours.
  return candidate.segment->time.has_value() == group.segments.back()->time.has_value() &&
         group.valid + candidate.valid <= config.rewrite.max_rows_per_segment &&
         std::ssize(group.segments) < config.max_segments &&
         group.valid + group.invalid + candidate.segment->rows < config.rows_limit &&
         group.bytes + Group::ValidBytes(candidate) < static_cast<double>(config.bytes_limit);
}

// A segment that stays in the table ends the open group, so that segments go on covering disjoint intervals of ids.
std::vector<Group> GroupNeighbours(const std::vector<std::optional<Candidate>>& partition, const MergeConfig& config) {
  std::vector<Group> groups;
  bool open = false;
  for (const std::optional<Candidate>& candidate : partition) {
    if (!candidate) open = false;
    if (!candidate || candidate->valid == 0) continue;
    if (!open || !Fits(*candidate, groups.back(), config)) groups.emplace_back();
    groups.back().Add(*candidate);
    open = true;
  }
  return groups;
}

// Passes over all the other groups of the partition.
std::optional<Group> BestOf(std::vector<Group> groups, const MergeConfig& config, Plan& plan) {
  SortBestFirst(groups);
  std::optional<Group> best;
  for (Group& group : groups) {
    if (std::ssize(group.segments) < config.min_segments) {
      PassOver(group, kBelowThreshold,
               fmt::format("its group has {} segment(s), and minNumSegmentsPerTask is {}", group.segments.size(),
                           config.min_segments),
               plan);
    } else if (group.segments.size() == 1 && group.invalid == 0) {
      PassOver(group, kBelowThreshold, "it has no invalid row, and no neighbour to merge with", plan);
    } else if (best) {
      PassOver(group, kLaterRun, "a run merges one group of each partition, and another comes first", plan);
    } else {
      best = std::move(group);
    }
  }
  return best;
}

}  // namespace

Result<Plan> PlanCompactions(const PlanInput& input) {
  TAMP_ASSIGN(const CompactionConfig config, ParseCompactionConfig(*input.table.definition, input.task_config));
  const Screen screen(input, kCompactionTaskType, config);
  Plan plan{.warnings = config.doubts};
  std::vector<Group> groups;
  for (const auto& [name, segment] : input.table.segments) {
    const std::optional<Candidate> candidate = screen.Admit(segment, plan);
    if (!candidate || candidate->valid == 0) continue;
    if (std::string shortfall = Shortfall(*candidate, config); !shortfall.empty()) {
      plan.skipped.push_back({name, kBelowThreshold, std::move(shortfall)});
    } else {
      groups.emplace_back().Add(*candidate);
    }
  }
  EmitBest(std::move(groups), config, plan);
  return plan;
}

Result<Plan> PlanMerges(const PlanInput& input) {
  TAMP_ASSIGN(const MergeConfig config, ParseMergeConfig(*input.table.definition, input.task_config));
  const Screen screen(input, kMergeTaskType, config);
  Plan plan{.warnings = config.doubts};
  const std::vector<const Segment*> within_retention = SegmentsWithinRetention(input, plan);
  const std::unordered_set<const Segment*> retained(within_retention.begin(), within_retention.end());
  std::vector<Group> groups;
  for (const auto& [partition, segments] : ByPartition(input.table.segments)) {
    std::vector<std::optional<Candidate>> candidates;
    for (const Segment* segment : segments) {
      candidates.push_back(retained.contains(segment) ? screen.Admit(*segment, plan) : std::nullopt);
    }
    if (auto best = BestOf(GroupNeighbours(candidates, config), config, plan)) groups.push_back(std::move(*best));
  }
  EmitBest(std::move(groups), config, plan);
  return plan;
}

}  // namespace tamp::upsert_compaction
