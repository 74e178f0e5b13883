#include "common/base/json.h"
#include "controller/leader.h"
#include "controller/rest/api.h"
#include "controller/secrets.h"

namespace tamp::controller {
namespace {

using http::Request;

Result<Json> UpdateConfigs(Leader& leader, const Request& /*request*/, Json body) {
  TAMP_TRY(Unmask(body, leader.term.config));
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

}  // namespace

void AddClusterRoutes(const Api& api) {
  api.Add({"GET", "/cluster/configs", "Get the cluster's settings", {}},
          [](Leader& leader, const Request&) { return Masked(leader.term.config); });
  api.AddWithBody({"POST", "/cluster/configs", "Merge keys into the cluster's settings", {}}, UpdateConfigs);
  api.Add({"DELETE", "/cluster/configs/{key}", "Remove a cluster setting", {InPath("key", "The setting")}},
          DeleteConfig);
  api.Add({"GET", "/cluster/info", "Get the cluster's id", {}},
          [](Leader& leader, const Request&) { return Json{{"clusterName", leader.cluster_id}}; });
}

}  // namespace tamp::controller
