#include <algorithm>
#include <array>
#include <set>

#include "common/base/json.h"
#include "controller/leader.h"
#include "controller/rest/api.h"

namespace tamp::controller {
namespace {

using http::Request;

// In the order of MinionMode.
constexpr std::array<std::string_view, 3> kModeNames{"ONLINE", "DRAINED", "OFFLINE"};
constexpr std::array<std::string_view, 3> kModeVerbs{"enable", "drain", "disable"};

// As in Pinot, where this is how a drain works.
std::vector<std::string> ShownTags(const Fleet& fleet, const std::string& session) {
  if (fleet.ModeOf(session) == MinionMode::kDrained) return {"minion_drained"};
  return fleet.TagsOf(session);
}

Result<std::string> SessionOfInstance(const Leader& leader, const std::string& name) {
  for (const auto& [session, minion] : leader.fleet.minions()) {
    if (minion.name == name) return session;
  }
  return NotFound("instance {} does not exist", Quoted(name));
}

// One that is away is known for as long as something is set for it.
Result<MinionControls> ControlsOfInstance(const Leader& leader, const std::string& name) {
  if (!leader.controls.record().minions.contains(name)) TAMP_TRY(SessionOfInstance(leader, name));
  return leader.controls.OfMinion(name);
}

Result<Json> ListInstances(Leader& leader, const Request& request) {
  const std::optional<std::string> tag = QueryText(request, "tag");
  std::set<std::string> names;
  for (const auto& [session, minion] : leader.fleet.minions()) {
    if (!tag || std::ranges::count(ShownTags(leader.fleet, session), *tag) > 0) names.insert(minion.name);
  }
  return Json{{"instances", names}};
}

Result<Json> GetInstance(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const std::string session, SessionOfInstance(leader, request.params.at("id")));
  const MinionRecord& minion = leader.fleet.minions().at(session);
  return Json{{"instanceName", minion.name},
              {"hostName", minion.host},
              {"enabled", leader.fleet.ModeOf(session) != MinionMode::kDisabled},
              {"port", std::to_string(minion.port)},
              {"tags", ShownTags(leader.fleet, session)},
              {"pools", nullptr},
              {"slots", minion.slots}};
}

Result<Json> SetInstanceState(Leader& leader, const Request& request) {
  const std::string& name = request.params.at("id");
  TAMP_ASSIGN(const std::string state, RequiredQuery(request, "state"));
  const auto* verb = std::ranges::find(kModeVerbs, ToLower(state));
  if (verb == kModeVerbs.end()) return Invalid("state: {} is not enable, disable or drain", Quoted(state));
  TAMP_ASSIGN(MinionControls controls, ControlsOfInstance(leader, name));
  controls.mode = static_cast<MinionMode>(verb - kModeVerbs.begin());
  leader.controls.SetMinion(name, std::move(controls));
  return StatusReply(fmt::format("Request to {} instance {} is successful", *verb, name));
}

Result<Json> UpdateTags(Leader& leader, const Request& request) {
  const std::string& name = request.params.at("id");
  TAMP_ASSIGN(const std::string tags, RequiredQuery(request, "tags"));
  TAMP_ASSIGN(MinionControls controls, ControlsOfInstance(leader, name));
  controls.tags = SplitCommaList(tags);
  if (controls.tags.empty()) return Invalid("tags: give at least one");
  leader.controls.SetMinion(name, std::move(controls));
  return StatusReply("Updated tags of instance " + name);
}

Result<Json> DropInstance(Leader& leader, const Request& request) {
  const std::string& name = request.params.at("id");
  TAMP_TRY(ControlsOfInstance(leader, name));
  if (SessionOfInstance(leader, name).ok()) return Conflict("instance {} is live: stop it first", Quoted(name));
  leader.controls.SetMinion(name, {});
  return StatusReply("Dropped instance " + name);
}

Result<Json> MinionStatus(Leader& leader, const Request& request) {
  const std::string wanted = ToUpper(QueryText(request, "status").value_or(""));
  if (!wanted.empty() && std::ranges::count(kModeNames, wanted) == 0) {
    return Invalid("status: {} is not ONLINE, DRAINED or OFFLINE", Quoted(wanted));
  }
  Json minions = Json::array();
  for (Json& minion : MinionsJson(leader)) {
    if (wanted.empty() || minion["status"] == wanted) minions.push_back(std::move(minion));
  }
  return Json{{"currentMinionCount", minions.size()}, {"minionStatus", minions}};
}

}  // namespace

Json MinionsJson(const Leader& leader) {
  std::map<std::string, int> running;
  for (const Subtask* subtask : leader.queue.Running()) ++running[subtask->minion_session];
  Json minions = Json::array();
  for (const auto& [session, minion] : leader.fleet.minions()) {
    minions.push_back({{"instanceId", minion.name},
                       {"host", minion.host},
                       {"port", minion.port},
                       {"runningTaskCount", running[session]},
                       {"status", kModeNames.at(static_cast<size_t>(leader.fleet.ModeOf(session)))},
                       {"slots", minion.slots},
                       {"tags", leader.fleet.TagsOf(session)}});
  }
  return minions;
}

void AddInstanceRoutes(const Api& api) {
  constexpr auto kId = InPath("id", "A minion's name, such as Minion_host_9514");
  constexpr auto kState = TextParameter("state", "enable, drain or disable").Required();
  constexpr auto kTags = TextParameter("tags", "The new tags, separated by commas").Required();
  constexpr auto kStatus = TextParameter("status", "Only those that are ONLINE, DRAINED or OFFLINE");
  api.Add({"GET", "/instances", "List the live minions", {TextParameter("tag", "Only those with this tag")}},
          ListInstances);
  api.Add({"GET", "/instances/{id}", "Describe a minion", {kId}}, GetInstance);
  api.Add({"DELETE", "/instances/{id}", "Forget a minion that is not live", {kId}}, DropInstance);
  api.Add({"PUT", "/instances/{id}/state", "Enable, drain or disable a minion", {kId, kState}}, SetInstanceState);
  api.Add({"PUT", "/instances/{id}/updateTags", "Replace a minion's tags", {kId, kTags}}, UpdateTags);
  api.Add({"GET", "/minions/status", "List the live minions with their states", {kStatus}}, MinionStatus);
}

}  // namespace tamp::controller
