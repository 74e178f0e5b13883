#include "cli/client_commands.h"
#include "cli/output.h"
#include "cli/reports.h"
#include "common/base/json.h"

namespace tamp::cli {
namespace {

constexpr size_t kFilesShown = 20;
// The reply comes once the last file is gone.
constexpr Millis kSweepTimeout = std::chrono::hours(6);

// The controller resolves the name, which may be a deleted table's.
std::string PathOf(const Arguments& arguments, std::string_view route) {
  return fmt::format("/tables/{}/{}", PercentEncode(arguments.operands[0]), route);
}

Status Hold(const ApiClient& api, const Arguments& arguments) {
  const Json body{{"reason", arguments.Find("reason").value_or("")}};
  TAMP_ASSIGN(const Json hold, api.Put(PathOf(arguments, "hold"), DumpJson(body)));
  Show(arguments, hold,
       fmt::format("{} is on hold: nothing of it expires or is deleted until 'tamp table release'.\n",
                   Printable(TextField(hold, "table"))));
  return {};
}

Status Release(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const Json hold, api.Delete(PathOf(arguments, "hold")));
  Show(arguments, hold, fmt::format("{} is not on hold.\n", Printable(TextField(hold, "table"))));
  return {};
}

std::string FormatTotal(const Json& total) {
  return fmt::format("{}, {}", Counted(NumberField(total, "files"), "file"), FormatSize(NumberField(total, "bytes")));
}

std::string FormatFiles(std::string_view verb, const Json& tally, bool kept, bool whole) {
  if (NumberField(tally, "files") == 0) return kept ? "" : fmt::format("{} no file.\n", verb);
  std::string text = fmt::format("{}{} {}:\n", kept ? "\n" : "", verb, FormatTotal(tally));
  for (const auto& kind : Field(tally, "byKind").items()) {
    text += fmt::format("  {}: {}\n", Printable(kind.key()), FormatTotal(kind.value()));
  }
  std::vector<Column> columns{{"FILE"}, {"KIND"}, {"SIZE", true}};
  if (kept) columns.insert(columns.end(), {{"REASON"}, {"UNTIL"}});
  Rows rows;
  for (const Json& file : Field(tally, "listed")) {
    if (!whole && rows.size() == kFilesShown) break;
    rows.push_back({TextField(file, "path"), TextField(file, "kind"), FormatSize(NumberField(file, "bytes"))});
    if (kept) rows.back().insert(rows.back().end(), {TextField(file, "reason"), TimeField(file, "untilMs")});
  }
  text += "\n" + FormatTable(columns, rows);
  const int64_t more = NumberField(tally, "files") - std::ssize(rows);
  if (more > 0) text += fmt::format("and {} more{}\n", WithCommas(more), whole ? "" : " (--all lists more)");
  return text;
}

Status Sweep(const ApiClient& api, const Arguments& arguments) {
  const bool dry_run = arguments.Switch("dry-run");
  const bool whole = arguments.Switch("all");
  TAMP_ASSIGN(const Json report, api.Send(PathOf(arguments, fmt::format("sweep?dryRun={}", dry_run)),
                                          {.method = "POST", .timeout = kSweepTimeout}));
  std::string text =
      Field(report, "held") == true ? fmt::format("{} is on hold.\n", Printable(TextField(report, "table"))) : "";
  text += FormatFiles(dry_run ? "Would delete" : "Deleted", Field(report, "deleted"), /*kept=*/false, whole);
  text += FormatFiles(dry_run ? "Would keep" : "Kept", Field(report, "kept"), /*kept=*/true, whole);
  Show(arguments, report, text);
  return {};
}

}  // namespace

void AddSweepCommands(std::vector<Command>& commands) {
  commands.push_back(
      OnOneTable("table hold", "Stop all expiry and deletion in a table", Hold,
                 {{.name = "reason", .value_name = "TEXT", .help = "Shown to whoever tries to delete"}}));
  commands.push_back(OnOneTable("table release", "End a table's hold", Release));
  commands.push_back(OnOneTable("table sweep", "Delete a table's files that are past their grace period", Sweep,
                                {{.name = "dry-run", .help = "Only show what would go, and what would stay"},
                                 {.name = "all", .help = "List up to 1,000 files of each, and not 20"}}));
}

}  // namespace tamp::cli
