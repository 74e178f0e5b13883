#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "cli/client_commands.h"
#include "cli/documents.h"
#include "cli/output.h"
#include "cli/reports.h"
#include "common/base/json.h"

namespace tamp::cli {
namespace {

Status CheckNamesMatch(const Document& schema, const Document& table) {
  if (schema.name == WithoutTypeSuffix(table.name)) return {};
  return Invalid("a schema takes the name of its table, but {} has schemaName {} and {} has tableName {}", schema.label,
                 Quoted(schema.name), table.label, Quoted(WithoutTypeSuffix(table.name)));
}

std::string SchemaPath(const Document& schema) { return "/schemas/" + PercentEncode(schema.name); }

// Creating a table never changes a schema that the table of the other type is using.
Status CheckSharedSchema(const ApiClient& api, const Document& schema, const std::string& user) {
  TAMP_ASSIGN(const Json stored, api.Get(SchemaPath(schema)));
  TAMP_ASSIGN(Json given, api.Post("/schemas/validate", schema.text).In(schema.label));
  given.erase("unrecognizedProperties");
  if (given == stored) return {};
  return Conflict("{} differs from the schema that {} has, and the two tables share one: run 'tamp table update' first",
                  schema.label, user);
}

// A schema that no table uses is replaced, and is put back if the table is refused.
Status CreateWithSchema(const ApiClient& api, const Document& schema, const Document& table) {
  const Result<Json> unused = api.Get(SchemaPath(schema));
  if (unused.status().code() != Code::kNotFound) {
    TAMP_TRY(unused);
    TAMP_TRY(api.Delete(SchemaPath(schema)));
  }
  Status outcome = Accepted(schema, api.Post("/schemas?override=false", schema.text));
  const bool added = outcome.ok();
  if (added) outcome = Accepted(table, api.Post("/tables", table.text));
  if (outcome.ok() || outcome.code() == Code::kUnavailable) return outcome;

  Status undone = added ? api.Delete(SchemaPath(schema)).status() : Status();
  if (undone.ok() && unused.ok()) undone = api.Post("/schemas", DumpJson(*unused)).status();
  if (!undone.ok()) Warn(undone.In("the schema was not put back as it was").message());
  return outcome;
}

Status Create(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const Document schema, ReadDocument(arguments.Text("schema"), "schemaName"));
  TAMP_ASSIGN(const Document table, ReadDocument(arguments.Text("table"), "tableName"));
  TAMP_TRY(CheckNamesMatch(schema, table));
  TAMP_ASSIGN(const std::vector<std::string> tables, api.ListTables());
  if (std::ranges::find(tables, table.name) != tables.end()) {
    return Conflict("table {} exists already. 'tamp table update' changes it.", table.name);
  }
  if (const Result<std::string> twin = MatchTable(schema.name, tables); twin.ok()) {
    TAMP_TRY(CheckSharedSchema(api, schema, *twin));
    TAMP_TRY(Accepted(table, api.Post("/tables", table.text)));
  } else {
    TAMP_TRY(CreateWithSchema(api, schema, table));
  }
  Show(arguments, {{"table", table.name}}, fmt::format("Created table {}.\n", Printable(table.name)));
  return {};
}

Status Update(const ApiClient& api, const Arguments& arguments) {
  std::optional<Document> schema;
  std::optional<Document> table;
  if (const std::optional<std::string> path = arguments.Find("schema")) {
    TAMP_ASSIGN(schema, ReadDocument(*path, "schemaName"));
  }
  if (const std::optional<std::string> path = arguments.Find("table")) {
    TAMP_ASSIGN(table, ReadDocument(*path, "tableName"));
    if (schema) TAMP_TRY(CheckNamesMatch(*schema, *table));
    TAMP_TRY(api.ResolveTable(table->name));
  }
  if (!schema && !table) return Invalid("give --schema, --table or both");

  // The schema goes first, since the config may name a column that it adds.
  Json updated;
  std::string text;
  if (schema) {
    TAMP_TRY(Accepted(*schema, api.Put(SchemaPath(*schema), schema->text)));
    updated["schema"] = schema->name;
    text = fmt::format("Updated schema {}.\n", Printable(schema->name));
  }
  if (table) {
    const Status outcome = UpdateConfig(api, *table, arguments.Switch("force"));
    TAMP_TRY(schema ? outcome.In("the schema was updated, but the table config failed") : outcome);
    updated["table"] = table->name;
    text += fmt::format("Updated table {}.\n", Printable(table->name));
  }
  Show(arguments, updated, text);
  return {};
}

Result<Json> Snapshot(const ApiClient& api, const std::string& table) {
  TAMP_ASSIGN(Json snapshot, api.Get(fmt::format("/tables/{}/snapshot", PercentEncode(table))));
  if (const std::string problem = TextField(snapshot, "publishProblem"); !problem.empty()) {
    Warn(fmt::format("Delta readers do not see the latest version of {}: {}", table, problem));
  }
  return snapshot;
}

Status ListTables(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const std::vector<std::string> tables, api.ListTables());
  Json summaries = Json::array();
  for (const std::string& table : tables) {
    const Result<Json> snapshot = Snapshot(api, table);
    if (snapshot.status().code() == Code::kNotFound) continue;  // Deleted since it was listed.
    TAMP_TRY(snapshot);
    summaries.push_back(SummarizeTable(table, *snapshot));
  }
  Show(arguments, summaries, FormatTableList(summaries));
  return {};
}

Status DescribeTable(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const std::string table, api.ResolveTable(arguments.operands[0]));
  TAMP_ASSIGN(const Json snapshot, Snapshot(api, table));
  Json details = SummarizeTable(table, snapshot);
  details["schema"] = Field(snapshot, "schema");
  // A snapshot's own config has only what it takes to read the rows.
  TAMP_ASSIGN(details["tableConfig"], api.ConfigOf(table));
  TAMP_ASSIGN(details["hold"], api.Get(fmt::format("/tables/{}/hold", PercentEncode(table))));
  Show(arguments, details, FormatTableDetails(details));
  return {};
}

Status ListSegments(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const std::string table, api.ResolveTable(arguments.operands[0]));
  TAMP_ASSIGN(const Json snapshot, Snapshot(api, table));
  const Json& segments = Field(snapshot, "segments");
  Show(arguments, segments, FormatSegments(segments));
  return {};
}

Status ConfirmDeletion(const ApiClient& api, const std::string& table) {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDERR_FILENO) == 0) {
    return Invalid("there is no terminal to ask on: add --yes to delete {} and all its rows", table);
  }
  TAMP_ASSIGN(const Json snapshot, Snapshot(api, table));
  const std::string rows = Counted(NumberField(SummarizeTable(table, snapshot), "rows"), "row");
  static_cast<void>(std::fputs(fmt::format("Delete {} and its {}? [y/N] ", Printable(table), rows).c_str(), stderr));
  std::array<char, 256> line{};
  const bool answered = std::fgets(line.data(), line.size(), stdin) != nullptr;
  const std::string answer = answered ? ToLower(Trim(line.data())) : "";
  return answer == "y" || answer == "yes" ? Status() : Cancelled("{} was not deleted", table);
}

Status Delete(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const std::string table, api.ResolveTable(arguments.operands[0]));
  if (!arguments.Switch("yes")) TAMP_TRY(ConfirmDeletion(api, table));
  TAMP_TRY(api.Delete("/tables/" + PercentEncode(table)));
  Show(arguments, {{"table", table}}, fmt::format("Deleted table {}.\n", Printable(table)));
  return {};
}

}  // namespace

void AddTableCommands(std::vector<Command>& commands) {
  Flag schema{.name = "schema", .value_name = "FILE", .help = "The schema, as JSON", .required = true};
  Flag table{.name = "table", .value_name = "FILE", .help = "The table config, as JSON", .required = true};
  commands.push_back(ClientCommand(
      {.name = "table create", .summary = "Create a table from a schema and a table config", .flags = {schema, table}},
      Create));

  schema.required = table.required = false;
  const Flag force{.name = "force", .help = "Accept a retention that expires over a tenth of the rows at once"};
  commands.push_back(ClientCommand({.name = "table update",
                                    .summary = "Replace a table's schema, its config or both",
                                    .flags = {schema, table, force}},
                                   Update));
  commands.push_back(ClientCommand({.name = "table list", .summary = "List the tables, with their sizes"}, ListTables));
  commands.push_back(OnOneTable("table show", "Show a table's size, columns and task settings", DescribeTable));
  commands.push_back(OnOneTable("table segments", "List a table's segments", ListSegments));
  commands.push_back(OnOneTable("table delete", "Delete a table and its rows", Delete,
                                {{.name = "yes", .help = "Do not ask first. Needed where there is no terminal"}}));
}

}  // namespace tamp::cli
