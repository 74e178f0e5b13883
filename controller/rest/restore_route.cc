#include "common/base/json.h"
#include "controller/leader.h"
#include "controller/rest/api.h"
#include "controller/restore.h"

namespace tamp::controller {
namespace {

using http::Request;

Json Describe(const DeepStore& store, const FoundTable& found, bool dry_run) {
  Json entry;
  entry["location"] = store.Uri(found.root);
  entry["status"] = !found.problem.ok() ? "FAILED" : dry_run ? "RESTORABLE" : "RESTORED";
  if (!found.problem.ok()) entry["error"] = found.problem.message();
  const TableState& table = found.head.publication.table;
  if (!table.definition) return entry;
  int64_t rows = 0;
  for (const auto& [name, segment] : table.segments) rows += StandingOf(segment, table.keys).live;
  entry["table"] = table.name();
  entry["version"] = table.version;
  entry["timeMs"] = EpochMs(found.head.time);
  entry["deleted"] = table.dropped;
  entry["segments"] = table.segments.size();
  entry["rows"] = rows;
  entry["keyCount"] = CurrentSet(table).KeyCount(*table.definition);
  entry["missingFiles"] = found.missing_files;
  entry["unnamedFiles"] = found.unnamed_files;
  return entry;
}

Status RestoreOne(const Gate& gate, DeepStore& store, const Request& request, const FoundTable& found, bool dry_run) {
  std::string id;
  TAMP_TRY(gate.WithLeader([&](Leader& leader) {
    id = leader.term.ids.ShortId();
    return CheckRestore(leader, found.head.publication.table);
  }));
  if (dry_run) return {};
  TAMP_ASSIGN(const CheckpointRecord checkpoint, PrepareRestore(store, found.head.publication, id));
  return OnBehalfOf(request, gate, [&](Leader& leader) { return Restore(leader, found, checkpoint); });
}

// A location, as a reply gives it, stands for its folder.
std::vector<std::string> WantedTables(const DeepStore& store, const Request& request) {
  const std::string prefix = store.Uri("") + "/";
  std::vector<std::string> wanted = request.QueryAll("table");
  for (std::string& name : wanted) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
    if (name.ends_with('/')) name.pop_back();
  }
  return wanted;
}

Result<http::Response> PostRestore(const Gate& gate, DeepStore& store, const Request& request) {
  TAMP_TRY(RefuseOtherParameters(request, {"table", "dryRun"}));
  TAMP_ASSIGN(const bool dry_run, request.QueryFlag("dryRun", false));
  std::set<std::string> known;
  TAMP_TRY(gate.WithLeader([&](Leader& leader) {
    std::ranges::move(leader.tables.Roots(), std::inserter(known, known.end()));
    return Status();
  }));
  TAMP_ASSIGN(std::vector<FoundTable> tables, FindTables(store, known, WantedTables(store, request)));
  Json entries = Json::array();
  StringMap roots_by_name;
  for (FoundTable& found : tables) {
    if (found.problem.ok()) found.problem = RestoreOne(gate, store, request, found, dry_run);
    if (const TableState& table = found.head.publication.table; found.problem.ok() && !table.dropped) {
      const std::string& first = roots_by_name.emplace(table.name(), found.root).first->second;
      if (first != found.root) found.problem = Conflict("a table of that name was written later, in {}", first);
    }
    entries.push_back(Describe(store, found, dry_run));
  }
  return http::JsonResponse({{"tables", std::move(entries)}});
}

}  // namespace

void AddRestoreRoute(const Api& api) {
  api.router.Add({"POST",
                  "/restore",
                  "Rebuild tables from the deep store",
                  {http::RepeatedParameter("table", "Only these tables"), param::kDryRun}},
                 [&gate = api.gate, store = api.deep_store](const Request& request) {
                   return PostRestore(gate, *store, request);
                 });
}

}  // namespace tamp::controller
