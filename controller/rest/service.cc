#include "controller/rest/service.h"

#include <thread>

#include "common/http/client.h"
#include "controller/follower.h"
#include "controller/rest/api.h"

namespace tamp::controller {
namespace {

constexpr Millis kLeaderWait = std::chrono::seconds(10);
constexpr Millis kLeaderPoll{20};
constexpr Millis kForwardTimeout = std::chrono::minutes(1);
constexpr Millis kLongForwardTimeout = std::chrono::hours(24);
constexpr Metric kLeads{"tamp_leader", "1 on the lead controller, and 0 on a standby."};

Status NoLeader(const std::string& why = "") {
  return Unavailable("no controller leads the cluster at the moment{}{}", why.empty() ? "" : ": ", why);
}

bool Serves(const Gate::Role& role) { return role.leads || role.other_leader_url; }

// An election takes a moment, which is better waited out than reported.
Gate::Role AwaitLeader(const Gate& gate) {
  const auto deadline = std::chrono::steady_clock::now() + kLeaderWait;
  Gate::Role role = gate.role();
  for (; !role.stopped && !Serves(role) && std::chrono::steady_clock::now() < deadline; role = gate.role()) {
    std::this_thread::sleep_for(kLeaderPoll);
  }
  return role;
}

// Such a route tells nothing of the cluster's data.
bool IsPublic(const http::Request& request) {
  const std::string path = Join(request.path, "/");
  return request.path.empty() || request.path.front() == "console" || path == "health" || path == "health/liveness";
}

bool IsAboutThisProcess(const http::Request& request) {
  const std::string path = Join(request.path, "/");
  return path == "metrics" || path.starts_with("metrics/") || path == "openapi.json" || path == "uptime" ||
         path == "start-time";
}

// Any other route that is added in this shape needs an admin too, until it is named here.
bool ReadsRows(const http::Request& request) {
  const std::vector<std::string>& path = request.path;
  return path.size() == 3 && path[0] == "segments" && path[2] != "zkmetadata" && path[2] != "lineage";
}

bool MayTakeLong(const http::Request& request) {
  const std::string path = Join(request.path, "/");
  return path == "ingestFromFile" || path == "ingestFromURI" || path == "segments" || path == "v2/segments" ||
         path == "restore" || path.ends_with("/sweep") || path.ends_with("/undelete") || path.ends_with("/plan") ||
         path == "tasks/schedule" || path == "tasks/execute";
}

http::Response Forward(const http::Request& request, const std::string& leader_url, const Gate& gate,
                       const Peers& peers) {
  // Two controllers that each take the other for the leader must not pass a request back and forth.
  if (request.headers.contains(kForwardedHeader)) return http::ErrorResponse(NoLeader());
  http::Call call{.method = request.method == "HEAD" ? "GET" : request.method,
                  .url = leader_url + request.target,
                  .headers = {{kForwardedHeader, request.peer}},
                  .timeout = MayTakeLong(request) ? kLongForwardTimeout : kForwardTimeout,
                  .abandon = [&] { return gate.role().other_leader_url != leader_url; }};
  for (const char* name : {"content-type", "content-disposition", "idempotency-key", "if-match", "upload_type"}) {
    if (const auto value = Lookup(request.headers, name)) call.headers[name] = *value;
  }
  if (request.method == "POST" || request.method == "PUT") call.body = request.body;
  Result<http::Response> response = peers.SendFor(request, std::move(call));
  return response.ok() ? std::move(*response) : http::ErrorResponse(response.status().In("forwarding to the leader"));
}

}  // namespace

http::Role RoleNeededFor(const http::Request& request) {
  const std::string path = Join(request.path, "/");
  // Pinot runs periodic tasks on a GET.
  if ((request.method != "GET" && request.method != "HEAD") || path == "periodictask/run") return http::Role::kAdmin;
  if (ReadsRows(request)) return http::Role::kAdmin;
  return IsPublic(request) ? http::Role::kNone : http::Role::kRead;
}

RestService::RestService(Gate gate, std::shared_ptr<DeepStore> deep_store, const Metrics& metrics,
                         VariableLookup variables, Peers peers, sources::Rules sources)
    : gate_(gate), peers_(std::move(peers)) {
  const Api api{router_,
                gate_,
                std::move(deep_store),
                std::move(variables),
                peers_,
                std::move(sources),
                [this](http::Request request) { return Serve(std::move(request)); }};
  for (const auto add : {AddTableRoutes,   AddSegmentRoutes, AddDownloadRoute,  AddIngestRoutes,   AddReplaceRoutes,
                         AddTaskRoutes,    AddControlRoutes, AddInstanceRoutes, AddScheduleRoutes, AddClusterRoutes,
                         AddKeyRoutes,     AddStreamRoutes,  AddHealthRoutes,   AddSweepRoutes,    AddUndeleteRoutes,
                         AddHistoryRoutes, AddRestoreRoute,  AddOverviewRoutes, AddTimelineRoute,  AddConsoleRoutes})
    add(api);

  router_.Add(
      {"GET", "/health", "Say whether this controller leads, or knows who does", {}, Content::kNone, Content::kText},
      [this](const http::Request&) -> Result<http::Response> {
        if (!Serves(gate_.role())) return NoLeader();
        return http::TextResponse("OK");
      });
  router_.Add({"GET", "/metrics", "Get this process's metrics, for Prometheus", {}, Content::kNone, Content::kText},
              [this, &metrics](const http::Request&) {
                std::vector<GaugeReading> gauges;
                const bool leads = gate_.Peek([&](const Leader& leader) { gauges = ReadGauges(leader); }).ok();
                if (!leads) {
                  gate_.PeekFollower([&](const Follower& follower) {
                    for (const TableState* table : follower.Named()) AddKeyGauges(*table, "follower", gauges);
                  });
                }
                gauges.push_back({kLeads, {}, leads ? 1.0 : 0.0});
                return http::Response{.content_type = kMetricsContentType, .body = metrics.Render(gauges)};
              });
}

http::Response RestService::Serve(http::Request request) const {
  if (IsPublic(request) || IsAboutThisProcess(request)) return router_.Dispatch(std::move(request));
  // Ignoring the header would act on another table than the caller means.
  if (const std::string database = Lookup(request.headers, "database").value_or("");
      !database.empty() && database != "default") {
    return http::ErrorResponse(Invalid("the database header is not supported: write the table as database.table"));
  }
  if (const http::Route* route = router_.Find(request);
      route != nullptr && route->method == "GET" && route->pattern == kDownloadPattern) {
    return router_.Dispatch(std::move(request));
  }
  const Gate::Role role = AwaitLeader(gate_);
  if (role.leads) return router_.Dispatch(std::move(request));
  return role.other_leader_url ? Forward(request, *role.other_leader_url, gate_, peers_)
                               : http::ErrorResponse(NoLeader(role.obstacle));
}

}  // namespace tamp::controller
