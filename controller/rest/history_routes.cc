#include <algorithm>

#include "common/archive/reader.h"
#include "common/base/json.h"
#include "controller/history.h"
#include "controller/leader.h"
#include "controller/rest/api.h"
#include "controller/rest/snapshot.h"

// A table as it is and as it was. The past is read from the deep store, away from the loop.
namespace tamp::controller {
namespace {

using http::Request;

constexpr Millis kPublishWait = std::chrono::seconds(3);
constexpr int64_t kDefaultHistory = 50;
constexpr int64_t kMaxHistory = 1000;

struct Published {
  std::string root;
  std::string name;
  int64_t head = -1;
  int64_t version = -1;
};

// Gives publishing a moment to reach `wanted`, so that callers find their own commits.
Result<Published> AwaitPublished(const Gate& gate, const std::string& name, int64_t wanted) {
  Published published;
  PendingStatus reached;
  TAMP_TRY(gate.WithLeader([&](Leader& leader) -> Status {
    TAMP_ASSIGN(const TableState* table, leader.tables.ResolveOne(name));
    published = {table->root, table->name(), table->version};
    leader.tables.publisher().WhenPublished(table->root, std::min(wanted, table->version),
                                            [give = reached.TakeGiver()] { give({}); });
    return {};
  }));
  std::ignore = reached.Wait(kPublishWait);
  TAMP_TRY(gate.Peek(
      [&](Leader& leader) { published.version = leader.tables.publisher().ProgressOf(published.root).version; }));
  return published;
}

Status CheckFilesRemain(DeepStore& store, const TableState& table) {
  TAMP_ASSIGN(const Listing listing, store.List(table.root));
  for (const auto& [name, segment] : table.segments) {
    if (StandingOf(segment, table.keys).live == 0) continue;
    if (std::ranges::binary_search(listing.files, segment.file, {}, &StoredFile::name)) continue;
    return NotFound("the file of its segment {} has been deleted", name);
  }
  return {};
}

Result<TableState> ReadEarlier(const Gate& gate, DeepStore& store, const std::string& name, int64_t version) {
  TAMP_ASSIGN(const Published published, AwaitPublished(gate, name, version));
  if (version > published.head) {
    return NotFound("table {} has no version {}: its latest is {}", published.name, version, published.head);
  }
  if (version > published.version) return Unavailable("version {} of {} is not published yet", version, published.name);
  const std::string context = fmt::format("version {} of {} cannot be read", version, published.name);
  TAMP_ASSIGN(TableState table, archive::ReadVersion(store, published.root, version).In(context));
  TAMP_TRY(CheckFilesRemain(store, table).In(context));
  return table;
}

Result<http::Response> GetSnapshot(const Gate& gate, DeepStore& store, const Request& request) {
  const std::string& name = request.params.at("name");
  TAMP_ASSIGN(const bool with_hidden_rows, request.QueryFlag("hiddenRows", false));
  TAMP_ASSIGN(const int64_t version, request.QueryInteger("version", 0));
  if (version < 0) return Invalid("version: {} is negative", version);
  Json reply;
  Publisher::Progress progress;
  TAMP_TRY(gate.WithLeader([&](Leader& leader) -> Status {
    TAMP_ASSIGN(const TableState* table, leader.tables.ResolveOne(name));
    progress = leader.tables.publisher().ProgressOf(table->root);
    if (!QueryText(request, "version") || version == table->version)
      reply = SnapshotOf(store, *table, with_hidden_rows);
    return {};
  }));
  if (reply.is_null()) {
    TAMP_ASSIGN(const TableState earlier, ReadEarlier(gate, store, name, version));
    reply = SnapshotOf(store, earlier, with_hidden_rows);
  }
  reply["publishedVersion"] = progress.version;
  if (!progress.problem.ok()) reply["publishProblem"] = progress.problem.message();
  return http::JsonResponse(reply);
}

Result<http::Response> GetHistory(const Gate& gate, DeepStore& store, const Request& request) {
  TAMP_ASSIGN(const int64_t limit, request.QueryInteger("limit", kDefaultHistory));
  if (limit < 1 || limit > kMaxHistory) return Invalid("limit: {} is not from 1 to {}", limit, kMaxHistory);
  TAMP_ASSIGN(const int64_t before, request.QueryInteger("before", INT64_MAX));
  if (before < 0) return Invalid("before: {} is negative", before);
  TAMP_ASSIGN(const bool config_only, request.QueryFlag("configOnly", false));
  TAMP_ASSIGN(const Published published, AwaitPublished(gate, request.params.at("name"), before - 1));
  const archive::HistoryRange range{std::min(before - 1, published.version), static_cast<size_t>(limit), config_only};
  TAMP_ASSIGN(const std::vector<ArchivedCommit> commits, archive::ReadHistory(store, published.root, range));
  Json entries = Json::array();
  for (const ArchivedCommit& commit : commits) entries.push_back(HistoryEntry(commit));
  return http::JsonResponse({{"table", published.name},
                             {"version", published.head},
                             {"publishedVersion", published.version},
                             {"commits", std::move(entries)}});
}

}  // namespace

void AddHistoryRoutes(const Api& api) {
  constexpr auto kVersion = IntegerParameter("version", "An earlier version; by default the latest");
  constexpr auto kHidden = FlagParameter("hiddenRows", "Give the positions of superseded and deleted rows");
  constexpr auto kLimit = IntegerParameter("limit", "At most this many commits");
  constexpr auto kBefore = IntegerParameter("before", "Only versions below this one");
  constexpr auto kConfigOnly = FlagParameter("configOnly", "Only changes to the config and the schema");
  api.AddWithStore(
      {"GET", "/tables/{name}/snapshot", "List the files of one version of a table", {param::kName, kVersion, kHidden}},
      GetSnapshot);
  api.AddWithStore(
      {"GET", "/tables/{name}/history", "List a table's commits", {param::kName, kLimit, kBefore, kConfigOnly}},
      GetHistory);
}

}  // namespace tamp::controller
