#include "common/model/undeletion.h"

#include <algorithm>
#include <set>
#include <utility>

#include "common/model/key_spread.h"

namespace tamp {
namespace {

using enum Operation;

bool WasDeleted(const RetiredSegment& retired) {
  return retired.removed_by == kDelete || retired.removed_by == kExpire || retired.removed_by == kDrop;
}

// The names that the table's sets hold or await.
class Names {
 public:
  explicit Names(const TableState& state) {
    for (const auto& [name, segment] : state.segments) Add(segment);
    for (const auto& [id, replacement] : state.replacements) {
      for (const auto& [name, segment] : replacement.segments) Add(segment);
      if (replacement.state == ReplacementState::kInProgress) {
        segments_.insert(replacement.to.begin(), replacement.to.end());
      }
    }
  }

  bool Take(const Segment& segment) {
    if (segments_.contains(segment.name) || segments_.contains(segment.uploaded_as)) return false;
    // The segments that one upload made share its name.
    const auto upload = uploads_.find(segment.uploaded_as.empty() ? segment.name : segment.uploaded_as);
    if (upload != uploads_.end() && upload->second != segment.created) return false;
    Add(segment);
    return true;
  }

 private:
  void Add(const Segment& segment) {
    segments_.insert(segment.name);
    if (!segment.uploaded_as.empty()) uploads_[segment.uploaded_as] = segment.created;
  }

  std::set<std::string_view> segments_;
  std::map<std::string_view, Instant> uploads_;  // To when it was loaded.
};

std::optional<Obstacle> ObstacleInRecord(const TableState& state, const RetiredSegment& retired) {
  if (retired.removed_by == kDefine) return Obstacle::kTableChanged;
  if (!WasDeleted(retired)) return Obstacle::kReplaced;
  if (retired.hidden) return std::nullopt;
  // A deleted table's staged and backup sets are removed with it.
  if (retired.removed_in >= 0) return Obstacle::kReplaced;
  if (state.config().upsert || retired.removed_by == kDrop) return Obstacle::kNotRecorded;
  return std::nullopt;
}

bool Any(const RetiredSegment& /*retired*/) { return true; }

template <typename Test>
void Outdate(TableState& state, Operation by, Test test) {
  for (auto& [key, retired] : state.retired) {
    if (!WasDeleted(retired) || !test(retired)) continue;
    retired.removed_by = by;
    retired.hidden.reset();
  }
}

// A table that had no time column has segments with no times, which fit any.
bool KeepsTimes(const TableDefinition& table, const TableDefinition& next) {
  const FieldSpec* before = table.time_field();
  const FieldSpec* after = next.time_field();
  return before == nullptr || (after != nullptr && after->name == before->name &&
                               after->time_format->canonical() == before->time_format->canonical());
}

void OutdateByDefinition(TableState& state, const TableDefinition& next) {
  const TableDefinition& table = *state.definition;
  if (OutdatesRemoved(table, next)) {
    Outdate(state, kDefine, Any);
  } else if (table.config.upsert && !next.config.upsert) {
    Outdate(state, kDefine, [](const RetiredSegment& retired) { return !retired.hidden; });
  }
}

// An empty table follows its topic to another number of partitions, after which a key may go to another one.
bool SpreadsKeysAnew(const TableState& state, const Commit& commit) {
  if (!state.segments.empty() || state.retired.empty() || !state.config().indexes_keys()) return false;
  return std::ranges::any_of(commit.positions, [&](const auto& entry) {
    auto [topic, after] = entry;
    const auto known = state.streams.positions.find(topic);
    if (known != state.streams.positions.end()) after.insert(known->second.begin(), known->second.end());
    return !after.empty() && CountPresent(after) != KeySpread(state, topic);
  });
}

// A replacement of some segments speaks for all the time that they and their successors span.
void OutdateBySpan(TableState& state, const Replacement& replacement) {
  TimeRange span{Instant::max(), Instant::min()};
  const auto cover = [&](const Segment& segment) {
    const TimeRange time = segment.time.value_or(TimeRange{Instant::min(), Instant::max()});
    span = {std::min(span.start, time.start), std::max(span.end, time.end)};
  };
  for (const std::string& name : replacement.from) cover(state.segments.at(name));
  for (const auto& [name, segment] : replacement.segments) cover(segment);
  Outdate(state, kSwitch, [&](const RetiredSegment& retired) {
    const std::optional<TimeRange>& time = retired.segment.time;
    return !time || (time->start <= span.end && span.start <= time->end);
  });
}

// Its neighbours may have been joined across its old ids.
void GiveFreshIds(TableState& state, Segment& segment) {
  RowIds former = segment.ids();
  segment.kept_ids = {};
  segment.first_row_id.reset();
  if (segment.merge_level) return;
  const int32_t id_space = segment.partition.value_or(TableState::kNoPartition);
  int64_t& next = state.next_row_id[id_space];
  if (state.config().type == TableType::kRealtime && !former.empty())
    state.renumbered.push_back({id_space, next, std::move(former)});
  segment.first_row_id = std::exchange(next, next + segment.rows);
}

}  // namespace

bool RowsWereKept(const RetiredSegment& retired) {
  return retired.removed_by == kRewrite || retired.removed_by == kLoad;
}

std::vector<std::optional<Obstacle>> ObstaclesTo(const TableState& state, const std::vector<std::string>& keys) {
  Names names(state);
  std::vector<std::optional<Obstacle>> obstacles;
  for (const std::string& key : keys) {
    const RetiredSegment& retired = state.retired.at(key);
    std::optional<Obstacle>& obstacle = obstacles.emplace_back(ObstacleInRecord(state, retired));
    if (!obstacle && !names.Take(retired.segment)) obstacle = Obstacle::kNameInUse;
  }
  return obstacles;
}

bool NeedsLoad(const TableState& state, const RetiredSegment& retired) {
  return state.config().indexes_keys() || retired.hidden.value_or(HiddenRows()) != HiddenRows();
}

RowIds RowsLeftBehind(const TableState& state, const RetiredSegment& retired) {
  if (!retired.hidden) return {};
  // Only an upsert table can hold a delete.
  return state.config().upsert ? retired.hidden->superseded : retired.hidden->superseded | retired.hidden->deletes;
}

Status CheckUndeletion(const TableState& state, const std::vector<std::string>& keys, Operation by) {
  if (keys.empty()) return {};
  if (by != kUndelete && by != kLoad) return Internal("a {} commit cannot undelete segments", OperationName(by));
  std::set<std::string_view> seen;
  for (const std::string& key : keys) {
    const auto found = state.retired.find(key);
    if (found == state.retired.end() || !seen.insert(key).second) {
      return Conflict("segment {} is no longer among the removed ones", key);
    }
    if (by == kUndelete && NeedsLoad(state, found->second)) {
      return Conflict("the rows of segment {} can come back only through a load", key);
    }
  }
  const std::vector<std::optional<Obstacle>> obstacles = ObstaclesTo(state, keys);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (obstacles[i] == Obstacle::kNameInUse) return Conflict("the name of segment {} is in use again", keys[i]);
    if (obstacles[i]) return Conflict("segment {} can no longer be undeleted", keys[i]);
  }
  return {};
}

void ApplyUndeletion(TableState& state, const Commit& commit) {
  for (const std::string& key : commit.undeleted) {
    RetiredSegment retired = std::move(state.retired.extract(key).mapped());
    Segment segment = std::move(retired.segment);
    if (commit.operation == kLoad) {
      // The file is the only copy of the rows that lost to newer ones, so it goes no sooner than it would have.
      const Instant due = retired.removed_at + retired.keep_for.value_or(state.config().deleted_segments_retention);
      const Millis keep_for = std::max(due - commit.time, state.config().replaced_segments_retention);
      state.retired[key] = {std::move(segment), kLoad, commit.time, keep_for, state.version + 1};
      continue;
    }
    GiveFreshIds(state, segment);
    segment.arrived_in = state.version + 1;
    const std::string name = segment.name;
    state.segments[name] = std::move(segment);
  }
}

bool OutdatesRemoved(const TableDefinition& table, const TableDefinition& next) {
  return !KeepsTimes(table, next) || (next.config.indexes_keys() && table.KeyScheme() != next.KeyScheme());
}

void OutdateRemoved(TableState& state, const Commit& commit) {
  if (commit.definition && state.definition) OutdateByDefinition(state, *commit.definition);
  if (SpreadsKeysAnew(state, commit)) Outdate(state, kDefine, Any);
  // A merge would free the name, and the rows of both uploads could then be in the table.
  if (!commit.uploaded_as.empty() && commit.set.empty() && !state.config().indexes_keys()) {
    Outdate(state, kSwitch,
            [&](const RetiredSegment& retired) { return retired.segment.uploaded_as == commit.uploaded_as; });
  }
  if (commit.operation != kSwitch && commit.operation != kRevert) return;
  const Replacement& replacement = state.replacements.at(commit.set);
  if (!replacement.whole_table) {
    if (commit.operation == kSwitch) OutdateBySpan(state, replacement);
  } else if (commit.operation == kSwitch || replacement.state == ReplacementState::kCompleted) {
    Outdate(state, commit.operation, Any);
  }
}

}  // namespace tamp
