#include "plugins/merge_rollup/generator.h"

#include <algorithm>
#include <set>
#include <span>
#include <tuple>
#include <unordered_map>

#include "common/plugin/retention_filter.h"
#include "plugins/merge_rollup/config.h"

namespace tamp::merge_rollup {
namespace {

constexpr int kUnmerged = -1;

struct Candidate {
  const Segment* segment = nullptr;
  int merged_at = kUnmerged;         // An index into the levels.
  std::optional<int32_t> partition;  // Under the table's scheme today.
  std::string_view claimed_by;       // An unfinished subtask.
  bool parked = false;
  bool planned = false;
  std::optional<Skip> skip;  // Why its next level passed over it.

  bool taken() const { return planned || !claimed_by.empty(); }
};

// Segments belong to the bucket that they start in. Those with no time share a bucket with no start.
struct Bucket {
  std::optional<Instant> start;
  std::vector<Candidate*> members;
};

struct Reason {
  const char* code;
  std::string detail;
};

Instant BucketStart(Instant time, Millis length) {
  // With the time check off a segment can hold any number. Keep the arithmetic in range.
  constexpr int64_t kLimit = int64_t{1} << 62;
  return FloorTo(std::clamp(time, FromEpochMs(-kLimit), FromEpochMs(kLimit)), length);
}

int LevelIndex(const std::vector<Level>& levels, const std::optional<std::string>& tag) {
  for (size_t i = 0; tag && i < levels.size(); ++i) {
    if (EqualsIgnoreCase(levels[i].settings.level, *tag)) return static_cast<int>(i);
  }
  return kUnmerged;
}

std::vector<Candidate> SortedCandidates(const PlanInput& input, const std::vector<Level>& levels, Plan& plan) {
  std::unordered_map<std::string_view, const UnfinishedSubtask*> claims;
  for (const UnfinishedSubtask& subtask : input.unfinished) {
    for (const std::string& name : subtask.spec->segments) claims[name] = &subtask;
  }
  std::vector<const Segment*> segments = SegmentsWithinRetention(input, plan);
  std::ranges::sort(segments, {}, [](const Segment* segment) {
    const TimeRange time = segment->time.value_or(TimeRange{});
    return std::tuple(segment->time.has_value(), time.start, time.end, std::string_view(segment->name));
  });

  const std::string scheme = input.table.config().PartitionScheme();
  std::vector<Candidate> candidates;
  for (const Segment* segment : segments) {
    Candidate& candidate = candidates.emplace_back();
    candidate.segment = segment;
    candidate.merged_at = LevelIndex(levels, segment->merge_level);
    if (segment->partition_scheme == scheme) candidate.partition = segment->partition;
    if (const auto claim = claims.find(segment->name); claim != claims.end()) {
      candidate.claimed_by = claim->second->name;
      candidate.parked = claim->second->parked;
    }
  }
  return candidates;
}

class LevelPlanner {
 public:
  LevelPlanner(const PlanInput& input, const Level& level, int index)
      : input_(input), level_(level), index_(index), length_(level.settings.bucket.value_or(Millis(1))) {}

  void PlanInto(std::vector<Candidate>& candidates, Plan& plan) {
    const std::vector<Bucket> buckets = Buckets(candidates);
    std::optional<Reason> stopped = BusyReason();
    int64_t selected = 0;
    for (size_t i = 0; i < buckets.size(); ++i) {
      const Bucket& bucket = buckets[i];
      if (AllMerged(bucket)) continue;
      std::optional<Reason> reason = ReasonToWait(bucket);
      if (!reason) reason = stopped;
      if (reason) {
        PassOver(bucket, *reason);
        continue;
      }
      Select(bucket, std::span(buckets).subspan(i + 1), plan);
      if (std::ranges::any_of(bucket.members, [&](const Candidate* member) { return Spills(*member); })) {
        stopped = {kLaterRun, "an earlier bucket has rows that belong in later ones, so it is merged first"};
      } else if (++selected == level_.max_parallel_buckets) {
        stopped = {kLaterRun, fmt::format("{}.maxNumParallelBuckets is {}", name(), level_.max_parallel_buckets)};
      }
    }
  }

 private:
  const std::string& name() const { return level_.settings.level; }

  Instant BucketOf(Instant time) const { return BucketStart(time, length_); }

  bool Spills(const Candidate& candidate) const {
    const std::optional<TimeRange>& time = candidate.segment->time;
    return time && BucketOf(time->start) != BucketOf(time->end);
  }

  bool AllMerged(const Bucket& bucket) const {
    return std::ranges::all_of(bucket.members, [&](const Candidate* member) { return member->merged_at == index_; });
  }

  std::vector<Bucket> Buckets(std::vector<Candidate>& candidates) const {
    std::vector<Bucket> buckets;
    for (Candidate& candidate : candidates) {
      if (candidate.merged_at > index_ || candidate.parked) continue;
      std::optional<Instant> start;
      if (const auto& time = candidate.segment->time) start = BucketOf(time->start);
      if (buckets.empty() || buckets.back().start != start) buckets.push_back({start, {}});
      buckets.back().members.push_back(&candidate);
    }
    return buckets;
  }

  std::optional<Reason> BusyReason() const {
    for (const UnfinishedSubtask& subtask : input_.unfinished) {
      if (subtask.task_type == kTaskType && !subtask.parked &&
          EqualsIgnoreCase(Lookup(subtask.spec->configs, "mergeLevel").value_or(""), name())) {
        return Reason{kLevelBusy, fmt::format("level {} waits for {}", name(), subtask.name)};
      }
    }
    return std::nullopt;
  }

  std::optional<Reason> ReasonToWait(const Bucket& bucket) const {
    if (bucket.start && *bucket.start + length_ > input_.now - level_.buffer) {
      return Reason{kWithinBuffer, fmt::format("its bucket at level {} is ready at {}", name(),
                                               FormatIso(*bucket.start + length_ + level_.buffer))};
    }
    for (const Candidate* member : bucket.members) {
      if (member->merged_at < index_ - 1) {
        return Reason{kAwaitingShorterLevel, fmt::format("level {} waits until {} is merged at the level below", name(),
                                                         member->segment->name)};
      }
    }
    for (const Candidate* member : bucket.members) {
      if (member->taken()) {
        return Reason{kClaimed, fmt::format("another subtask is using {}, in the same bucket", member->segment->name)};
      }
    }
    return std::nullopt;
  }

  void PassOver(const Bucket& bucket, const Reason& reason) const {
    for (Candidate* member : bucket.members) {
      if (member->merged_at == index_ - 1) member->skip = Skip{member->segment->name, reason.code, reason.detail};
    }
  }

  void Select(const Bucket& bucket, std::span<const Bucket> later, Plan& plan) {
    if (!watermark_) watermark_ = bucket.start;
    // By partition, and last those that have none.
    std::map<std::pair<bool, int32_t>, std::vector<Candidate*>> groups;
    for (Candidate* member : bucket.members) {
      groups[{!member->partition, member->partition.value_or(0)}].push_back(member);
    }
    for (auto& [partition, group] : groups) {
      const size_t own = group.size();
      if (level_.settings.type != MergeType::kConcat) AddSpillTargets(later, group);
      Pack(group, own, plan);
    }
  }

  // Rows that spill into a finished bucket come out tagged as merged, so no later run would combine them with the
  // rows already there. Those segments therefore join this merge.
  void AddSpillTargets(std::span<const Bucket> later, std::vector<Candidate*>& group) const {
    Instant reach = Instant::min();
    for (const Candidate* member : group) {
      if (const auto& time = member->segment->time) reach = std::max(reach, time->end);
    }
    const std::optional<int32_t> partition = group.front()->partition;
    for (const Bucket& bucket : later) {
      if (bucket.start > reach) break;
      if (!AllMerged(bucket)) continue;
      for (Candidate* member : bucket.members) {
        if (member->partition == partition && !member->taken()) group.push_back(member);
      }
    }
  }

  // Only the first `own` of the group are worth starting a subtask for.
  void Pack(const std::vector<Candidate*>& group, size_t own, Plan& plan) const {
    for (size_t next = 0; next < own;) {
      SubtaskSpec& subtask = plan.subtasks.emplace_back();
      subtask.configs = ToSubtaskConfigs(level_.settings);
      if (watermark_) subtask.plugin_state["watermarkMs_" + name()] = std::to_string(EpochMs(*watermark_));
      for (int64_t rows = 0; next < group.size() && rows < level_.max_rows_per_task; ++next) {
        group[next]->planned = true;
        subtask.segments.push_back(group[next]->segment->name);
        rows += group[next]->segment->rows;
      }
    }
  }

  const PlanInput& input_;
  const Level& level_;
  int index_;
  Millis length_;
  std::optional<Instant>
      watermark_;  // The start of the first bucket selected. It reports progress, and cuts nothing off.
};

Skip Explain(const Candidate& candidate) {
  const Segment& segment = *candidate.segment;
  if (!candidate.claimed_by.empty()) return {segment.name, kClaimed, fmt::format("by {}", candidate.claimed_by)};
  if (candidate.skip) return *candidate.skip;
  return {segment.name, kAlreadyMerged, fmt::format("at level {}", segment.merge_level.value_or(""))};
}

Plan NothingToDo(const TableState& table, const std::string& why) {
  Plan plan;
  for (const auto& [name, segment] : table.segments) plan.skipped.push_back({name, kNotApplicable, why});
  return plan;
}

}  // namespace

Result<Plan> Generate(const PlanInput& input) {
  if (const Status mergeable = CheckMergeable(*input.table.definition); !mergeable.ok()) {
    return NothingToDo(input.table, mergeable.message());
  }
  if (input.table.config().refresh) return NothingToDo(input.table, "REFRESH tables are not merged");
  TAMP_ASSIGN(const std::vector<Level> levels, ParseLevels(*input.table.definition, input.task_config));
  if (levels.empty()) return NothingToDo(input.table, "the task has no level: set one, such as 1day.bucketTimePeriod");

  Plan plan{.warnings = Doubts(*input.table.definition, input.task_config, levels)};
  std::vector<Candidate> candidates = SortedCandidates(input, levels, plan);
  for (size_t i = 0; i < levels.size(); ++i) {
    LevelPlanner(input, levels[i], static_cast<int>(i)).PlanInto(candidates, plan);
  }
  for (const Candidate& candidate : candidates) {
    if (!candidate.planned) plan.skipped.push_back(Explain(candidate));
  }
  return plan;
}

std::vector<Arrears> ArrearsOf(const PlanInput& input) {
  const TableDefinition& table = *input.table.definition;
  const Result<std::vector<Level>> levels = ParseLevels(table, input.task_config);
  if (!levels.ok() || !CheckMergeable(table).ok() || table.config.refresh) return {};
  Plan unused;
  const std::vector<const Segment*> segments = SegmentsWithinRetention(input, unused);
  std::vector<Arrears> arrears;
  for (const Level& level : *levels) {
    const Millis length = level.settings.bucket.value_or(Millis(1));
    std::set<int64_t> pending;  // Buckets by their numbers.
    int64_t newest = INT64_MIN;
    Instant first_due = input.now;
    for (const Segment* segment : segments) {
      if (!segment->time) continue;
      const Instant start = BucketStart(segment->time->start, length);
      if (start + length > input.now - level.buffer) continue;
      const int64_t number = EpochMs(start) / length.count();
      newest = std::max(newest, number);
      if (LevelIndex(*levels, segment->merge_level) >= std::ssize(arrears)) continue;
      pending.insert(number);
      first_due = std::min(first_due, std::max<Instant>(start + length + level.buffer, segment->created));
    }
    const int64_t span = pending.empty() ? 0 : newest - *pending.begin() + 1;
    // A late row in an old bucket is no delay until it has been left there.
    const int64_t credible = std::max<int64_t>(std::ssize(pending), (input.now - first_due) / length + 1);
    arrears.push_back({level.settings.level, std::ssize(pending), std::min(span, credible)});
  }
  return arrears;
}

}  // namespace tamp::merge_rollup
