#include "cli/client_commands.h"
#include "cli/lineage.h"
#include "cli/output.h"
#include "cli/reports.h"
#include "common/base/json.h"

namespace tamp::cli {
namespace {

// Long enough for another controller to take over.
constexpr Patience kPatience{.retries = 6};

std::string FormatEntries(const Json& entries) {
  if (entries.empty()) return "The table has no staged version and no backup. 'tamp load --replace' makes one.\n";
  Rows rows;
  for (const Json& entry : entries) {
    rows.push_back(
        {TextField(entry, "id"), TextField(entry, "state"), TimeField(entry, "timestamp"),
         WithCommas(std::ssize(Field(entry, "segmentsFrom"))),
         fmt::format("{} of {}", CountField(entry, "uploaded"), WithCommas(std::ssize(Field(entry, "segmentsTo")))),
         TimeField(entry, "keptUntilMs")});
  }
  return FormatTable({{"ENTRY"}, {"STATE"}, {"SINCE"}, {"REPLACES", true}, {"UPLOADS", true}, {"KEPT UNTIL"}}, rows);
}

Status ListVersions(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const std::string table, api.ResolveTable(arguments.operands[0]));
  TAMP_ASSIGN(const Json entries, LineageClient(api, table, kPatience).Entries());
  Show(arguments, entries, FormatEntries(entries));
  return {};
}

Status Revert(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const std::string table, api.ResolveTable(arguments.operands[0]));
  const std::string& id = arguments.operands[1];
  const Status outcome = LineageClient(api, table, kPatience).Revert(id, arguments.Switch("force"));
  TAMP_TRY(WithFlagFor("forceRevert=true", "--force", outcome));
  Show(arguments, {{"table", table}, {"id", id}},
       fmt::format("Reverted entry {} of {}.\n", Printable(id), Printable(table)));
  return {};
}

}  // namespace

void AddVersionCommands(std::vector<Command>& commands) {
  commands.push_back(
      OnOneTable("table versions", "List a table's staged, completed and reverted replacements", ListVersions));
  commands.push_back(
      ClientCommand({.name = "table revert",
                     .summary = "Undo a replacement, which 'tamp table versions' lists, and discard its rows",
                     .operands = "TABLE ENTRY",
                     .min_operands = 2,
                     .max_operands = 2,
                     .flags = {{.name = "force", .help = "Revert it even if it is still in progress"}}},
                    Revert));
}

}  // namespace tamp::cli
