#include "cli/lineage.h"

#include <map>

#include "cli/reports.h"
#include "common/base/json.h"

namespace tamp::cli {
namespace {

std::string EntryQuery(const std::string& id) { return "&segmentLineageEntryId=" + PercentEncode(id); }

}  // namespace

std::string LineageClient::Path(std::string_view route, std::string_view query) const {
  return fmt::format("/segments/{}{}?type={}{}", PercentEncode(table_), route, table_.substr(table_.rfind('_') + 1),
                     query);
}

Result<Json> LineageClient::Entries() const {
  TAMP_ASSIGN(const Json lineage, WithRetries(patience_, [&] { return api_.Get(Path("/lineage")); }));
  std::multimap<int64_t, Json> by_age;
  for (const auto& entry : Field(lineage, "lineageEntries").items()) {
    by_age.emplace(NumberField(entry.value(), "timestamp"), entry.value())->second["id"] = entry.key();
  }
  Json entries = Json::array();
  for (auto& [time, entry] : by_age) entries.push_back(std::move(entry));
  return entries;
}

Result<std::string> LineageClient::StateOf(const std::string& id) const {
  TAMP_ASSIGN(const Json entries, Entries());
  for (const Json& entry : entries) {
    if (TextField(entry, "id") == id) return TextField(entry, "state");
  }
  return std::string();
}

Result<std::vector<std::string>> LineageClient::CurrentSegments() const {
  TAMP_ASSIGN(const Json by_type, WithRetries(patience_, [&] { return api_.Get(Path("")); }));
  return TextListField(by_type.empty() ? Json() : by_type.front(), table_.substr(table_.rfind('_') + 1).c_str());
}

Result<std::string> LineageClient::Start(const std::vector<std::string>& from,
                                         const std::vector<std::string>& to) const {
  Json body;
  body["segmentsFrom"] = from;
  body["segmentsTo"] = to;
  bool unanswered = false;
  const Result<Json> reply = WithRetries(patience_, [&] {
    Result<Json> answer = api_.Post(Path("/startReplaceSegments"), DumpJson(body));
    unanswered |= answer.status().code() == Code::kUnavailable;
    return answer;
  });
  if (reply.ok()) return TextField(*reply, "segmentLineageEntryId");
  if (!unanswered) return reply.status();
  TAMP_ASSIGN(const Json entries, Entries());
  for (const Json& entry : entries) {
    if (TextListField(entry, "segmentsTo") == to) return TextField(entry, "id");
  }
  return reply.status();
}

Status LineageClient::End(const std::string& id) const {
  return WithRetries(patience_, [&] { return api_.Post(Path("/endReplaceSegments", EntryQuery(id))).status(); });
}

Status LineageClient::Revert(const std::string& id, bool even_in_progress) const {
  const std::string path =
      Path("/revertReplaceSegments", fmt::format("{}&forceRevert={}", EntryQuery(id), even_in_progress));
  bool unanswered = false;
  Status outcome = WithRetries(patience_, [&] {
    Status answer = api_.Post(path).status();
    unanswered |= answer.code() == Code::kUnavailable;
    return answer;
  });
  if (outcome.ok() || !unanswered || outcome.code() == Code::kUnavailable) return outcome;
  TAMP_ASSIGN(const std::string state, StateOf(id));
  return state == "REVERTED" ? Status() : outcome;
}

}  // namespace tamp::cli
