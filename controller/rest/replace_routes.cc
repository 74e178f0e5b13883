#include <algorithm>

#include "common/base/json.h"
#include "common/model/replacement.h"
#include "controller/leader.h"
#include "controller/replacement_plan.h"
#include "controller/rest/api.h"

namespace tamp::controller {
namespace {

using http::Request;

constexpr const char* kEntryId = "segmentLineageEntryId";

Result<const TableState*> TableOfStatedType(Leader& leader, const Request& request) {
  TAMP_TRY(RequiredQuery(request, "type"));
  TAMP_ASSIGN(const auto tables, RequestedTables(leader, request));
  return tables.front();
}

// A misspelled list would count as an empty one, and change other segments than the caller means.
Status CheckBody(const Json& body, const std::vector<std::string_view>& lists) {
  for (const auto& [key, value] : body.items()) {
    if (key == "customMap") {
      if (!value.is_object() && !value.is_null()) return Invalid("customMap must be an object");
    } else if (std::ranges::count(lists, key) == 0) {
      return Invalid("unknown key {}", Quoted(key));
    }
  }
  return {};
}

Result<std::vector<std::string>> NamesIn(const Json& body, const char* key) {
  const auto list = body.find(key);
  if (list == body.end() || list->is_null()) return std::vector<std::string>();
  if (!list->is_array() ||
      !std::all_of(list->begin(), list->end(), [](const Json& name) { return name.is_string(); })) {
    return Invalid("{} must be an array of segment names", key);
  }
  return list->get<std::vector<std::string>>();
}

Result<Json> Start(Leader& leader, const Request& request, const Json& body) {
  TAMP_ASSIGN(const TableState* table, TableOfStatedType(leader, request));
  TAMP_ASSIGN(const bool force_cleanup, request.QueryFlag("forceCleanup", false));
  TAMP_TRY(CheckBody(body, {"segmentsFrom", "segmentsTo"}));
  TAMP_ASSIGN(std::vector<std::string> from, NamesIn(body, "segmentsFrom"));
  TAMP_ASSIGN(std::vector<std::string> to, NamesIn(body, "segmentsTo"));
  TAMP_ASSIGN(const std::string id, leader.replacements.Start(*table, std::move(from), std::move(to), force_cleanup));
  return Json{{kEntryId, id}};
}

Result<Json> End(Leader& leader, const Request& request, const Json& body) {
  TAMP_ASSIGN(const TableState* table, TableOfStatedType(leader, request));
  TAMP_ASSIGN(const std::string id, RequiredQuery(request, kEntryId));
  TAMP_ASSIGN(const bool cleanup, request.QueryFlag("cleanup", false));
  TAMP_TRY(CheckBody(body, {"segmentsTo"}));
  TAMP_ASSIGN(std::vector<std::string> kept, NamesIn(body, "segmentsTo"));
  TAMP_TRY(leader.replacements.End(*table, id, std::move(kept)));
  if (cleanup) {
    leader.replacements.Expire(*table);
    leader.retention.Run({table->root});
  }
  return Json();
}

Result<Json> Revert(Leader& leader, const Request& request, const Json& /*body*/) {
  TAMP_ASSIGN(const TableState* table, TableOfStatedType(leader, request));
  TAMP_ASSIGN(const std::string id, RequiredQuery(request, kEntryId));
  TAMP_ASSIGN(const bool force, request.QueryFlag("forceRevert", false));
  TAMP_TRY(leader.replacements.Revert(*table, id, force));
  return Json();
}

const char* StateName(ReplacementState state) {
  if (state == ReplacementState::kInProgress) return "IN_PROGRESS";
  return state == ReplacementState::kCompleted ? "COMPLETED" : "REVERTED";
}

Result<Json> Lineage(Leader& leader, const Request& request, const Json& /*body*/) {
  TAMP_ASSIGN(const TableState* table, TableOfStatedType(leader, request));
  if (table->replacements.empty()) return Json();
  Json entries;
  for (const auto& [id, entry] : table->replacements) {
    Json& view = entries[id];
    view["segmentsFrom"] = entry.from;
    view["segmentsTo"] = SegmentsTo(entry);
    view["state"] = StateName(entry.state);
    view["timestamp"] = EpochMs(entry.time);
    view["uploaded"] = entry.uploaded.size();
    view["keptUntilMs"] = EpochMs(KeptUntil(entry, table->config()));
  }
  return Json{{"tableNameWithType", table->name()}, {"lineageEntries", std::move(entries)}};
}

}  // namespace

void AddReplaceRoutes(const Api& api) {
  constexpr auto kStatedType = param::kType.Required();
  constexpr auto kEntry = TextParameter(kEntryId, "What startReplaceSegments gave").Required();
  constexpr auto kForceCleanup = FlagParameter("forceCleanup", "Revert unfinished replacements that are in the way");
  constexpr auto kCleanup = FlagParameter("cleanup", "Run retention on the table afterwards");
  constexpr auto kForceRevert = FlagParameter("forceRevert", "Revert even one that is in progress");
  api.AddWithBody({"POST",
                   "/segments/{name}/startReplaceSegments",
                   "Begin to replace segments",
                   {param::kName, kStatedType, kForceCleanup}},
                  Start);
  api.AddWithOptionalBodies({"POST",
                             "/segments/{name}/endReplaceSegments",
                             "Switch to a replacement's segments",
                             {param::kName, kStatedType, kEntry, kCleanup}},
                            End);
  api.AddWithOptionalBodies({"POST",
                             "/segments/{name}/revertReplaceSegments",
                             "Undo a replacement",
                             {param::kName, kStatedType, kEntry, kForceRevert}},
                            Revert);
  api.AddWithOptionalBodies(
      {"GET", "/segments/{name}/lineage", "List a table's replacements", {param::kName, kStatedType}}, Lineage);
}

}  // namespace tamp::controller
