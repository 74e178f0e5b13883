#include <atomic>
#include <csignal>

#include "cli/api_client.h"
#include "cli/command.h"
#include "cli/export.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "cli/s3_flags.h"
#include "common/base/json.h"
#include "common/columnar/export_writer.h"

namespace tamp::cli {
namespace {

std::atomic<bool> export_interrupted = false;

// The first signal lets the export remove its unfinished file. A second ends the program.
void StopExportOnSignals() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { export_interrupted = true; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

Result<ExportResult> ExportWithProgress(const Json& snapshot, const Arguments& arguments) {
  StopExportOnSignals();
  ProgressBar bar;
  const auto on_progress = [&](int64_t done, int64_t total) {
    bar.Update("Exporting", done, total);
    return export_interrupted ? Cancelled("interrupted; nothing was written") : Status();
  };
  return ExportSnapshot(
      snapshot, {arguments.Text("output"), arguments.Switch("escape-formulas"), on_progress, ReadS3Flags(arguments)});
}

Status Export(const Arguments& arguments) {
  const std::string& output = arguments.Text("output");
  TAMP_TRY(ExportFormatOf(output).In(arguments.Describe("output")));
  TAMP_ASSIGN(const ApiClient client, ApiClient::For(arguments));
  TAMP_ASSIGN(const std::string table, client.ResolveTable(arguments.operands[0]));
  std::string target = fmt::format("/tables/{}/snapshot?hiddenRows=true", PercentEncode(table));
  // Only if typed: TAMP_VERSION is more likely to name a release.
  if (arguments.Find("version") && !arguments.origins.contains("version")) {
    TAMP_ASSIGN(const int64_t version, arguments.Integer("version", 0, INT64_MAX));
    target += fmt::format("&version={}", version);
  }
  TAMP_ASSIGN(const Json snapshot, client.Get(target));
  TAMP_ASSIGN(const ExportResult result, ExportWithProgress(snapshot, arguments));
  Print(fmt::format("Exported {} of {} at version {} to {} ({})\n", Counted(result.rows, "row"), Printable(table),
                    result.version, Printable(output), FormatSize(result.bytes)));
  return {};
}

}  // namespace

void AddExportCommand(std::vector<Command>& commands) {
  commands.push_back({
      .name = "export",
      .summary = "Write a table's live rows to one Parquet, CSV or JSON Lines file",
      .operands = "TABLE",
      .min_operands = 1,
      .max_operands = 1,
      .flags = WithS3Flags(WithControllerFlags(
          {{.name = "output",
            .value_name = "FILE",
            .help = "The file to write or replace, ending in .parquet, .csv or .jsonl",
            .required = true},
           {.name = "version", .value_name = "N", .help = "An earlier version, as 'tamp table history' lists it"},
           {.name = "escape-formulas",
            .help = "In CSV, put an apostrophe before text that a spreadsheet would run as a formula"}})),
      .run = Export,
  });
}

}  // namespace tamp::cli
