#include "cli/documents.h"

#include "cli/client_commands.h"
#include "cli/output.h"
#include "cli/reports.h"
#include "cli/settings_file.h"
#include "common/base/json.h"

namespace tamp::cli {

Result<Document> ReadDocument(const std::string& path, const char* name_key) {
  Document document{.label = Quoted(path)};
  TAMP_ASSIGN(document.text, ReadSmallFile(path));
  TAMP_ASSIGN(Json json, ParseJsonObject(document.text).In(document.label));
  // GET /tables/NAME puts each config under its type.
  if (!json.contains("tableName") && (json.contains("OFFLINE") || json.contains("REALTIME"))) {
    if (json.size() > 1) return Invalid("{} holds more than one table's config: give each a file", document.label);
    json = Json(json.front());
    document.text = json.dump();
  }
  document.is_table = json.contains("tableName");
  document.name = TextField(json, name_key != nullptr ? name_key : document.is_table ? "tableName" : "schemaName");
  if (document.name.empty())
    return Invalid("{} has no {}", document.label, name_key != nullptr ? name_key : "tableName or schemaName");
  const std::string type = ToUpper(TextField(json, "tableType"));
  if (!type.empty() && WithoutTypeSuffix(document.name) == document.name) document.name += "_" + type;
  return document;
}

Status Accepted(const Document& document, const Result<Json>& reply) {
  if (!reply.ok())
    return reply.status().code() == Code::kUnavailable ? reply.status() : reply.status().In(document.label);
  for (const auto& key : Field(*reply, "unrecognizedProperties").items()) {
    Warn(fmt::format("{}: {} is not a known key, and has no effect", document.label, Quoted(key.key())));
  }
  for (const std::string& warning : TextListField(*reply, "warnings")) Warn(document.label + ": " + warning);
  return {};
}

Status UpdateConfig(const ApiClient& api, const Document& table, bool force) {
  const std::string path = fmt::format("/tables/{}{}", PercentEncode(table.name), force ? "?force=true" : "");
  return WithFlagFor("force=true", "--force", Accepted(table, api.Put(path, table.text)));
}

}  // namespace tamp::cli
