#include "common/base/json.h"
#include "common/model/retention.h"
#include "controller/leader.h"
#include "controller/rest/api.h"
#include "controller/timeline.h"

namespace tamp::controller {
namespace {

constexpr size_t kMostSegmentsApart = 1000;

Result<Json> GetTimeline(Leader& leader, const http::Request& request) {
  TAMP_ASSIGN(const TableState* table, leader.tables.ResolveOne(request.params.at("name")));
  Json marks = Json::array();
  for (const TimelineMark& mark : Timeline(*table, kMostSegmentsApart)) {
    marks.push_back({{"name", mark.name},
                     {"mergeLevel", mark.merge_level ? Json(*mark.merge_level) : Json()},
                     {"startTimeMs", EpochMs(mark.time.start)},
                     {"endTimeMs", EpochMs(mark.time.end)},
                     {"datedByCreation", mark.dated_by_creation},
                     {"segments", mark.segments},
                     {"rows", mark.rows},
                     {"liveRows", mark.live_rows},
                     {"bytes", mark.bytes}});
  }
  const std::optional<RetentionPolicy> policy = RetentionPolicyOf(table->config(), leader.term.config);
  const Instant now = leader.term.Now();
  return Json{{"timeMs", EpochMs(now)},
              {"retentionEdgeMs", policy ? Json(EpochMs(now - policy->retention)) : Json()},
              {"marks", std::move(marks)}};
}

}  // namespace

void AddTimelineRoute(const Api& api) {
  api.Add({"GET", "/tables/{name}/timeline", "Get a table's segments by time and merge level", {param::kName}},
          GetTimeline);
}

}  // namespace tamp::controller
