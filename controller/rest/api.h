#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/json_fwd.h"
#include "common/deepstore/deep_store.h"
#include "common/http/router.h"
#include "common/metrics/metrics.h"
#include "common/model/table_state.h"
#include "common/plugin/source_work.h"
#include "controller/rest/gate.h"
#include "controller/rest/parameters.h"
#include "controller/rest/peers.h"
#include "controller/rest/source_files.h"

namespace tamp::controller {

struct Task;

// A standby sets it, to the address of whoever sent the request.
inline constexpr const char* kForwardedHeader = "tamp-forwarded";

// Any controller serves it from the deep store, so that no file passes from one to another.
inline constexpr const char* kDownloadPattern = "/segments/{name}/{segment}";

// What the route files share.
struct Api {
  // Runs on the loop, so it must not block.
  using LeaderHandler = std::function<Result<Json>(Leader&, const http::Request&)>;
  // The same, for a request whose body is a JSON object: as it is, or as one multipart file.
  using BodyHandler = std::function<Result<Json>(Leader&, const http::Request&, const Json& body)>;
  // Runs on the request's own thread.
  using StoreHandler = std::function<Result<http::Response>(const Gate&, DeepStore&, const http::Request&)>;

  http::Router& router;
  const Gate& gate;
  std::shared_ptr<DeepStore> deep_store;
  VariableLookup variables;
  Peers peers;
  sources::Rules sources;
  // Serves a request as if it had just arrived, so on a standby the leader answers it.
  std::function<http::Response(http::Request)> serve;

  void Add(http::Route route, LeaderHandler handler) const;
  // These run away from the loop, and the reply waits for them.
  struct Around {
    std::function<Status(const http::Request&, const Json& body)> before;  // Its error is the reply.
    std::function<void(const Json& body)> after;                           // After a success.
  };
  void AddWithBody(http::Route route, BodyHandler handler, Around around = {}) const;
  // For a request that plans. The folders that `folders` names are listed away from the loop, before `plan` runs.
  struct Planning {
    std::function<Result<std::vector<SourceFolder>>(Leader&, const http::Request&, const Json& body)> folders;
    std::function<Result<Json>(Leader&, const http::Request&, const Json& body, const FolderViews&)> plan;
  };
  void AddPlanning(http::Route route, Planning planning) const;
  // No body reads as an empty object, and a null reply is sent as no body.
  void AddWithOptionalBodies(http::Route route, BodyHandler handler) const;
  void AddWithStore(http::Route route, StoreHandler handler) const;
};

void AddTableRoutes(const Api& api);
void AddSegmentRoutes(const Api& api);
void AddDownloadRoute(const Api& api);
void AddIngestRoutes(const Api& api);
void AddReplaceRoutes(const Api& api);
void AddTaskRoutes(const Api& api);
void AddControlRoutes(const Api& api);
void AddInstanceRoutes(const Api& api);
void AddScheduleRoutes(const Api& api);
void AddClusterRoutes(const Api& api);
void AddKeyRoutes(const Api& api);
void AddStreamRoutes(const Api& api);
void AddHealthRoutes(const Api& api);
void AddSweepRoutes(const Api& api);
void AddUndeleteRoutes(const Api& api);
void AddHistoryRoutes(const Api& api);
void AddRestoreRoute(const Api& api);
void AddOverviewRoutes(const Api& api);
void AddTimelineRoute(const Api& api);
void AddConsoleRoutes(const Api& api);

struct TableSize {
  int64_t rows = 0;
  int64_t live_rows = 0;
  int64_t bytes = 0;
};
TableSize SizeOf(const TableState& table);

// Replies that the overview takes in.
Json TargetsJson(const Leader& leader);
Json MinionsJson(const Leader& leader);
Json PauseStatus(const Leader& leader, const TableState& table);

std::vector<GaugeReading> ReadGauges(const Leader& leader);
void AddKeyGauges(const TableState& table, const char* replica_type, std::vector<GaugeReading>& gauges);
void AddStreamGauges(const Leader& leader, const TableState& table, std::vector<GaugeReading>& gauges);
void AddTaskGauges(const Leader& leader, std::vector<GaugeReading>& gauges);
void AddHealthGauges(const Leader& leader, std::vector<GaugeReading>& gauges);
void AddAuditGauges(const TableState& table, std::vector<GaugeReading>& gauges);

// Blocks until the leader has had a new look at each topic that the table reads, or for a few seconds at most.
void AwaitLook(const Gate& gate, const std::string& table_name);

// Gate::WithLeader, for a request: the commits that `use` makes record who sent it.
Status OnBehalfOf(const http::Request& request, const Gate& gate, const std::function<Status(Leader&)>& use);

// {"status": message}
Json StatusReply(std::string message);
// An empty value counts as absent.
std::optional<std::string> QueryText(const http::Request& request, std::string_view name);
Result<std::string> RequiredQuery(const http::Request& request, std::string_view name);
// For deletions, where a misspelled parameter would widen what goes.
Status RefuseOtherParameters(const http::Request& request, const std::vector<std::string_view>& known);
Result<std::optional<TableType>> QueryTableType(const http::Request& request);
Result<std::optional<Millis>> QueryPeriod(const http::Request& request, std::string_view name);
// The tables that the route's {name} and the `type` parameter choose.
Result<std::vector<const TableState*>> RequestedTables(Leader& leader, const http::Request& request);
// The route's {task}.
Result<const Task*> RequestedTask(Leader& leader, const http::Request& request);

}  // namespace tamp::controller
