#include "common/base/json.h"
#include "controller/leader.h"
#include "controller/rest/api.h"
#include "controller/undelete.h"

namespace tamp::controller {
namespace {

Json ReplyOf(const UndeleteResult& result, Instant since, bool dry_run) {
  Json restored = Json::array();
  Json skipped = Json::array();
  for (const RemovedSegment& segment : result.segments) {
    Json entry{{"name", segment.name}, {"rows", segment.rows}, {"removedAtMs", EpochMs(segment.removed_at)}};
    if (!segment.reason.empty()) {
      entry["reason"] = segment.reason;
      entry["detail"] = segment.detail;
      entry["uri"] = segment.uri;
    }
    (segment.reason.empty() ? restored : skipped).push_back(std::move(entry));
  }
  return {{"table", result.table},
          {"sinceMs", EpochMs(since)},
          {"dryRun", dry_run},
          {"tableRestored", result.table_restored},
          {"rows", result.rows},
          {"segments", std::move(restored)},
          {"skipped", std::move(skipped)},
          {"warnings", result.warnings}};
}

Result<http::Response> PostUndelete(const Gate& gate, DeepStore& store, const http::Request& request) {
  TAMP_TRY(RefuseOtherParameters(request, {"since", "dryRun", "type"}));
  TAMP_ASSIGN(const std::optional<TableType> type, QueryTableType(request));
  TAMP_ASSIGN(const std::string since_text, RequiredQuery(request, "since"));
  TAMP_ASSIGN(const bool dry_run, request.QueryFlag("dryRun", false));
  UndeleteSurvey survey;
  TAMP_TRY(gate.WithLeader([&](Leader& leader) -> Status {
    TAMP_ASSIGN(const Instant since, ParseSince(since_text, leader.term.Now()).In("since"));
    TAMP_ASSIGN(survey, SurveyRemoved(leader, request.params.at("name"), since, type));
    return {};
  }));
  TAMP_TRY(LookUpFiles(store, survey));

  // The reply may come after this request has given up on the metastore.
  const auto result = std::make_shared<UndeleteResult>();
  PendingStatus ended;
  TAMP_TRY(OnBehalfOf(request, gate, [&](Leader& leader) {
    return Undelete(leader, survey, dry_run, [result, give = ended.TakeGiver()](const Result<UndeleteResult>& outcome) {
      if (outcome.ok()) *result = *outcome;
      give(outcome.status());
    });
  }));
  TAMP_TRY(ended.Wait(std::nullopt));
  return http::JsonResponse(ReplyOf(*result, survey.since, dry_run));
}

}  // namespace

void AddUndeleteRoutes(const Api& api) {
  constexpr auto kSince = TextParameter("since", "How far back to go: a period or an instant").Required();
  api.router.Add({"POST",
                  "/tables/{name}/undelete",
                  "Bring back a deleted table or removed segments",
                  {param::kName, param::kType, kSince, param::kDryRun}},
                 [&gate = api.gate, store = api.deep_store](const http::Request& request) {
                   return PostUndelete(gate, *store, request);
                 });
}

}  // namespace tamp::controller
