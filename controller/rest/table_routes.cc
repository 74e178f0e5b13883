#include <algorithm>
#include <set>

#include "common/base/json.h"
#include "common/delta/schema.h"
#include "controller/leader.h"
#include "controller/rest/api.h"
#include "controller/secrets.h"

namespace tamp::controller {
namespace {

using http::Request;

Result<Json> WithUnrecognized(Json reply, const std::string& unrecognized) {
  TAMP_ASSIGN(reply["unrecognizedProperties"], ParseJson(unrecognized));
  reply["unrecognizedProperties"] = Masked(std::move(reply["unrecognizedProperties"]));
  return reply;
}

std::vector<std::string> WarningsForReaders(Leader& leader, const Schema& next) {
  std::vector<std::string> warnings;
  for (const TableType type : {TableType::kOffline, TableType::kRealtime}) {
    const TableState* table = leader.tables.Find(NameWithType(next.name, type));
    if (table == nullptr || table->segments.empty()) continue;
    std::ranges::move(delta::SchemaChangeWarnings(*table->definition, {next, table->config()}),
                      std::back_inserter(warnings));
  }
  return warnings;
}

Result<Json> StoreSchema(Leader& leader, const Request& request, const Schema& schema) {
  TAMP_ASSIGN(const bool force, request.QueryFlag("force", false));
  const std::vector<std::string> warnings = WarningsForReaders(leader, schema);
  TAMP_TRY(leader.admin.PutSchema(schema, force));
  Json reply = StatusReply(schema.name + " successfully added");
  if (!warnings.empty()) reply["warnings"] = warnings;
  return WithUnrecognized(std::move(reply), schema.unrecognized);
}

Result<Json> PostSchema(Leader& leader, const Request& request, const Json& body) {
  TAMP_ASSIGN(const Schema schema, ParseSchema(body));
  TAMP_ASSIGN(const bool replace, request.QueryFlag("override", true));
  if (!replace && leader.admin.FindSchema(schema.name).ok())
    return Conflict("schema {} already exists", Quoted(schema.name));
  return StoreSchema(leader, request, schema);
}

Result<Json> PutSchema(Leader& leader, const Request& request, const Json& body) {
  const std::string& name = request.params.at("name");
  TAMP_TRY(leader.admin.FindSchema(name));
  TAMP_ASSIGN(const Schema schema, ParseSchema(body));
  if (schema.name != name) return Invalid("schemaName {} does not match {}", Quoted(schema.name), Quoted(name));
  return StoreSchema(leader, request, schema);
}

Result<Json> ValidateSchema(Leader& /*leader*/, const Request& /*request*/, const Json& body) {
  TAMP_ASSIGN(const Schema schema, ParseSchema(body));
  TAMP_ASSIGN(Json document, ParseJson(schema.document));
  return WithUnrecognized(std::move(document), schema.unrecognized);
}

Result<Json> ListSchemas(Leader& leader, const Request& /*request*/) {
  Json names = Json::array();
  for (const auto& [name, schema] : leader.admin.schemas()) names.push_back(name);
  return names;
}

Result<Json> GetSchema(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const Schema* schema, leader.admin.FindSchema(request.params.at("name")));
  return ParseJson(schema->document);
}

Result<Json> DeleteSchema(Leader& leader, const Request& request) {
  const std::string& name = request.params.at("name");
  TAMP_TRY(leader.admin.DeleteSchema(name));
  return StatusReply(fmt::format("Schema {} deleted", name));
}

// That of the table which `config` is for; null if there is none yet.
Result<Json> StoredConfig(Leader& leader, const Json& config) {
  const auto text = [&](const char* key) { return ScalarText(config.value(key, Json())).value_or(""); };
  const Result<TableType> type = ParseTableType(text("tableType"));
  const TableState* table =
      type.ok() ? leader.tables.Find(NameWithType(SplitTableName(text("tableName")).raw, *type)) : nullptr;
  return table == nullptr ? Json() : ParseJson(table->config().document);
}

bool ChecksTasks(const Request& request) {
  return std::ranges::none_of(
      SplitCommaList(request.Query("validationTypesToSkip").value_or("")),
      [](const std::string& skipped) { return EqualsIgnoreCase(skipped, "TASK") || EqualsIgnoreCase(skipped, "ALL"); });
}

Result<DefinitionPtr> ReadDefinition(Leader& leader, const Request& request, Json body,
                                     const VariableLookup& variables) {
  TAMP_ASSIGN(const Json stored, StoredConfig(leader, body));
  TAMP_TRY(Unmask(body, stored));
  TAMP_ASSIGN(TableConfig config, ParseTableConfig(body, variables));
  return leader.admin.Define(std::move(config), ChecksTasks(request));
}

// What else is wrong with the request is for its handler to say.
Status InspectTasks(const Gate& gate, const VariableLookup& variables, const Request& request, const Json& body) {
  DefinitionPtr table;
  PluginSet plugins;
  std::shared_ptr<stream::Clusters> streams;
  const Status read = gate.WithLeader([&](Leader& leader) -> Status {
    plugins = leader.term.plugins;
    streams = leader.term.outside.streams;
    TAMP_ASSIGN(table, ReadDefinition(leader, request, body, variables));
    return {};
  });
  if (!read.ok()) return read.code() == Code::kUnavailable ? read : Status();
  if (!streams || !ChecksTasks(request)) return {};
  for (const auto& [type, block] : table->config.tasks) {
    const Status found = plugins.Find(type)->Inspect(*table, block, *streams);
    if (found.code() == Code::kInvalid) return found.In(type);
  }
  return {};
}

Result<Json> PostTable(Leader& leader, const Request& /*request*/, const DefinitionPtr& definition) {
  TAMP_TRY(leader.tables.Create(definition));
  return StatusReply(fmt::format("Table {} successfully added", definition->config.name));
}

Result<Json> PutTable(Leader& leader, const Request& request, const DefinitionPtr& definition) {
  const std::string& name = request.params.at("name");
  const TableConfig& config = definition->config;
  if (name != config.name && name != config.raw_name) {
    return Invalid("tableName {} does not match {}", Quoted(config.name), Quoted(name));
  }
  TAMP_ASSIGN(const bool force, request.QueryFlag("force", false));
  TAMP_TRY(leader.admin.UpdateTable(definition, force));
  return StatusReply("Table config updated for " + name);
}

Result<Json> ValidateTable(Leader& /*leader*/, const Request& /*request*/, const DefinitionPtr& definition) {
  Json reply;
  TAMP_ASSIGN(reply[TableTypeName(definition->config.type)], ParseJson(definition->config.document));
  return Masked(std::move(reply));
}

Result<Json> ListTables(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const std::optional<TableType> type, QueryTableType(request));
  const std::optional<std::string> task_type = QueryText(request, "taskType");
  std::set<std::string> names;
  for (const TableState* table : leader.tables.Named()) {
    const TableConfig& config = table->config();
    if (type.value_or(config.type) != config.type || (task_type && !config.tasks.contains(*task_type))) continue;
    names.insert(type || task_type ? config.name : config.raw_name);
  }
  return Json{{"tables", names}};
}

Result<Json> GetTable(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const auto tables, RequestedTables(leader, request));
  Json reply;
  for (const TableState* table : tables) {
    TAMP_ASSIGN(reply[TableTypeName(table->config().type)], ParseJson(table->config().document));
  }
  return Masked(std::move(reply));
}

Result<Json> DeleteTable(Leader& leader, const Request& request) {
  TAMP_TRY(RefuseOtherParameters(request, {"type", "retention", "ignoreActiveTasks"}));
  TAMP_ASSIGN(const auto tables, RequestedTables(leader, request));
  TAMP_ASSIGN(const std::optional<Millis> retention, QueryPeriod(request, "retention"));
  TAMP_ASSIGN(const bool ignore_running, request.QueryFlag("ignoreActiveTasks", false));
  std::vector<std::string> names;
  names.reserve(tables.size());
  for (const TableState* table : tables) names.push_back(table->name());
  TAMP_TRY(leader.admin.DeleteTables(tables, retention, ignore_running));
  return StatusReply(fmt::format("Tables: [{}] deleted", Join(names, ", ")));
}

}  // namespace

Result<std::vector<const TableState*>> RequestedTables(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const std::optional<TableType> type, QueryTableType(request));
  return leader.tables.Resolve(request.params.at("name"), type);
}

void AddTableRoutes(const Api& api) {
  constexpr auto kSchema = InPath("name", "A schema's name");
  constexpr auto kOverride = FlagParameter("override", "Replace one that exists; true by default");
  constexpr auto kForce = FlagParameter("force", "Accept a change that would otherwise be refused as unsafe");
  constexpr auto kSkip = TextParameter("validationTypesToSkip", "TASK or ALL leaves the task blocks unchecked");
  constexpr auto kIgnoreActive = FlagParameter("ignoreActiveTasks", "Go ahead while a subtask is running");
  api.AddWithBody({"POST", "/schemas", "Create or replace a schema", {kOverride, kForce}}, PostSchema);
  api.AddWithBody({"PUT", "/schemas/{name}", "Replace a schema", {kSchema, kForce}}, PutSchema);
  api.AddWithBody({"POST", "/schemas/validate", "Check a schema without storing it", {}}, ValidateSchema);
  api.Add({"GET", "/schemas", "List the schemas", {}}, ListSchemas);
  api.Add({"GET", "/schemas/{name}", "Get a schema", {kSchema}}, GetSchema);
  api.Add({"DELETE", "/schemas/{name}", "Delete a schema that no table uses", {kSchema}}, DeleteSchema);

  const auto with_definition = [&](Result<Json> (*handler)(Leader&, const Request&, const DefinitionPtr&)) {
    return
        [handler, variables = api.variables](Leader& leader, const Request& request, const Json& body) -> Result<Json> {
          // An update of a table that does not exist is a 404, whatever else is wrong with it.
          if (const auto name = Lookup(request.params, "name")) TAMP_TRY(leader.tables.Resolve(*name));
          TAMP_ASSIGN(const DefinitionPtr definition, ReadDefinition(leader, request, body, variables));
          TAMP_ASSIGN(Json reply, handler(leader, request, definition));
          if (const auto warnings = leader.scheduler.WarningsFor(definition); !warnings.empty())
            reply["warnings"] = warnings;
          return WithUnrecognized(std::move(reply), definition->config.unrecognized);
        };
  };
  // So that `largest` takes every record that is produced after the reply.
  const auto find_start = [&gate = api.gate](const Json& body) {
    const Json name = body.value("tableName", Json());
    if (name.is_string())
      AwaitLook(gate, NameWithType(SplitTableName(name.get<std::string>()).raw, TableType::kRealtime));
  };
  const auto inspect = [&gate = api.gate, variables = api.variables](const Request& request, const Json& body) {
    return InspectTasks(gate, variables, request, body);
  };
  api.AddWithBody({"POST", "/tables", "Create a table", {kSkip}}, with_definition(PostTable), {inspect, find_start});
  api.AddWithBody({"PUT", "/tables/{name}", "Replace a table's config", {param::kName, kSkip, kForce}},
                  with_definition(PutTable), {inspect, find_start});
  api.AddWithBody({"POST", "/tables/validate", "Check a table config without storing it", {kSkip}},
                  with_definition(ValidateTable), {inspect});
  api.Add({"GET", "/tables", "List the tables", {param::kType, param::kTaskType}}, ListTables);
  api.Add({"GET", "/tables/{name}", "Get a table's config", {param::kName, param::kType}}, GetTable);
  api.Add(
      {"DELETE", "/tables/{name}", "Delete a table", {param::kName, param::kType, param::kRetention, kIgnoreActive}},
      DeleteTable);
}

}  // namespace tamp::controller
