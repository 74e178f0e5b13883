#include <algorithm>
#include <set>

#include "common/base/json.h"
#include "controller/leader.h"
#include "controller/rest/api.h"

namespace tamp::controller {
namespace {

using http::Request;

Result<Json> UpdateConfigs(Leader& leader, const Request& /*request*/, const Json& body) {
  TAMP_ASSIGN(ClusterConfig config, ToStringMap(body));
  for (const auto& [key, value] : leader.term.config) {
    if (!body.contains(key)) config[key] = value;
  }
  TAMP_ASSIGN(const std::vector<std::string> warnings, leader.admin.SetClusterConfig(std::move(config)));
  Json reply = StatusReply("Updated cluster config.");
  if (!warnings.empty()) reply["warnings"] = warnings;
  return reply;
}

Result<Json> DeleteConfig(Leader& leader, const Request& request) {
  const std::string& key = request.params.at("key");
  ClusterConfig config = leader.term.config;
  config.erase(key);
  TAMP_TRY(leader.admin.SetClusterConfig(std::move(config)));
  return StatusReply("Deleted cluster config: " + key);
}

Result<Json> ListInstances(Leader& leader, const Request& request) {
  const std::optional<std::string> tag = QueryText(request, "tag");
  std::set<std::string> names;
  for (const auto& [session, minion] : leader.dispatcher.minions()) {
    if (!tag || std::ranges::count(minion.tags, *tag) > 0) names.insert(minion.name);
  }
  return Json{{"instances", names}};
}

Result<Json> GetInstance(Leader& leader, const Request& request) {
  const std::string& name = request.params.at("id");
  for (const auto& [session, minion] : leader.dispatcher.minions()) {
    if (minion.name != name) continue;
    return Json{{"instanceName", name}, {"hostName", minion.host},
                {"enabled", true},      {"port", std::to_string(minion.port)},
                {"tags", minion.tags},  {"pools", nullptr},
                {"slots", minion.slots}};
  }
  return NotFound("instance {} does not exist", Quoted(name));
}

Result<Json> MinionStatus(Leader& leader, const Request& request) {
  const std::string status = ToUpper(QueryText(request, "status").value_or("ONLINE"));
  if (status != "ONLINE" && status != "DRAINED" && status != "OFFLINE") {
    return Invalid("status: {} is not ONLINE, DRAINED or OFFLINE", Quoted(status));
  }
  const std::map<std::string, int> running = leader.dispatcher.RunningByMinion();
  Json minions = Json::array();
  for (const auto& [session, minion] : leader.dispatcher.minions()) {
    if (status != "ONLINE") break;
    minions.push_back({{"instanceId", minion.name},
                       {"host", minion.host},
                       {"port", minion.port},
                       {"runningTaskCount", running.at(session)},
                       {"status", status}});
  }
  return Json{{"currentMinionCount", minions.size()}, {"minionStatus", minions}};
}

}  // namespace

void AddClusterRoutes(const Api& api) {
  api.Add("GET", "/cluster/configs", [](Leader& leader, const Request&) { return Json(leader.term.config); });
  api.AddWithBody("POST", "/cluster/configs", UpdateConfigs);
  api.Add("DELETE", "/cluster/configs/{key}", DeleteConfig);
  api.Add("GET", "/cluster/info",
          [](Leader& leader, const Request&) { return Json{{"clusterName", leader.cluster_id}}; });
  api.Add("GET", "/instances", ListInstances);
  api.Add("GET", "/instances/{id}", GetInstance);
  api.Add("GET", "/minions/status", MinionStatus);
}

}  // namespace tamp::controller
