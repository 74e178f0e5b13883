#include "plugins/merge_rollup/offline/generator.h"

#include <algorithm>
#include <unordered_map>

#include "common/model/moved_rows.h"
#include "common/model/retention.h"
#include "plugins/merge_rollup/offline/config.h"

namespace tamp::merge_rollup {
namespace {

// With the time check off a segment can hold any number. Keep the arithmetic in range.
Instant WithinRange(Instant time) {
  constexpr int64_t kLimit = int64_t{1} << 62;
  return std::clamp(time, FromEpochMs(-kLimit), FromEpochMs(kLimit));
}

// A segment that has rows to move.
struct Pending {
  const Segment* segment = nullptr;
  TimeRange time;  // Covers those rows.
};

class MovePlanner {
 public:
  MovePlanner(const PlanInput& input, const MoveConfig& config, const TableState& target)
      : input_(input),
        config_(config),
        target_(target),
        bucket_(*config.settings.bucket),
        plan_{.warnings = config.doubts} {
    const auto state = target.plugin_state.find(std::string_view(kMoveType));
    if (state != target.plugin_state.end()) {
      if (const auto ms = ParseInteger(Lookup(state->second, kMoveWatermarkKey).value_or("")))
        watermark_ = FromEpochMs(*ms);
      stored_remainders_ = ReadRemainders(Lookup(state->second, kRemaindersKey).value_or(""));
    }
    for (const UnfinishedSubtask& subtask : input.unfinished) {
      for (const std::string& name : subtask.spec->segments) claims_[name] = &subtask;
      if (subtask.task_type == kMoveType && !subtask.parked) busy_with_ = subtask.name;
    }
  }

  Plan Run() {
    FindPending();
    // Rows before the watermark are late, and have no window to wait for.
    Instant end = std::min(watermark_, FloorTo(input_.now - config_.buffer, bucket_));
    const std::optional<Instant> window = NextWindow();
    std::optional<Skip> wait = window ? ReasonToWait(*window) : std::nullopt;
    if (window && !wait) end = *window + bucket_;
    if (const std::optional<Skip> obstacle = ObstacleBefore(end)) {
      wait = obstacle;
      end = Instant::min();
    }
    Emit(end, wait);
    return std::move(plan_);
  }

 private:
  void FindPending() {
    size_t without_ids = 0;
    for (const auto& [name, segment] : input_.table.segments) {
      const RowIds ids = segment.ids();
      const auto claim = claims_.find(name);
      if (ids.empty() || !segment.time) {
        ++without_ids;
        plan_.skipped.push_back({name, "NO_ROW_IDS", "it was merged, so its rows cannot be told from moved ones"});
        continue;
      }
      const Segment*& newest = newest_[segment.partition.value_or(0)];
      if (newest == nullptr || newest->ids().back() < ids.back()) newest = &segment;
      if (MovedRowsOf(input_.table, segment, target_).size() == segment.rows) {
        plan_.skipped.push_back({name, "ALREADY_MOVED", "to " + target_.name()});
        continue;
      }
      const auto remainder = stored_remainders_.find(segment.file);
      const bool known = remainder != stored_remainders_.end();
      if (known) remainders_.insert(*remainder);
      const TimeRange time{WithinRange(known ? remainder->second : segment.time->start),
                           WithinRange(segment.time->end)};
      if (claim != claims_.end() && claim->second->parked) {
        plan_.skipped.push_back({name, kClaimed, fmt::format("by {}", claim->second->name)});
        parked_from_ = std::min(parked_from_, FloorTo(time.start, bucket_));
      } else {
        pending_.push_back({&segment, time});
      }
    }
    if (without_ids > 0) {
      plan_.warnings.push_back(
          fmt::format("{} segment(s) that {} wrote will not move, and it is not known which of their rows {} has",
                      without_ids, kTaskType, target_.name()));
    }
    std::ranges::sort(pending_, {}, [](const Pending& each) { return std::tie(each.time.start, each.segment->name); });
  }

  std::optional<Instant> NextWindow() const {
    const auto first = std::ranges::find_if(pending_, [&](const Pending& each) { return each.time.end >= watermark_; });
    if (first == pending_.end()) return std::nullopt;
    return FloorTo(std::max(first->time.start, watermark_), bucket_);
  }

  std::optional<Skip> ReasonToWait(Instant window) const {
    const Instant end = window + bucket_;
    if (end > input_.now - config_.buffer) return Skip{"", kWithinBuffer, "until " + FormatIso(end + config_.buffer)};
    if (RisksExpiry(end)) return std::nullopt;
    for (const auto& [partition, newest] : newest_) {
      const Instant idle_at = newest->created + std::max(config_.buffer, bucket_);
      if (newest->time->end < window || newest->time->end >= end || idle_at <= input_.now) continue;
      return Skip{"", "AWAITING_ROWS",
                  fmt::format("{} is its partition's newest segment and ends inside the window, so more rows may come; "
                              "it waits until {} at most",
                              newest->name, FormatIso(idle_at))};
    }
    return std::nullopt;
  }

  bool RisksExpiry(Instant end) const {
    const std::optional<RetentionPolicy> policy = RetentionPolicyOf(input_.table.config(), input_.cluster);
    const Instant soon = input_.now + std::max<Millis>(bucket_, std::chrono::days(1));
    return policy && std::ranges::any_of(pending_, [&](const Pending& each) {
             return each.time.start < end && IsPastRetention(*each.segment, *policy, soon);
           });
  }

  std::optional<Skip> ObstacleBefore(Instant end) const {
    if (!busy_with_.empty()) return Skip{"", "TABLE_BUSY", fmt::format("with {}", busy_with_)};
    for (const Pending& each : pending_) {
      const auto claim = claims_.find(each.segment->name);
      if (each.time.start < end && claim != claims_.end())
        return Skip{"", kClaimed, fmt::format("{} has {}", claim->second->name, each.segment->name)};
    }
    return std::nullopt;
  }

  void Emit(Instant end, const std::optional<Skip>& wait) {
    SubtaskSpec spec{.configs = ToSubtaskConfigs(config_.settings), .target_root = target_.root};
    for (const auto& [segment, time] : pending_) {
      if (time.start < end) {
        spec.segments.push_back(segment->name);
        remainders_.erase(segment->file);
      } else if (wait) {
        plan_.skipped.push_back({segment->name, wait->reason, wait->detail});
      } else {
        plan_.skipped.push_back({segment->name, kLaterRun, "a run moves one window"});
      }
    }
    if (spec.segments.empty()) return;
    spec.configs[kWindowStartKey] = std::to_string(EpochMs(FloorTo(pending_.front().time.start, bucket_)));
    spec.configs[kWindowEndKey] = std::to_string(EpochMs(end));
    spec.configs[kMoveWatermarkKey] = std::to_string(EpochMs(std::max(watermark_, std::min(end, parked_from_))));
    spec.configs[kRemaindersKey] = WriteRemainders(remainders_);
    plan_.subtasks.push_back(std::move(spec));
  }

  const PlanInput& input_;
  const MoveConfig& config_;
  const TableState& target_;
  const Millis bucket_;
  Plan plan_;
  Instant watermark_ = Instant::min();
  Instant parked_from_ = Instant::max();  // Later windows move, but the watermark stops here.
  Remainders stored_remainders_;
  std::unordered_map<std::string_view, const UnfinishedSubtask*> claims_;
  std::string_view busy_with_;
  std::vector<Pending> pending_;  // The earliest first.
  Remainders remainders_;         // Of those.
  std::map<int32_t, const Segment*> newest_;
};

}  // namespace

Result<Plan> PlanMove(const PlanInput& input) {
  TAMP_ASSIGN(const MoveConfig config, ParseMoveConfig(*input.table.definition, input.task_config));
  const std::string name = NameWithType(input.table.config().raw_name, TableType::kOffline);
  if (input.target == nullptr) {
    const std::string problem = fmt::format("rows move to {}, which does not exist", name);
    if (!input.table.segments.empty()) return Invalid("{}", problem);
    Plan plan{.warnings = config.doubts};
    plan.warnings.push_back(problem);
    return plan;
  }
  if (input.target->config().indexes_keys()) return Invalid("rows cannot move to {}, an upsert or dedup table", name);
  TAMP_TRY(FromSubtaskConfigs(*input.target->definition, ToSubtaskConfigs(config.settings)).In(name));
  return MovePlanner(input, config, *input.target).Run();
}

}  // namespace tamp::merge_rollup
