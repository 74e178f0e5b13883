#include "controller/history.h"

#include <algorithm>
#include <set>

#include "common/base/json.h"
#include "controller/secrets.h"

namespace tamp::controller {
namespace {

// A list of named things as an object, so that adding one does not seem to change those after it.
Json ByName(const Json& value) {
  const auto named = [](const Json& item) {
    return item.is_object() && item.contains("name") && item["name"].is_string();
  };
  if (!value.is_array() || !std::all_of(value.begin(), value.end(), named)) return value;
  Json items = Json::object();
  for (const Json& item : value) items[item["name"].get<std::string>()] = item;
  return items.size() == value.size() ? items : value;
}

void AddChanges(const std::string& path, const Json& before, const Json& after, Json& changes) {
  if (before == after) return;
  const Json old_items = ByName(before);
  const Json new_items = ByName(after);
  const auto shown = [&](const Json& value) { return path.starts_with("schema.") ? value : MaskedValue(path, value); };
  if (!old_items.is_object() || !new_items.is_object() || old_items == new_items || shown(after) == kSecretMask) {
    changes.push_back({{"path", path}, {"before", shown(before)}, {"after", shown(after)}});
    return;
  }
  std::set<std::string> keys;
  for (const Json* items : {&old_items, &new_items}) {
    for (const auto& [key, value] : items->items()) keys.insert(key);
  }
  for (const std::string& key : keys) {
    AddChanges(path.empty() ? key : fmt::format("{}.{}", path, key), old_items.value(key, Json()),
               new_items.value(key, Json()), changes);
  }
}

// What else a commit did, in a few words each.
std::vector<std::string> Notes(const Commit& commit) {
  std::vector<std::string> notes;
  const auto with_reason = [](const char* what, const std::string& why) {
    return why.empty() ? what : what + (": " + why);
  };
  if (commit.hold) notes.push_back(with_reason(commit.hold->held ? "put on hold" : "released", commit.hold->reason));
  if (commit.pause) notes.push_back(with_reason(commit.pause->paused ? "paused" : "resumed", commit.pause->comment));
  if (!commit.set.empty() && !commit.recount) notes.push_back("lineage entry " + commit.set);
  if (commit.recount) notes.emplace_back("keys recounted");
  const auto count = [&](size_t number, const char* what) {
    if (number > 0) notes.push_back(fmt::format("{} {}", number, what));
  };
  count(commit.undeleted.size(), "segment(s) undeleted");
  count(commit.forgotten.size(), "lineage entry(s) forgotten");
  count(commit.condemned.size() + commit.condemned_files.size(), "file(s) condemned");
  count(commit.purged.size(), "file(s) deleted");
  if (notes.empty() && commit.operation == Operation::kMaintain && !commit.positions.empty()) {
    notes.emplace_back("stream positions moved");
  }
  return notes;
}

}  // namespace

Json DefinitionChanges(const TableDefinition& before, const TableDefinition& after) {
  Json changes = Json::array();
  AddChanges("", Json::parse(before.config.document), Json::parse(after.config.document), changes);
  AddChanges("schema", Json::parse(before.schema.document), Json::parse(after.schema.document), changes);
  // Their values may be secrets.
  for (const auto& [name, value] : after.config.variables) {
    if (Lookup(before.config.variables, name).value_or(value) == value) continue;
    changes.push_back({{"path", fmt::format("${{{}}}", name)}, {"before", "(hidden)"}, {"after", "(hidden)"}});
  }
  return changes;
}

Json HistoryEntry(const ArchivedCommit& archived) {
  const Commit& commit = archived.commit;
  Json entry;
  entry["version"] = archived.version;
  entry["timeMs"] = EpochMs(commit.time);
  entry["operation"] = archived.version == 0 ? "CREATE" : OperationName(commit.operation);
  entry["author"] = commit.author;
  entry["caller"] = commit.caller.empty() ? Json() : Json(commit.caller);
  entry["taskType"] = commit.task_type.empty() ? Json() : Json(commit.task_type);
  entry["segmentsAdded"] = archived.segments_added;
  entry["segmentsRemoved"] = archived.segments_removed;
  entry["rowsGained"] = archived.live_rows_gained;
  entry["changes"] = archived.replaced && commit.definition ? DefinitionChanges(*archived.replaced, *commit.definition)
                                                            : Json::array();
  entry["notes"] = Notes(commit);
  return entry;
}

}  // namespace tamp::controller
