#include "common/model/replacement.h"

#include <algorithm>
#include <cctype>

namespace tamp {
namespace {

using enum ReplacementState;

constexpr size_t kMaxUploadNameBytes = 200;

bool Among(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

template <typename Test>
std::string FindStaged(const TableState& state, Test test) {
  for (const auto& [id, replacement] : state.replacements) {
    if (replacement.state == kInProgress && test(replacement)) return id;
  }
  return "";
}

std::string WholeTableReplacement(const TableState& state) {
  return FindStaged(state, [](const Replacement& replacement) { return replacement.whole_table; });
}

Result<const Replacement*> Find(const TableState& state, const std::string& id) {
  const auto found = state.replacements.find(id);
  if (found == state.replacements.end()) return NotFound("table {} has no lineage entry {}", state.name(), Quoted(id));
  return &found->second;
}

// Current segments that a staged replacement will take the place of have to stay as they are.
Status CheckFree(const TableState& state, const std::vector<std::string>& segments) {
  if (state.replacements.empty() || segments.empty()) return {};
  const std::set<std::string_view> wanted(segments.begin(), segments.end());
  for (const auto& [id, replacement] : state.replacements) {
    if (replacement.state != kInProgress) continue;
    for (const std::string& name : replacement.from) {
      if (wanted.contains(name)) return Conflict("segment {} is being replaced, by lineage entry {}", name, id);
    }
  }
  return {};
}

// Names in the current set and in backups, which a revert would bring back.
std::set<std::string_view> NamesInUse(const TableState& state) {
  std::set<std::string_view> names;
  const auto add = [&](const SegmentMap& set) {
    for (const auto& [name, segment] : set) names.insert({name, segment.uploaded_as});
  };
  add(state.segments);
  for (const auto& [id, replacement] : state.replacements) {
    add(replacement.segments);
    if (replacement.state == kInProgress) names.insert(replacement.to.begin(), replacement.to.end());
  }
  return names;
}

Status CheckStage(const TableState& state, const Commit& commit) {
  if (state.config().type != TableType::kOffline) return Invalid("only an OFFLINE table's segments can be replaced");
  if (commit.replace_from.empty() && commit.replace_to.empty()) {
    return Invalid("segmentsFrom and segmentsTo are both empty");
  }
  if (commit.set.empty() || state.replacements.contains(commit.set)) return Internal("the lineage id is not new");
  std::set<std::string_view> from;
  for (const std::string& name : commit.replace_from) {
    if (!state.segments.contains(name)) return Conflict("segmentsFrom: {} is not in the table", Quoted(name));
    if (!from.insert(name).second) return Invalid("segmentsFrom names {} twice", Quoted(name));
  }
  std::set<std::string_view> taken = NamesInUse(state);
  for (const std::string& name : commit.replace_to) {
    TAMP_TRY(CheckUploadName(name).In("segmentsTo"));
    if (!taken.insert(name).second) return Conflict("segmentsTo: the name {} is in use", Quoted(name));
  }
  if (!state.definition->keyed()) return CheckFree(state, commit.replace_from);
  if (const std::string other = FindStaged(state, [](const Replacement&) { return true; }); !other.empty()) {
    return Conflict("lineage entry {} is in progress: end or revert it first", other);
  }
  if (from.size() < state.segments.size()) {
    return Conflict("a table with a primary key is replaced whole, but segmentsFrom names {} of its {} segments",
                    from.size(), state.segments.size());
  }
  return {};
}

Status CheckSwitch(const TableState& state, const Commit& commit) {
  TAMP_ASSIGN(const Replacement* replacement, Find(state, commit.set));
  if (replacement->state != kInProgress) return Conflict("lineage entry {} is not in progress", commit.set);
  const std::set<std::string_view> planned(replacement->to.begin(), replacement->to.end());
  for (const std::string& name : commit.replace_to) {
    if (!planned.contains(name)) return Invalid("segmentsTo: {} is not part of the lineage entry", Quoted(name));
    if (!replacement->uploaded.contains(name)) return Conflict("segment {} has not been uploaded", Quoted(name));
  }
  const std::set<std::string_view> kept(commit.replace_to.begin(), commit.replace_to.end());
  if (state.config().indexes_keys() && kept.size() < replacement->uploaded.size()) {
    return Conflict(
        "segmentsTo cannot leave out an uploaded segment of an upsert table, as it may have superseded rows");
  }
  return {};
}

Status CheckRevert(const TableState& state, const Commit& commit) {
  TAMP_ASSIGN(const Replacement* replacement, Find(state, commit.set));
  if (replacement->state == kReverted) return Conflict("lineage entry {} was reverted already", commit.set);
  if (replacement->state == kInProgress) return {};
  if (state.purged_in > replacement->version) {
    return Conflict("rows were purged after lineage entry {} completed, and a revert could bring them back",
                    commit.set);
  }
  if (!replacement->whole_table) {
    for (const std::string& name : replacement->made) {
      if (!state.segments.contains(name))
        return Conflict("segment {} has since been merged, replaced or removed", name);
    }
    size_t segments = 0;
    for (const std::string& name : replacement->uploaded) segments += SegmentsNamed(state.segments, name).size();
    if (segments > replacement->made.size()) return Conflict("a later upload has added to the entry's segments");
    return CheckFree(state, replacement->made);
  }
  if (const std::string other = FindStaged(state, [](const Replacement&) { return true; }); !other.empty()) {
    return Conflict("lineage entry {} is in progress: revert it first", other);
  }
  if (state.keys.set != commit.set)
    return Conflict("the table was replaced again, by lineage entry {}", state.keys.set);
  if (state.keys.loaded_at > replacement->version) {
    return Conflict("rows were loaded after lineage entry {} completed, and a revert would lose them", commit.set);
  }
  return {};
}

// The segments that an upload makes are named after it, and may meet names of other uploads.
Status CheckNamesFree(const TableState& state, const Commit& commit) {
  const std::set<std::string_view> taken = NamesInUse(state);
  for (const Segment& segment : commit.added) {
    const bool own = Among(commit.removed, segment.name) || segment.name == commit.uploaded_as;
    if (!own && taken.contains(segment.name)) return Conflict("the segment name {} is in use", segment.name);
  }
  return {};
}

std::vector<Segment> TakeAll(SegmentMap& set) {
  std::vector<Segment> segments;
  segments.reserve(set.size());
  for (auto& [name, segment] : set) segments.push_back(std::move(segment));
  set.clear();
  return segments;
}

// Trades these current segments, or the whole current set, for the replacement's.
void Trade(TableState& state, Replacement& replacement, const std::vector<std::string>& outgoing) {
  const int64_t version = state.version + 1;
  for (auto& [name, segment] : replacement.segments) segment.arrived_in = version;
  if (replacement.whole_table) {
    std::swap(state.segments, replacement.segments);
    std::swap(state.keys, replacement.keys);
  } else {
    SegmentMap left;
    for (const std::string& name : outgoing) left.insert(state.segments.extract(name));
    state.segments.merge(replacement.segments);
    replacement.segments = std::move(left);
    state.keys.counted = false;
    state.keys.changed_at = version;
  }
  state.keys.epoch = replacement.keys.epoch = version;
}

std::vector<Segment> Switch(TableState& state, Replacement& replacement, const Commit& commit) {
  const std::set<std::string_view> kept(commit.replace_to.begin(), commit.replace_to.end());
  std::vector<Segment> left_out;
  for (Segment& segment : TakeAll(replacement.segments)) {
    if (kept.contains(segment.uploaded_as)) {
      replacement.made.push_back(segment.name);
      replacement.segments[replacement.made.back()] = std::move(segment);
    } else {
      left_out.push_back(std::move(segment));
      replacement.keys.counted = false;
      replacement.keys.changed_at = state.version + 1;
    }
  }
  replacement.uploaded = {commit.replace_to.begin(), commit.replace_to.end()};
  Trade(state, replacement, replacement.from);
  return left_out;
}

void Enter(ReplacementState next, Replacement& replacement, const TableState& state, const Commit& commit) {
  replacement.state = next;
  replacement.time = commit.time;
  replacement.version = state.version + 1;
}

}  // namespace

Status CheckUploadName(std::string_view name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; };
  if (!name.empty() && name.size() <= kMaxUploadNameBytes && name.front() != '.' &&
      std::ranges::all_of(name, allowed)) {
    return {};
  }
  return Invalid("{} cannot name a segment: use up to {} letters, digits, '_', '-' and '.', with no '.' first",
                 Quoted(name), kMaxUploadNameBytes);
}

std::vector<std::string> SegmentsNamed(const SegmentMap& set, std::string_view name) {
  std::vector<std::string> names;
  for (auto entry = set.lower_bound(name); entry != set.end() && entry->first.starts_with(name); ++entry) {
    if (entry->first == name || entry->second.uploaded_as == name) names.push_back(entry->first);
  }
  return names;
}

std::string ReplacementAwaiting(const TableState& state, std::string_view upload_name) {
  return FindStaged(state, [&](const Replacement& replacement) { return Among(replacement.to, upload_name); });
}

std::string ReplacementOf(const TableState& state, std::string_view segment) {
  return FindStaged(state, [&](const Replacement& replacement) { return Among(replacement.from, segment); });
}

std::vector<std::string> SegmentsTo(const Replacement& replacement) {
  std::vector<std::string> names = replacement.to;
  if (replacement.state == kCompleted)
    std::erase_if(names, [&](const std::string& name) { return !replacement.uploaded.contains(name); });
  return names;
}

Status CheckLoadTarget(const TableState& state, const std::string& set, const std::string& upload_name) {
  if (!set.empty()) {
    if (ReplacementAwaiting(state, upload_name) == set) return {};
    return Conflict("lineage entry {} is no longer in progress", set);
  }
  if (const std::string id = WholeTableReplacement(state); !id.empty()) {
    return Conflict("table {} is being replaced, by lineage entry {}: end or revert that first", state.name(), id);
  }
  if (upload_name.empty()) return {};
  for (const auto& [id, replacement] : state.replacements) {
    // An upload that comes too late for its replacement would otherwise join the rows that it was to replace.
    const bool switched_in = replacement.state == kCompleted && replacement.uploaded.contains(upload_name);
    const bool meant_for_it =
        !switched_in && Among(replacement.to, upload_name) && SegmentsNamed(state.segments, upload_name).empty();
    if (meant_for_it || !SegmentsNamed(replacement.segments, upload_name).empty()) {
      return Conflict("the name {} belongs to lineage entry {}{}", Quoted(upload_name), id,
                      replacement.state == kReverted ? ", which was reverted" : "");
    }
  }
  return {};
}

Status CheckReplacements(const TableState& state, const Commit& commit) {
  for (const std::string& id : commit.forgotten) TAMP_TRY(Find(state, id));
  switch (commit.operation) {
    case Operation::kStage:
      return CheckStage(state, commit);
    case Operation::kSwitch:
      return CheckSwitch(state, commit);
    case Operation::kRevert:
      return CheckRevert(state, commit);
    case Operation::kDrop:
      return {};
    case Operation::kLoad:
      TAMP_TRY(CheckLoadTarget(state, commit.set, commit.uploaded_as));
      if (!commit.uploaded_as.empty()) TAMP_TRY(CheckNamesFree(state, commit));
      [[fallthrough]];
    default:
      return commit.set.empty() ? CheckFree(state, commit.removed) : Status();
  }
}

std::vector<Segment> ApplyReplacements(TableState& state, const Commit& commit) {
  std::vector<Segment> leaving;
  if (commit.operation == Operation::kStage) {
    Replacement& staged = state.replacements[commit.set] = {.from = commit.replace_from,
                                                            .to = commit.replace_to,
                                                            .whole_table = state.definition->keyed(),
                                                            .keys = {.set = commit.set, .counted = true}};
    Enter(kInProgress, staged, state, commit);
  } else if (commit.operation == Operation::kLoad && !commit.set.empty()) {
    state.replacements.at(commit.set).uploaded.insert(commit.uploaded_as);
  } else if (commit.operation == Operation::kSwitch) {
    Replacement& replacement = state.replacements.at(commit.set);
    leaving = Switch(state, replacement, commit);
    Enter(kCompleted, replacement, state, commit);
  } else if (commit.operation == Operation::kRevert) {
    Replacement& replacement = state.replacements.at(commit.set);
    if (replacement.state == kCompleted) Trade(state, replacement, replacement.made);
    leaving = TakeAll(replacement.segments);
    replacement.keys = {.set = commit.set};
    Enter(kReverted, replacement, state, commit);
  }
  for (auto entry = state.replacements.begin(); entry != state.replacements.end();) {
    if (commit.operation != Operation::kDrop && !Among(commit.forgotten, entry->first)) {
      ++entry;
      continue;
    }
    std::ranges::move(TakeAll(entry->second.segments), std::back_inserter(leaving));
    entry = state.replacements.erase(entry);
  }
  return leaving;
}

}  // namespace tamp
