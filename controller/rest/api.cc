#include "controller/rest/api.h"

#include <algorithm>

#include "common/base/json.h"
#include "common/http/multipart.h"
#include "controller/leader.h"

namespace tamp::controller {
namespace {

constexpr size_t kMaxJsonBodyBytes = size_t{4} << 20;

Result<http::Response> Answer(const http::Request& request, const Gate& gate,
                              const std::function<Result<Json>(Leader&)>& handle) {
  Json reply;
  TAMP_TRY(OnBehalfOf(request, gate, [&](Leader& leader) -> Status {
    TAMP_ASSIGN(reply, handle(leader));
    return {};
  }));
  return http::JsonResponse(reply);
}

Result<std::string> BodyText(const http::Request& request) {
  TAMP_ASSIGN(const auto upload, http::OpenUpload(request));
  return http::ReadAll(*upload, kMaxJsonBodyBytes);
}

}  // namespace

void Api::Add(http::Route route, LeaderHandler handler) const {
  router.Add(std::move(route), [&gate = gate, handler = std::move(handler)](const http::Request& request) {
    return Answer(request, gate, [&](Leader& leader) { return handler(leader, request); });
  });
}

void Api::AddWithBody(http::Route route, BodyHandler handler, Around around) const {
  route.takes = Content::kJson;
  router.Add(std::move(route),
             [&gate = gate, handler = std::move(handler),
              around = std::move(around)](const http::Request& request) -> Result<http::Response> {
               TAMP_ASSIGN(const std::string text, BodyText(request));
               TAMP_ASSIGN(const Json body, ParseJsonObject(text));
               if (around.before) TAMP_TRY(around.before(request, body));
               Result<http::Response> response =
                   Answer(request, gate, [&](Leader& leader) { return handler(leader, request, body); });
               if (response.ok() && around.after) around.after(body);
               return response;
             });
}

void Api::AddPlanning(http::Route route, Planning planning) const {
  const bool has_body = route.takes == Content::kJson;
  router.Add(
      std::move(route),
      [&gate = gate, has_body, planning = std::move(planning)](const http::Request& request) -> Result<http::Response> {
        TAMP_ASSIGN(const std::string text, has_body ? BodyText(request) : std::string("{}"));
        TAMP_ASSIGN(const Json body, ParseJsonObject(text));
        std::vector<SourceFolder> folders;
        FolderLister list;
        // A request that is at fault gets its error from `plan`.
        TAMP_TRY(gate.Peek([&](Leader& leader) {
          if (auto found = planning.folders(leader, request, body); found.ok()) folders = std::move(*found);
          list = leader.term.outside.list_folder;
        }));
        const FolderViews views = ListFolders(list, folders);
        return Answer(request, gate, [&](Leader& leader) { return planning.plan(leader, request, body, views); });
      });
}

void Api::AddWithOptionalBodies(http::Route route, BodyHandler handler) const {
  if (route.method != "GET") route.takes = Content::kOptionalJson;
  router.Add(std::move(route),
             [&gate = gate, handler = std::move(handler)](const http::Request& request) -> Result<http::Response> {
               TAMP_ASSIGN(const std::string text, BodyText(request));
               TAMP_ASSIGN(const Json body, ParseJsonObject(Trim(text).empty() || Trim(text) == "null" ? "{}" : text));
               Json reply;
               TAMP_TRY(OnBehalfOf(request, gate, [&](Leader& leader) -> Status {
                 TAMP_ASSIGN(reply, handler(leader, request, body));
                 return {};
               }));
               return reply.is_null() ? http::Response() : http::JsonResponse(reply);
             });
}

void Api::AddWithStore(http::Route route, StoreHandler handler) const {
  router.Add(std::move(route), [&gate = gate, store = deep_store, handler = std::move(handler)](
                                   const http::Request& request) { return handler(gate, *store, request); });
}

Status OnBehalfOf(const http::Request& request, const Gate& gate, const std::function<Status(Leader&)>& use) {
  constexpr size_t kMaxAddressBytes = 64;
  // Anyone can send that header, so the peer is named too.
  const std::optional<std::string> first = Lookup(request.headers, kForwardedHeader);
  const std::string caller =
      first ? fmt::format("{} via {}", Printable(Prefix(*first, kMaxAddressBytes)), request.peer) : request.peer;
  return gate.WithLeader([&](Leader& leader) {
    leader.term.caller = caller;
    Status outcome = use(leader);
    leader.term.caller.clear();
    return outcome;
  });
}

Json StatusReply(std::string message) { return {{"status", std::move(message)}}; }

std::optional<std::string> QueryText(const http::Request& request, std::string_view name) {
  std::optional<std::string> text = request.Query(name);
  return text && !text->empty() ? text : std::nullopt;
}

Result<std::string> RequiredQuery(const http::Request& request, std::string_view name) {
  std::optional<std::string> text = QueryText(request, name);
  if (!text) return Invalid("the parameter {} is required", name);
  return std::move(*text);
}

Status RefuseOtherParameters(const http::Request& request, const std::vector<std::string_view>& known) {
  for (const auto& [name, value] : request.query) {
    if (std::ranges::count(known, name) == 0) return Invalid("unknown parameter {}", Quoted(name));
  }
  return {};
}

Result<std::optional<TableType>> QueryTableType(const http::Request& request) {
  const std::optional<std::string> text = QueryText(request, "type");
  if (!text) return std::optional<TableType>();
  TAMP_ASSIGN(const TableType type, ParseTableType(*text).In("type"));
  return std::optional(type);
}

Result<std::optional<Millis>> QueryPeriod(const http::Request& request, std::string_view name) {
  const std::optional<std::string> text = QueryText(request, name);
  if (!text) return std::optional<Millis>();
  TAMP_ASSIGN(const Millis period, ParsePeriod(*text).In(name));
  return std::optional(period);
}

}  // namespace tamp::controller
