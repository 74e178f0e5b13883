#include "cli/client_commands.h"
#include "cli/output.h"
#include "cli/reports.h"
#include "common/base/json.h"

namespace tamp::cli {
namespace {

// The reply waits for minions to load the rows of an upsert table.
constexpr Millis kTimeout = std::chrono::hours(24);
constexpr size_t kMaxListed = 20;

std::string FormatSkipped(const Json& skipped) {
  if (skipped.empty()) return "";
  Rows rows;
  for (const Json& entry : skipped) {
    if (rows.size() == kMaxListed) break;
    rows.push_back(
        {TextField(entry, "name"), CountField(entry, "rows"), TextField(entry, "reason"), TextField(entry, "detail")});
  }
  return fmt::format("\nLeft out: {}{}\n{}", Counted(std::ssize(skipped), "segment"),
                     rows.size() < skipped.size() ? ", which --json lists in full" : "",
                     FormatTable({{"SEGMENT"}, {"ROWS", true}, {"REASON"}, {"DETAIL"}}, rows));
}

std::string FormatOutcome(const Json& reply) {
  const bool dry_run = Field(reply, "dryRun") == true;
  const char* verb = dry_run ? "Would bring back" : "Brought back";
  const std::string table = Printable(TextField(reply, "table"));
  const std::string since = TimeField(reply, "sinceMs");
  const Json& segments = Field(reply, "segments");
  std::string text = Field(reply, "tableRestored") == true ? fmt::format("{} the table {}.\n", verb, table) : "";
  if (segments.empty()) {
    text += fmt::format("{} has no segment that was removed since {} and can come back.\n", table, since);
    text += "Those whose files have been swept are not listed: see 'tamp table history'.\n";
    return text + FormatSkipped(Field(reply, "skipped"));
  }
  const int64_t rows = NumberField(reply, "rows");
  text += fmt::format("{} {} that {} has lost since {}, with {}{}.\n", verb, Counted(std::ssize(segments), "segment"),
                      table, since, dry_run ? "up to " : "", Counted(rows, "row"));
  int64_t outdated = -rows;
  for (const Json& segment : segments) outdated += NumberField(segment, "rows");
  if (outdated > 0) text += fmt::format("Newer writes of their keys take the place of {}.\n", Counted(outdated, "row"));
  return text + FormatSkipped(Field(reply, "skipped"));
}

// The controller resolves the name, which may be a deleted table's.
Status Undelete(const ApiClient& api, const Arguments& arguments) {
  const std::string path = fmt::format("/tables/{}/undelete?since={}&dryRun={}", PercentEncode(arguments.operands[0]),
                                       PercentEncode(arguments.Text("since")), arguments.Switch("dry-run"));
  TAMP_ASSIGN(const Json reply, api.Send(path, {.method = "POST", .timeout = kTimeout}));
  for (const std::string& warning : TextListField(reply, "warnings")) Warn(warning);
  Show(arguments, reply, FormatOutcome(reply));
  return {};
}

}  // namespace

void AddUndeleteCommand(std::vector<Command>& commands) {
  commands.push_back(
      OnOneTable("table undelete", "Bring back segments that expired or were deleted, or a deleted table", Undelete,
                 {{.name = "since",
                   .value_name = "TIME",
                   .help = "Those removed from then on: an ISO-8601 time, epoch milliseconds, or a period such as 2h",
                   .required = true},
                  {.name = "dry-run", .help = "Only say what would come back"}}));
}

}  // namespace tamp::cli
