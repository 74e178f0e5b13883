#include "cli/client_commands.h"
#include "cli/output.h"
#include "cli/reports.h"
#include "common/base/json.h"

namespace tamp::cli {
namespace {

std::string DescribeValue(const Json& value) {
  constexpr size_t kMaxBytes = 120;
  if (value.is_null()) return "(none)";
  const std::string text = ScalarText(value).value_or(DumpJson(value));
  return text.size() > kMaxBytes ? std::string(Prefix(text, kMaxBytes)) + "..." : text;
}

// A line for each thing that the commit did.
std::vector<std::string> DescribeCommit(const Json& commit) {
  std::vector<std::string> parts;
  if (NumberField(commit, "segmentsAdded") + NumberField(commit, "segmentsRemoved") > 0) {
    const int64_t rows = NumberField(commit, "rowsGained");
    parts.push_back(fmt::format("segments +{} -{}, rows {}{}", CountField(commit, "segmentsAdded"),
                                CountField(commit, "segmentsRemoved"), rows < 0 ? "-" : "+",
                                WithCommas(std::abs(rows))));
  }
  for (const Json& change : Field(commit, "changes")) {
    parts.push_back(fmt::format("{}: {} -> {}", TextField(change, "path"), DescribeValue(Field(change, "before")),
                                DescribeValue(Field(change, "after"))));
  }
  std::ranges::move(TextListField(commit, "notes"), std::back_inserter(parts));
  return parts;
}

std::string CallerOf(const Json& commit) {
  const std::string caller = TextField(commit, "caller");
  const std::string type = TextField(commit, "taskType");
  const std::string author = type.empty() ? TextField(commit, "author") : type;
  return caller.empty() ? author : fmt::format("{} from {}", author, caller);
}

std::string FormatHistory(const Json& history) {
  Rows rows;
  for (const Json& commit : Field(history, "commits")) {
    std::vector<std::string> cells{TextField(commit, "version"), TimeField(commit, "timeMs"),
                                   TextField(commit, "operation"), CallerOf(commit)};
    std::vector<std::string> lines = DescribeCommit(commit);
    lines.resize(std::max<size_t>(lines.size(), 1));
    for (std::string& line : lines) {
      rows.push_back(std::exchange(cells, std::vector<std::string>(cells.size(), " ")));
      rows.back().push_back(std::move(line));
    }
  }
  if (rows.empty()) return "No such commit is kept.\n";
  return FormatTable({{"VERSION", true}, {"TIME"}, {"OPERATION"}, {"BY"}, {"DIFFERENCE"}}, rows);
}

Status History(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const int64_t limit, arguments.Integer("limit", 1, 1000));
  TAMP_ASSIGN(const int64_t before,
              arguments.Find("before") ? arguments.Integer("before", 0, INT64_MAX) : Result<int64_t>(INT64_MAX));
  TAMP_ASSIGN(const std::string table, api.ResolveTable(arguments.operands[0]));
  TAMP_ASSIGN(const Json history,
              api.Get(fmt::format("/tables/{}/history?limit={}&before={}&configOnly={}", PercentEncode(table), limit,
                                  before, arguments.Switch("config-only"))));
  const int64_t published = NumberField(history, "publishedVersion");
  if (published < std::min(NumberField(history, "version"), before - 1)) {
    Warn(fmt::format("the commits after version {} are not published yet, and are not shown", published));
  }
  Show(arguments, history, FormatHistory(history));
  return {};
}

std::string FormatRestore(const Json& tables) {
  if (tables.empty()) return "The deep store has no table that this cluster lacks.\n";
  Rows rows;
  for (const Json& table : tables) {
    const std::string status = TextField(table, "status") + (Field(table, "deleted") == true ? " (as deleted)" : "");
    const bool read = table.contains("version");
    rows.push_back({TextField(table, "table"), status, TextField(table, "version"), TimeField(table, "timeMs"),
                    read ? CountField(table, "segments") : "", read ? CountField(table, "rows") : "",
                    TextField(table, "location")});
  }
  return FormatTable(
      {{"TABLE"}, {"STATUS"}, {"VERSION", true}, {"LAST COMMIT"}, {"SEGMENTS", true}, {"ROWS", true}, {"LOCATION"}},
      rows);
}

void WarnOfFiles(const Json& table) {
  const std::string name = TextField(table, "table");
  if (const int64_t missing = NumberField(table, "missingFiles"); missing > 0) {
    Warn(fmt::format("{} lacks the files of {}", name, Counted(missing, "segment")));
  }
  if (const int64_t unnamed = NumberField(table, "unnamedFiles"); unnamed > 0 && Field(table, "deleted") == false) {
    Warn(
        fmt::format("{0} has {1} that no version names, which may hold rows that were never published, or repeat rows "
                    "that it has. Restoring puts it "
                    "on hold: see 'tamp table sweep {0} --dry-run', and then 'tamp table release {0}'",
                    name, Counted(unnamed, "segment file")));
  }
}

Status Restore(const ApiClient& api, const Arguments& arguments) {
  const bool dry_run = arguments.Switch("dry-run");
  if (arguments.operands.empty() && !arguments.Switch("all") && !dry_run) {
    return Invalid("name the tables to restore, or pass --all. --dry-run lists them");
  }
  if (!arguments.operands.empty() && arguments.Switch("all")) return Invalid("give either tables or --all");
  std::string target = fmt::format("/restore?dryRun={}", dry_run);
  for (const std::string& name : arguments.operands) target += "&table=" + PercentEncode(name);
  TAMP_ASSIGN(const Json reply, api.Send(target, {.method = "POST", .timeout = std::chrono::hours(24)}));
  Show(arguments, reply, FormatRestore(Field(reply, "tables")));
  std::vector<std::string> errors;
  for (const Json& table : Field(reply, "tables")) {
    if (table.contains("error")) {
      errors.push_back(fmt::format("cannot restore {}: {}", TextField(table, "location"), TextField(table, "error")));
    } else {
      WarnOfFiles(table);
    }
  }
  return errors.empty() ? Status() : Invalid("{}", Join(errors, "\n"));
}

}  // namespace

void AddRecoveryCommands(std::vector<Command>& commands) {
  commands.push_back(
      OnOneTable("table history", "List a table's commits and config changes, newest first", History,
                 {{.name = "limit", .value_name = "N", .help = "How many to list, up to 1000", .fallback = "50"},
                  {.name = "before", .value_name = "VERSION", .help = "List those before this version"},
                  {.name = "config-only", .help = "List only changes of the config and the schema, however old"}}));
  commands.push_back(
      ClientCommand({.name = "restore",
                     .summary = "Rebuild tables from the deep store, after the metastore's data was lost",
                     .operands = "[TABLE...]",
                     .max_operands = kAnyNumber,
                     .flags = {{.name = "all", .help = "Restore every table that the cluster lacks"},
                               {.name = "dry-run", .help = "Only list what would be restored"}}},
                    Restore));
}

}  // namespace tamp::cli
