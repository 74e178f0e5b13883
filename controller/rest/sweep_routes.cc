#include "common/base/json.h"
#include "controller/leader.h"
#include "controller/rest/api.h"

namespace tamp::controller {
namespace {

using http::Request;

// A deleted table's files can be held and swept too.
Result<const TableState*> RequestedTable(Leader& leader, const Request& request) {
  const std::string& name = request.params.at("name");
  TAMP_ASSIGN(const std::optional<TableType> type, QueryTableType(request));
  if (const TableState* table = leader.tables.FindByRoot(name)) return table;
  Result<const TableState*> live = leader.tables.ResolveOne(name, type);
  if (live.status().code() != Code::kNotFound) return live;
  const std::vector<const TableState*> deleted = leader.tables.Deleted(name, type);
  return deleted.empty() ? live : OnlyDeleted(name, deleted);
}

Json HoldReply(const TableState& table) {
  const TableHold& hold = table.hold;
  return {{"table", table.name()},
          {"held", hold.held},
          {"reason", hold.held ? Json(hold.reason) : Json()},
          {"sinceMs", hold.held ? Json(EpochMs(hold.time)) : Json()}};
}

Result<Json> GetHold(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const TableState* table, RequestedTable(leader, request));
  return HoldReply(*table);
}

Result<Json> PutHold(Leader& leader, const Request& request, const Json& body) {
  TAMP_TRY(RefuseOtherParameters(request, {"type", "reason"}));
  std::optional<std::string> reason = QueryText(request, "reason");
  for (const auto& [key, value] : body.items()) {
    if (key != "reason") return Invalid("unknown key {}", Quoted(key));
    if (!value.is_string() || reason) return Invalid("give the reason once, as a string");
    reason = value.get<std::string>();
  }
  TAMP_ASSIGN(const TableState* table, RequestedTable(leader, request));
  TAMP_TRY(leader.admin.Hold(*table, reason.value_or("")));
  return HoldReply(*table);
}

Result<Json> DeleteHold(Leader& leader, const Request& request) {
  TAMP_TRY(RefuseOtherParameters(request, {"type"}));
  TAMP_ASSIGN(const TableState* table, RequestedTable(leader, request));
  TAMP_TRY(leader.admin.Release(*table));
  return HoldReply(*table);
}

Json Describe(const FileTotal& total) { return {{"files", total.files}, {"bytes", total.bytes}}; }

Json Describe(const SweptFile& file) {
  return {{"path", file.path}, {"kind", KindName(file.kind)}, {"bytes", file.bytes.value_or(0)}};
}

Json Describe(const KeptFile& kept) {
  Json file = Describe(kept.file);
  file["reason"] = ReasonName(kept.reason);
  file["untilMs"] = kept.until ? Json(EpochMs(*kept.until)) : Json();
  return file;
}

template <typename Entry>
Json Describe(const FileTally<Entry>& tally) {
  Json reply = Describe(tally.total);
  reply["byKind"] = Json::object();
  for (const auto& [kind, total] : tally.by_kind) reply["byKind"][std::string(KindName(kind))] = Describe(total);
  reply["listed"] = Json::array();
  for (const Entry& entry : tally.listed) reply["listed"].push_back(Describe(entry));
  return reply;
}

Result<http::Response> Sweep(const Gate& gate, const Request& request) {
  TAMP_TRY(RefuseOtherParameters(request, {"type", "dryRun"}));
  TAMP_ASSIGN(const bool dry_run, request.QueryFlag("dryRun", false));
  PendingStatus ended;
  const auto report = std::make_shared<SweepReport>();
  Json reply;
  TAMP_TRY(OnBehalfOf(request, gate, [&](Leader& leader) -> Status {
    TAMP_ASSIGN(const TableState* table, RequestedTable(leader, request));
    reply = {{"table", table->name()}, {"dryRun", dry_run}, {"held", table->hold.held}};
    const auto answer = [report, give = ended.TakeGiver()](const Result<SweepReport>& outcome) {
      if (outcome.ok()) *report = *outcome;
      give(outcome.status());
    };
    dry_run ? leader.sweeper.DryRun(table->root, answer)
            : leader.sweeper.Sweep(table->root, Sweeper::Reach::kEverything, answer);
    return {};
  }));
  TAMP_TRY(ended.Wait(std::nullopt));
  reply["deleted"] = Describe(report->deleted);
  reply["kept"] = Describe(report->kept);
  return http::JsonResponse(reply);
}

}  // namespace

void AddSweepRoutes(const Api& api) {
  api.Add({"GET", "/tables/{name}/hold", "Get a table's hold", {param::kName, param::kType}}, GetHold);
  api.AddWithOptionalBodies(
      {"PUT",
       "/tables/{name}/hold",
       "Keep a table's files from being deleted",
       {param::kName, param::kType, TextParameter("reason", "Why; it may come in the body instead")}},
      PutHold);
  api.Add({"DELETE", "/tables/{name}/hold", "Release a table's hold", {param::kName, param::kType}}, DeleteHold);
  api.router.Add({"POST",
                  "/tables/{name}/sweep",
                  "Delete the files that a table no longer needs",
                  {param::kName, param::kType, param::kDryRun}},
                 [&gate = api.gate](const Request& request) { return Sweep(gate, request); });
}

}  // namespace tamp::controller
