#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "cli/command.h"
#include "cli/init/infer.h"
#include "cli/init/names.h"
#include "cli/load_files.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "cli/reader_options.h"
#include "cli/s3_flags.h"
#include "common/base/ids.h"
#include "common/base/json.h"
#include "common/columnar/folder_columns.h"

namespace tamp::cli {
namespace {

namespace fs = std::filesystem;

struct InitPaths {
  fs::path folder;
  fs::path schema = folder / "schema.json";
  fs::path table = folder / "table.json";
};

// Whether a load of the folder `input` would take what is in `output` for data.
bool IsAmongInputs(const fs::path& output, const fs::path& input) {
  std::error_code error;
  if (!fs::is_directory(input, error)) return false;
  const fs::path below = fs::relative(fs::absolute(output, error), input, error);
  const auto is_skipped = [](const fs::path& step) {
    return step != "." && (step.native().starts_with('.') || step.native().starts_with('_'));
  };
  return !error && std::ranges::none_of(below, is_skipped);
}

Status CheckInitPaths(const InitPaths& paths, const Arguments& arguments) {
  for (const std::string& operand : arguments.operands) {
    if (!IsAmongInputs(paths.folder, operand)) continue;
    return Invalid("{} is within {}, so a load would take the configs for data: choose another folder",
                   arguments.Describe("output"), Quoted(operand));
  }
  for (const fs::path& path : {paths.schema, paths.table}) {
    std::error_code ignored;
    if (arguments.Switch("force") || !fs::exists(fs::symlink_status(path, ignored))) continue;
    return Conflict("{} exists: choose another folder, or replace it with --force", Quoted(path.string()));
  }
  return {};
}

Status WriteNewFile(const fs::path& path, const std::string& text) {
  FILE* file = std::fopen(path.c_str(), "wxe");
  bool written = file != nullptr && std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (file != nullptr) written = std::fclose(file) == 0 && written;
  if (written) return {};
  const std::string cause = std::generic_category().message(errno);
  return IoError("cannot write in {}: {}", Quoted(path.parent_path().string()), cause);
}

// Both are written in full before either takes its name.
Status WriteProposal(const init::Proposal& proposal, const InitPaths& paths) {
  std::error_code error;
  fs::create_directories(paths.folder, error);
  if (error) return IoError("cannot write in {}: {}", Quoted(paths.folder.string()), error.message());
  const std::string id = IdSource::FromEntropy().ShortId();
  const fs::path schema = paths.folder / (".schema-" + id);
  const fs::path table = paths.folder / (".table-" + id);
  Status status = WriteNewFile(schema, init::SchemaText(proposal));
  if (status.ok()) status = WriteNewFile(table, init::TableConfigText(proposal));
  if (status.ok()) fs::rename(schema, paths.schema, error);
  if (status.ok() && !error) fs::rename(table, paths.table, error);
  if (error) status = IoError("cannot write in {}: {}", Quoted(paths.folder.string()), error.message());
  fs::remove(schema, error);
  fs::remove(table, error);
  return status;
}

std::string ShellWord(const std::string& word) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:=@+,";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string::npos) return word;
  return "'" + Join(Split(word, '\''), R"('\'')") + "'";
}

std::vector<std::string> NextCommands(const Arguments& arguments, const InitPaths& paths, const std::string& table) {
  std::string inputs;
  for (const char* flag : {"format", "reader-options"}) {
    if (const auto value = arguments.Find(flag)) inputs += fmt::format(" --{} {}", flag, ShellWord(*value));
  }
  for (const std::string& operand : arguments.operands) {
    inputs += " " + ShellWord(operand.starts_with('-') ? "./" + operand : operand);
  }
  const std::string configs = fmt::format("--schema {} --table {}", ShellWord(paths.schema), ShellWord(paths.table));
  return {"tamp table create " + configs, fmt::format("tamp load {}{}", ShellWord(table), inputs),
          fmt::format("tamp compact {} --output compacted{}", configs, inputs)};
}

std::vector<std::string> DescribeChoice(const init::ChosenColumn& column, const init::Proposal& proposal) {
  std::string type(DataTypeName(column.type));
  if (column.type == DataType::kBigDecimal) type += fmt::format("({}, {})", column.precision, column.scale);
  if (column.multi_value) type += " list";
  std::string role = column.kind == FieldKind::kMetric ? "metric" : "dimension";
  if (column.kind == FieldKind::kDateTime) {
    role = fmt::format("{}, {}", column.name == proposal.time_column ? "time" : "date-time", column.format);
  }
  return {column.name, type, role};
}

std::string InitReport(const init::Inferred& inferred, int64_t files, const InitPaths& paths,
                       const Arguments& arguments) {
  const init::Proposal& proposal = inferred.proposal;
  const std::vector<std::string> next = NextCommands(arguments, paths, proposal.name);
  if (arguments.Switch("json")) {
    const Json report{{"table", proposal.name},
                      {"schemaFile", paths.schema.string()},
                      {"tableFile", paths.table.string()},
                      {"files", files},
                      {"rows", inferred.rows},
                      {"assumptions", proposal.assumptions},
                      {"warnings", inferred.warnings},
                      {"next", {{"create", next[0]}, {"load", next[1]}, {"compact", next[2]}}}};
    return DumpJson(report, 2) + "\n";
  }
  Rows rows;
  for (const init::ChosenColumn& column : proposal.columns) rows.push_back(DescribeChoice(column, proposal));
  std::string text = FormatTable({{"COLUMN"}, {"TYPE"}, {"ROLE"}}, rows) + "\nAssumed:\n";
  for (const std::string& assumption : proposal.assumptions) text += fmt::format("  {}.\n", Printable(assumption));
  text += fmt::format("\nWrote {} and {}, which fit {} in {}.\n", Printable(paths.schema.string()),
                      Printable(paths.table.string()), Counted(inferred.rows, "row"), Counted(files, "file"));
  return text +
         fmt::format(
             "With a server running, such as 'tamp standalone --data-dir data':\n  {}\n  {}\nOr with none:\n  {}\n",
             Printable(next[0]), Printable(next[1]), Printable(next[2]));
}

Status RunInit(const Arguments& arguments) {
  if (arguments.Text("output").empty() || s3::IsUri(arguments.Text("output"))) {
    return Invalid("{} must be a local folder", arguments.Describe("output"));
  }
  const InitPaths paths{arguments.Text("output")};
  TAMP_TRY(CheckInitPaths(paths, arguments));
  TAMP_ASSIGN(const StringMap options, ReaderOptions(arguments));
  S3Sources s3(ReadS3Flags(arguments));
  TAMP_ASSIGN(const FoundFiles found, FindFiles(arguments.operands, &s3));
  for (const std::string& warning : found.warnings) Warn(warning);
  for (const LocalFile& file : found.files) {
    if (!file.bytes) return Invalid("{} can be read only once: save it as a file first", Quoted(file.path));
  }
  s3.ReadAhead({});

  ProgressBar bar;
  const init::Inputs inputs{
      .count = found.files.size(),
      .open = [&](size_t index) -> Result<InputFile> {
        const LocalFile& file = found.files[index];
        TAMP_ASSIGN(auto reader, file.s3 != nullptr ? s3.Open(file.path) : OpenLocalFile(file.path));
        return InputFile{
            .file = std::move(reader), .name = file.path, .options = WithFolderColumns(options, file.path)};
      },
      .report = [&](std::string_view stage,
                    size_t done) { bar.Update(stage, static_cast<int64_t>(done), std::ssize(found.files)); }};
  const Result<init::Inferred> inferred =
      init::Infer(inputs, {.name = arguments.Find("name").value_or(init::TableName(arguments.operands)),
                           .time_column = arguments.Find("time-column")});
  bar.Clear();
  TAMP_TRY(inferred);
  // Reading may have taken long.
  TAMP_TRY(CheckInitPaths(paths, arguments));
  TAMP_TRY(WriteProposal(inferred->proposal, paths));
  for (const std::string& warning : inferred->warnings) Warn(warning);
  Print(InitReport(*inferred, std::ssize(found.files), paths, arguments));
  return {};
}

}  // namespace

void AddInitCommand(std::vector<Command>& commands) {
  commands.push_back(
      {.name = "init",
       .summary = "Write a schema and a table config that fit these data files, or folders of them, here or on S3",
       .operands = "FILE...",
       .min_operands = 1,
       .max_operands = kAnyNumber,
       .flags = WithS3Flags(
           {{.name = "output",
             .value_name = "DIR",
             .help = "The folder for schema.json and table.json",
             .required = true},
            {.name = "name", .value_name = "NAME", .help = "The table's name (default: from the files' names)"},
            {.name = "time-column", .value_name = "NAME", .help = "The table's time (default: the likeliest, if any)"},
            {.name = "format",
             .value_name = "NAME",
             .help = "parquet, csv, json or avro. Without it, each file's is detected"},
            {.name = "reader-options",
             .value_name = "JSON",
             .help = R"(How to read the files, such as '{"dateOrder":"DMY"}')"},
            {.name = "force", .help = "Replace schema.json and table.json if they exist"},
            {.name = "json", .help = "Print the result as JSON"}}),
       .run = RunInit});
}

}  // namespace tamp::cli
