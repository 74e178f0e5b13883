#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "cli/client_commands.h"
#include "cli/loader.h"
#include "cli/output.h"
#include "cli/reader_options.h"
#include "cli/replacer.h"
#include "cli/reports.h"
#include "cli/s3_flags.h"
#include "common/base/json.h"

namespace tamp::cli {
namespace {

using Outcomes = std::vector<FileOutcome>;

// An upload reads its file once, so the spool needs room only for what is read ahead.
constexpr size_t kSpoolBlocksPerUpload = 24;
constexpr int kBlocksAhead = 8;

struct StateName {
  LoadState state;
  const char* json;
  const char* heading;
};
constexpr std::array<StateName, 3> kStateNames{{
    {LoadState::kLoaded, "LOADED", "Loaded"},
    {LoadState::kUnknown, "UNKNOWN", "Perhaps loaded (look at 'tamp table segments' before loading again)"},
    {LoadState::kNotLoaded, "NOT_LOADED", "Not loaded"},
}};

std::atomic<bool> load_interrupted = false;

// The first signal ends the load with a report of what was loaded. A second ends the program.
void StopLoadOnSignals() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) {
    load_interrupted = true;
    constexpr std::string_view kNotice = "\ntamp: stopping once the files that were sent have their answers\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kNotice.data(), kNotice.size());
  };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

Result<LoadOptions> ReadOptions(const Arguments& arguments) {
  LoadOptions options;
  TAMP_ASSIGN(options.batch_config, ReaderOptions(arguments));
  TAMP_ASSIGN(options.parallel, arguments.Integer("parallel", 1, 64));
  TAMP_ASSIGN(options.patience.retries, arguments.Integer("retries", 0, 1000));
  TAMP_ASSIGN(options.timeout, arguments.Period("timeout"));
  if (options.timeout <= Millis(0)) return Invalid("{} must be longer than 0s", arguments.Describe("timeout"));
  return options;
}

int64_t TotalRows(const Outcomes& outcomes) {
  int64_t rows = 0;
  for (const FileOutcome& file : outcomes) rows += file.rows;
  return rows;
}

int64_t CountLoaded(const Outcomes& outcomes) {
  return std::ranges::count(outcomes, LoadState::kLoaded, &FileOutcome::state);
}

bool IsComplete(const Outcomes& outcomes) { return CountLoaded(outcomes) == std::ssize(outcomes); }

Json ToJson(const std::string& table, const Outcomes& outcomes) {
  Json report;
  report["table"] = table;
  report["rows"] = TotalRows(outcomes);
  for (const FileOutcome& file : outcomes) {
    Json& entry = report["files"].emplace_back();
    entry["path"] = file.path;
    entry["state"] = std::ranges::find(kStateNames, file.state, &StateName::state)->json;
    entry["rows"] = file.rows;
    entry["segments"] = file.segments;
    entry["warnings"] = file.warnings;
    if (!file.error.ok()) entry["error"] = file.error.message();
  }
  return report;
}

std::string ToText(const std::string& table, const Outcomes& outcomes) {
  const std::string rows = Counted(TotalRows(outcomes), "row");
  const std::string files = Counted(std::ssize(outcomes), "file");
  if (IsComplete(outcomes)) return fmt::format("Loaded {} from {} into {}.\n", rows, files, Printable(table));
  std::string text;
  for (const StateName& name : kStateNames) {
    std::string paths;
    for (const FileOutcome& file : outcomes) {
      if (file.state == name.state) paths += fmt::format("  {}\n", Printable(file.path));
    }
    if (!paths.empty()) text += fmt::format("{}:\n{}", name.heading, paths);
  }
  return text + fmt::format("Loaded {} from {} of {} into {}.\n", rows, WithCommas(CountLoaded(outcomes)), files,
                            Printable(table));
}

Status Verdict(const Outcomes& outcomes, const std::vector<std::string>& other_errors = {}) {
  if (IsComplete(outcomes)) return {};
  std::vector<std::string> errors;
  for (const FileOutcome& file : outcomes) {
    if (!file.error.ok()) errors.push_back(Printable(file.error.In("cannot load " + Quoted(file.path)).message()));
  }
  errors.insert(errors.end(), other_errors.begin(), other_errors.end());
  return errors.empty() ? Cancelled("interrupted") : Invalid("{}", Join(errors, "\n"));
}

std::string ToText(const std::string& table, const ReplaceOutcome& outcome) {
  if (outcome.state == ReplaceState::kUnchanged)
    return fmt::format("The rows of {} are unchanged.\n", Printable(table));
  if (outcome.state == ReplaceState::kUnknown) return fmt::format("{} was perhaps replaced.\n", Printable(table));
  return fmt::format(
      "Replaced {0} of {1} with {2} from {3}.\n'tamp table revert {1} {4}' undoes it while the backup is kept, "
      "until the next merge or, in a table with a primary key, the next load.\n",
      Counted(outcome.old_segments, "segment"), Printable(table), Counted(TotalRows(outcome.files), "row"),
      Counted(std::ssize(outcome.files), "file"), Printable(outcome.entry_id));
}

Status Replace(const ApiClient& api, const Arguments& arguments, const std::vector<LocalFile>& files,
               const LoadOptions& options) {
  const ReplaceOutcome outcome =
      ReplaceWithFiles(api, files, options, arguments.Switch("allow-empty"), load_interrupted);
  Json report = ToJson(options.table, outcome.files);
  report["replaced"] =
      outcome.state == ReplaceState::kUnknown ? Json() : Json(outcome.state == ReplaceState::kReplaced);
  report["entry"] = outcome.entry_id.empty() ? Json() : Json(outcome.entry_id);
  Show(arguments, report, ToText(options.table, outcome));
  return Verdict(outcome.files, outcome.errors);
}

// A setting that hides behind a variable counts as switched on.
Result<bool> OrderMatters(const ApiClient& api, const std::string& table) {
  TAMP_ASSIGN(const Json config, api.ConfigOf(table));
  const Json& upsert = Field(config, "upsertConfig");
  const Json& dedup = Field(config, "dedupConfig");
  return (upsert.is_object() && !EqualsIgnoreCase(TextField(upsert, "mode"), "NONE")) ||
         (dedup.is_object() && !EqualsIgnoreCase(TextField(dedup, "dedupEnabled"), "false"));
}

Status KeepOrderIfItMatters(const ApiClient& api, LoadOptions& options) {
  if (options.parallel == 1) return {};
  TAMP_ASSIGN(const bool ordered, OrderMatters(api, options.table));
  if (!ordered) return {};
  options.parallel = 1;
  Warn(
      "--parallel is ignored: an upsert or dedup table takes its files one at a time, as their order decides which "
      "rows win");
  return {};
}

Status Load(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(LoadOptions options, ReadOptions(arguments));
  TAMP_ASSIGN(options.table, api.ResolveTable(arguments.operands[0]));
  S3Sources s3(ReadS3Flags(arguments));
  TAMP_ASSIGN(const FoundFiles found, FindFiles({arguments.operands.begin() + 1, arguments.operands.end()}, &s3));
  for (const std::string& warning : found.warnings) Warn(warning);
  TAMP_TRY(KeepOrderIfItMatters(api, options));
  s3.ReadAhead({.blocks = kSpoolBlocksPerUpload * options.parallel, .blocks_ahead = kBlocksAhead});

  StopLoadOnSignals();
  if (arguments.Switch("replace")) return Replace(api, arguments, found.files, options);
  const Outcomes outcomes = LoadFiles(api, found.files, options, load_interrupted);
  Show(arguments, ToJson(options.table, outcomes), ToText(options.table, outcomes));
  return Verdict(outcomes);
}

}  // namespace

void AddLoadCommand(std::vector<Command>& commands) {
  std::vector<Flag> flags = {
      {.name = "format",
       .value_name = "NAME",
       .help = "parquet, csv, json or avro. Without it, each file's is detected"},
      {.name = "reader-options", .value_name = "JSON", .help = R"(How to read the files, such as '{"delimiter":";"}')"},
      {.name = "replace", .help = "Put the files in place of all the table's rows, in one step or not at all"},
      {.name = "allow-empty", .help = "With --replace: go ahead even if the files hold no row"},
      {.name = "parallel",
       .value_name = "N",
       .help = "Files to load at once, which may then commit out of order. Always 1 for an upsert or dedup table",
       .fallback = "1"},
      {.name = "retries",
       .value_name = "N",
       .help = "Further tries for a file while the controller is unavailable",
       .fallback = "6"},
      {.name = "timeout", .value_name = "PERIOD", .help = "How long to wait for one file's answer", .fallback = "1h"},
  };
  commands.push_back(
      ClientCommand({.name = "load",
                     .summary = "Load Parquet, CSV, JSON or Avro files into a table. Each file loads whole or not at "
                                "all. A folder stands for "
                                "the files under it, but for names that start with . or _, and - is standard input. "
                                "s3://BUCKET/KEY is a file or a folder on S3.",
                     .operands = "TABLE FILE...",
                     .min_operands = 2,
                     .max_operands = kAnyNumber,
                     .flags = WithS3Flags(std::move(flags))},
                    Load));
}

}  // namespace tamp::cli
