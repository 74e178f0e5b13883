#include "controller/undelete_plan.h"

#include <algorithm>

#include "common/model/retention.h"
#include "common/model/time_format.h"
#include "common/model/undeletion.h"

namespace tamp::controller {
namespace {

using Keys = std::vector<std::string>;

std::optional<Instant> ReadTime(std::string_view text, Instant now) {
  if (const std::optional<int64_t> ms = ParseInteger(text)) {
    // Epoch seconds, or a date without its dashes, would reach back to 1970.
    return *ms == 0 || IsValidTime(FromEpochMs(*ms)) ? std::optional(FromEpochMs(*ms)) : std::nullopt;
  }
  if (const std::optional<int64_t> micros = ParseIsoMicros(text)) return FromEpochMs(FloorTo(*micros, 1000) / 1000);
  const Result<Millis> period = ParsePeriod(text);
  return period.ok() && *period > Millis(0) ? std::optional(now - *period) : std::nullopt;
}

Instant StartOf(const RetiredSegment& retired) { return retired.segment.time.value_or(TimeRange{}).start; }

Skip SkipFor(const std::string& key, Obstacle obstacle) {
  if (obstacle == Obstacle::kNameInUse) return {key, "NAME_IN_USE", "a later upload has its name"};
  if (obstacle == Obstacle::kTableChanged) {
    return {key, "TABLE_CHANGED", "the table's time column, keys or partitions have changed since it was removed"};
  }
  if (obstacle == Obstacle::kNotRecorded) {
    return {key, "NOT_RECORDED", "an earlier release removed it, and did not record which of its rows were live"};
  }
  return {key, "REPLACED", "a replacement, or a later upload of its name, has taken the place of its rows"};
}

std::optional<Skip> ReasonToLeave(const UndeleteInput& input, const std::optional<RetentionPolicy>& retention,
                                  const std::string& key) {
  const Segment& segment = input.table.retired.at(key).segment;
  if (input.being_loaded.contains(key)) return Skip{key, kBeingUndeleted, "another undelete is bringing it back"};
  if (const auto file = input.files.find(segment.file); file != input.files.end()) {
    if (!file->second) return Skip{key, "FILE_GONE", "its file is not in the deep store"};
    if (*file->second != segment.bytes) {
      return Skip{key, kFileDamaged,
                  fmt::format("its file has {} bytes, but was written with {}", *file->second, segment.bytes)};
    }
  }
  if (!retention || !IsPastRetention(segment, *retention, input.now)) return std::nullopt;
  return Skip{key, kPastRetention,
              fmt::format("it ends at {}, and the retention is {}", FormatIso(*AgeBasis(segment, *retention)),
                          FormatPeriod(retention->retention))};
}

std::vector<Keys> Pack(const TableState& table, const Keys& keys, size_t max_segments, int64_t max_rows) {
  std::vector<Keys> groups;
  int64_t rows = 0;
  for (const std::string& key : keys) {
    const int64_t more = table.retired.at(key).segment.rows;
    if (groups.empty() || groups.back().size() == max_segments || rows + more > max_rows) {
      groups.emplace_back();
      rows = 0;
    }
    groups.back().push_back(key);
    rows += more;
  }
  return groups;
}

// The table forgets a segment with its file, so these cannot be listed.
std::vector<std::string> WarningsOfForgotten(const UndeleteInput& input) {
  std::vector<std::string> warnings;
  const Millis kept_for = input.table.config().deleted_segments_retention;
  if (input.since < input.now - kept_for) {
    warnings.push_back(
        fmt::format("removed segments are kept for {} (deletedSegmentsRetentionPeriod), so those from before {} may "
                    "be gone, and are then not listed",
                    FormatPeriod(kept_for), FormatIso(input.now - kept_for)));
  }
  if (!input.table.condemned.empty()) {
    warnings.push_back(
        fmt::format("the sweeper is deleting {} file(s) of the table, and any segment among them is not listed",
                    input.table.condemned.size()));
  }
  return warnings;
}

}  // namespace

Result<Instant> ParseSince(std::string_view text, Instant now) {
  const std::optional<Instant> since = ReadTime(Trim(text), now);
  if (!since) {
    return Invalid(
        "{} is not a time: write one such as 2026-03-01T09:30:00Z, epoch milliseconds, or a period ago such as 2h",
        Quoted(text));
  }
  if (*since > now) return Invalid("{} is in the future: it is now {}", FormatIso(*since), FormatIso(now));
  return *since;
}

std::vector<std::string> RemovedSince(const TableState& table, Instant since) {
  Keys keys;
  for (const auto& [key, retired] : table.retired) {
    if (retired.removed_at >= since && !RowsWereKept(retired)) keys.push_back(key);
  }
  std::ranges::sort(keys, {}, [&](const std::string& key) {
    const RetiredSegment& retired = table.retired.at(key);
    return std::tuple(-retired.removed_in, -EpochMs(retired.removed_at), StartOf(retired), std::string_view(key));
  });
  return keys;
}

UndeletePlan PlanUndelete(const UndeleteInput& input, const UndeleteLimits& limits) {
  const TableState& table = input.table;
  const std::optional<RetentionPolicy> retention = RetentionPolicyOf(table.config(), input.cluster);
  const Keys keys = RemovedSince(table, input.since);
  const std::vector<std::optional<Obstacle>> obstacles = ObstaclesTo(table, keys);
  UndeletePlan plan{.warnings = WarningsOfForgotten(input)};
  Keys moved;
  Keys loaded;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (auto skip = obstacles[i] ? SkipFor(keys[i], *obstacles[i]) : ReasonToLeave(input, retention, keys[i])) {
      plan.skipped.push_back(std::move(*skip));
    } else {
      (NeedsLoad(table, table.retired.at(keys[i])) ? loaded : moved).push_back(keys[i]);
    }
  }
  if (!loaded.empty() && !table.segments.empty() && table.config().upsert && table.config().upsert->partial) {
    plan.warnings.emplace_back(
        "in a PARTIAL table, a key that was updated after the removal keeps only what those updates gave it");
  }
  // They take their row ids in this order, and a compaction joins those whose ids are neighbours.
  std::ranges::sort(moved, {}, [&](const std::string& key) {
    return std::pair(StartOf(table.retired.at(key)), std::string_view(key));
  });
  plan.commits = Pack(table, moved, limits.segments_per_commit, INT64_MAX);
  plan.loads = Pack(table, loaded, limits.segments_per_load, limits.rows_per_load);
  return plan;
}

Status CheckWorthwhile(const TableState& table, const UndeletePlan& plan) {
  for (const auto& [id, replacement] : table.replacements) {
    if (replacement.state == ReplacementState::kInProgress) {
      return Conflict("table {} is being replaced, by lineage entry {}: end or revert that first", table.name(), id);
    }
  }
  const auto count = [&](std::string_view reason) { return std::ranges::count(plan.skipped, reason, &Skip::reason); };
  if (!plan.commits.empty() || !plan.loads.empty() || count(kBeingUndeleted) > 0 || count(kPastRetention) == 0)
    return {};
  return Conflict(
      "the {} segment(s) that could come back are all past the retention of {}, which is {}, and would expire again at "
      "once: if that is a mistake, correct the retention first",
      count(kPastRetention), table.name(), FormatPeriod(table.config().retention.value_or(Millis(0))));
}

int64_t LiveRowsOf(const RetiredSegment& retired) {
  const std::optional<HiddenRows>& hidden = retired.hidden;
  return retired.segment.rows - (hidden ? hidden->superseded.size() + hidden->deletes.size() : 0);
}

}  // namespace tamp::controller
