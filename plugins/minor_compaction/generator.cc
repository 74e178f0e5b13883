#include "plugins/minor_compaction/generator.h"

#include <algorithm>
#include <unordered_map>

#include "common/model/retention.h"
#include "common/plugin/retention_filter.h"
#include "plugins/minor_compaction/config.h"
#include "plugins/minor_compaction/grouping.h"

namespace tamp::minor_compaction {
namespace {

constexpr int kSpansPerRetention = 10;

struct Member {
  const Segment* segment = nullptr;
  int64_t first_id = 0;
  int64_t last_id = 0;
  std::optional<Skip> skip;  // Why it cannot be merged with anything.
};

// With the time check off a segment can hold any number. Keep the arithmetic in range.
Instant Bounded(Instant time) {
  constexpr int64_t kLimit = int64_t{1} << 61;
  return std::clamp(time, FromEpochMs(-kLimit), FromEpochMs(kLimit));
}

// Absent for a segment that has no row ids.
std::optional<Member> MemberOf(const Segment& segment) {
  if (const std::optional<int64_t> first = segment.first_row_id) {
    return Member{&segment, *first, *first + segment.rows - 1};
  }
  if (segment.kept_ids.empty()) return std::nullopt;
  return Member{&segment, segment.kept_ids.front(), segment.kept_ids.back()};
}

class Planner {
 public:
  Planner(const PlanInput& input, const Config& config)
      : input_(input),
        retention_(RetentionPolicyOf(input.table.config(), input.cluster)),
        level_(ShortestMergeLevel(input.table.config())),
        limits_{config.max_rows, config.max_bytes},
        plan_{.warnings = config.doubts} {
    if (retention_) limits_.span = retention_->retention / kSpansPerRetention;
    for (const UnfinishedSubtask& subtask : input.unfinished) {
      for (const std::string& name : subtask.spec->segments) claims_[name] = &subtask;
    }
  }

  Plan Run() {
    FilterByRetention();
    std::map<int32_t, std::vector<Member>> partitions;
    const int32_t unpartitioned = input_.table.config().indexes_keys() ? 0 : TableState::kNoPartition;
    for (const auto& [name, segment] : input_.table.segments) {
      if (std::optional<Member> member = MemberOf(segment)) {
        partitions[segment.partition.value_or(unpartitioned)].push_back(std::move(*member));
      } else {
        plan_.skipped.push_back(AlreadyMerged(segment));
      }
    }
    for (auto& [id, members] : partitions) PlanPartition(std::move(members));
    return std::move(plan_);
  }

 private:
  static Skip AlreadyMerged(const Segment& segment) {
    return {segment.name, kAlreadyMerged, fmt::format("at level {}", segment.merge_level.value_or(""))};
  }

  void FilterByRetention() {
    Plan filtered;
    SegmentsWithinRetention(input_, filtered);
    for (Skip& skip : filtered.skipped) expiring_[skip.segment] = std::move(skip.detail);
    for (std::string& warning : filtered.warnings) {
      // This one counts segments, so it would be logged anew after every commit.
      if (warning.find(kCreationTimeFallbackKey) == std::string::npos) plan_.warnings.push_back(std::move(warning));
    }
  }

  // Whether its rows' own times are what it expires by, if it expires.
  bool GoesByRowTime(const Segment& segment) const {
    return segment.time && (!retention_ || AgeBasis(segment, *retention_) == segment.time->end);
  }

  Piece Measure(const Segment& segment) const {
    const RowIds& superseded = input_.table.keys.Of(segment).superseded;
    Piece piece{.rows = segment.rows, .bytes = segment.bytes, .rewrites = segment.minor_rewrites};
    if (!superseded.empty()) {
      // Unlike ids(), this copies no bitmap.
      piece.rows -=
          segment.first_row_id ? segment.ids().CountShared(superseded) : segment.kept_ids.CountShared(superseded);
      piece.bytes = static_cast<int64_t>(static_cast<double>(segment.bytes) * static_cast<double>(piece.rows) /
                                         static_cast<double>(segment.rows));
    }
    const TimeRange time = segment.time.value_or(TimeRange{});
    const TimeRange bounded{Bounded(time.start), Bounded(time.end)};
    if (level_) piece.buckets = {FloorTo(bounded.start, level_->bucket), FloorTo(bounded.end, level_->bucket)};
    if (GoesByRowTime(segment)) {
      piece.time = bounded;
    } else if (retention_ && retention_->creation_time_fallback) {
      piece.time = {segment.created, segment.created};
    }
    return piece;
  }

  // As MergeRollupTask has it: a segment belongs to the bucket that it starts in, and one with no time is always ready.
  bool IsReadyForMerge(const Segment& segment, const Piece& piece) const {
    return level_ && (!segment.time || piece.buckets.start + level_->bucket <= input_.now - level_->buffer);
  }

  // What keeps the segment as it is, whatever its neighbours.
  std::optional<Skip> ReasonToLeave(const Segment& segment, const Piece& piece) const {
    const std::string& name = segment.name;
    if (segment.merge_level) return AlreadyMerged(segment);
    if (const auto found = expiring_.find(name); found != expiring_.end()) {
      return Skip{name, kNearRetention, found->second};
    }
    if (IsReadyForMerge(segment, piece)) return Skip{name, kReadyForMerge, "its bucket is ready for MergeRollupTask"};
    if (!segment.uploaded_as.empty()) return Skip{name, kNamedUpload, "a later upload may refer to it by its name"};
    if (!IsSmall(piece, limits_)) return Skip{name, kLargeEnough, "it has over half the rows or bytes of an output"};
    if (piece.rewrites >= kMaxRewrites) {
      return Skip{name, kRewriteLimit, fmt::format("some of its rows have been rewritten {} times", piece.rewrites)};
    }
    if (limits_.span && piece.time.end - piece.time.start > *limits_.span) {
      return Skip{name, kSpanTooLong, "its rows span more than a tenth of the retention"};
    }
    return std::nullopt;
  }

  Standing Screen(Member& member, const Piece& piece) const {
    const Segment& segment = *member.segment;
    member.skip = ReasonToLeave(segment, piece);
    Standing standing = Standing::kFree;
    if (member.skip) standing = IsReadyForMerge(segment, piece) ? Standing::kLeaving : Standing::kFixed;
    const auto claim = claims_.find(segment.name);
    if (claim == claims_.end()) return standing;
    member.skip = Skip{segment.name, kClaimed, fmt::format("by {}", claim->second->name)};
    if (claim->second->parked) return Standing::kFixed;
    return standing == Standing::kFree ? Standing::kBusy : standing;
  }

  bool AreAlike(const Segment& a, const Segment& b) const {
    return a.partition_scheme == b.partition_scheme && a.time.has_value() == b.time.has_value() &&
           GoesByRowTime(a) == GoesByRowTime(b);
  }

  void PlanPartition(std::vector<Member> all) {
    std::ranges::sort(all, {}, &Member::first_id);
    std::vector<Member> members;
    std::vector<Piece> pieces;
    int64_t reach = -1;  // The largest id so far. A switch or a revert can put one segment's ids amid another's.
    for (Member& member : all) {
      Piece piece = Measure(*member.segment);
      if (piece.rows == 0 && !claims_.contains(member.segment->name)) {
        plan_.spent.push_back(member.segment->name);
        continue;
      }
      piece.standing = Screen(member, piece);
      piece.follows = !members.empty() && members.back().last_id == reach && member.first_id > reach &&
                      AreAlike(*members.back().segment, *member.segment);
      reach = std::max(reach, member.last_id);
      members.push_back(std::move(member));
      pieces.push_back(piece);
    }
    Emit(members, ChooseGroups(std::move(pieces), limits_));
  }

  void Emit(std::vector<Member>& members, const std::vector<Group>& groups) {
    std::vector<bool> planned(members.size());
    for (const Group& group : groups) {
      SubtaskSpec& subtask = plan_.subtasks.emplace_back();
      for (size_t i = group.first; i < group.end; ++i) {
        subtask.segments.push_back(members[i].segment->name);
        planned[i] = true;
      }
    }
    for (size_t i = 0; i < members.size(); ++i) {
      if (planned[i]) continue;
      plan_.skipped.push_back(std::move(members[i].skip)
                                  .value_or(Skip{members[i].segment->name, kBelowThreshold,
                                                 "it has too few neighbours of its size that it can be joined to"}));
    }
  }

  const PlanInput& input_;
  const std::optional<RetentionPolicy> retention_;
  const std::optional<MergeLevel> level_;
  Limits limits_;
  std::unordered_map<std::string_view, const UnfinishedSubtask*> claims_;  // By segment.
  StringMap expiring_;                                                     // From a segment to the filter's detail.
  Plan plan_;
};

}  // namespace

Result<Plan> Generate(const PlanInput& input) {
  TAMP_ASSIGN(const Config config, ParseConfig(input.task_config));
  if (config.enabled) return Planner(input, config).Run();
  Plan plan{.warnings = config.doubts};
  for (const auto& [name, segment] : input.table.segments)
    plan.skipped.push_back({name, kDisabled, "enabled is false"});
  return plan;
}

}  // namespace tamp::minor_compaction
