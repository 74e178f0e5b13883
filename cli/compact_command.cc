
#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "cli/command.h"
#include "cli/load_files.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "cli/reader_options.h"
#include "cli/s3_flags.h"
#include "cli/settings_file.h"
#include "common/base/cores.h"
#include "common/base/ids.h"
#include "common/base/json.h"
#include "common/columnar/local_files.h"
#include "plugins/merge_rollup/compact.h"
#include "plugins/upsert_compaction/files/compact.h"

namespace tamp::cli {
namespace {

namespace fs = std::filesystem;
using Compactor = std::function<Result<CompactResult>(const CompactJob&, const ExecutionContext&)>;

// What the program and its libraries take before any row is read.
constexpr int64_t kProgramBytes = int64_t{64} << 20;
constexpr int64_t kLeastMemoryBytes = 2 * kProgramBytes;
constexpr int64_t kMaxThreads = 1024;

std::atomic<bool> interrupted = false;

// The first signal asks the merge to stop and clean up. A second one of its kind ends the program at once.
void CatchInterrupts() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    // Under nohup, a hang-up stays ignored.
    if (signal == SIGHUP && sigaction(signal, nullptr, &before) == 0 && before.sa_handler == SIG_IGN) continue;
    sigaction(signal, &action, nullptr);
  }
}

Result<Json> ReadDocument(const std::string& path) {
  TAMP_ASSIGN(const std::string text, ReadSmallFile(path));
  return ParseJsonObject(text).In(Printable(path));
}

void WarnOfUnrecognized(const std::string& path, const std::string& keys) {
  const Result<Json> object = ParseJsonObject(keys);
  if (!object.ok()) return;
  for (const auto& key : object->items())
    Warn(fmt::format("{}: {} is not a known key, and has no effect", path, Quoted(key.key())));
}

Result<DefinitionPtr> ReadTable(const std::string& schema_path, const std::string& config_path) {
  const auto from_environment = [](const std::string& name) {
    const char* value = std::getenv(name.c_str());
    return value == nullptr ? std::nullopt : std::optional<std::string>(value);
  };
  TAMP_ASSIGN(const Json schema_document, ReadDocument(schema_path));
  TAMP_ASSIGN(const Json config_document, ReadDocument(config_path));
  TAMP_ASSIGN(Schema schema, ParseSchema(schema_document).In(Printable(schema_path)));
  TAMP_ASSIGN(TableConfig config, ParseTableConfig(config_document, from_environment).In(Printable(config_path)));
  WarnOfUnrecognized(schema_path, schema.unrecognized);
  WarnOfUnrecognized(config_path, config.unrecognized);
  return DefineTable(std::move(schema), std::move(config)).In(Printable(config_path));
}

Result<Compactor> ChooseCompactor(const TableDefinition& table, const std::optional<std::string>& level) {
  if (level || table.config.tasks.contains(merge_rollup::kTaskType)) TAMP_TRY(merge_rollup::CheckMergeable(table));
  if (table.config.indexes_keys()) {
    for (const std::string& doubt : upsert_compaction::CompactionDoubts(table)) Warn(doubt);
    return upsert_compaction::Compact;
  }
  TAMP_ASSIGN(const auto steps, merge_rollup::CompactionSteps(table, level));
  for (const std::string& doubt : merge_rollup::CompactionDoubts(table)) Warn(doubt);
  return [steps](const CompactJob& job, const ExecutionContext& context) {
    return merge_rollup::Compact(job, steps, context);
  };
}

Result<CompactJob> ReadJob(const Arguments& arguments, DefinitionPtr table, S3Sources& s3) {
  CompactJob job{.table = std::move(table), .run_id = IdSource::FromEntropy().ShortId()};
  TAMP_ASSIGN(job.reader_options, ReaderOptions(arguments));
  TAMP_ASSIGN(const FoundFiles found, FindFiles(arguments.operands, &s3));
  for (const std::string& warning : found.warnings) Warn(warning);
  for (const LocalFile& file : found.files) job.files.push_back(file.path);
  return job;
}

// The output folder, and a hidden one inside it for scratch files: /tmp is often memory, or too small.
class Workspace {
 public:
  explicit Workspace(fs::path output) : output_(std::move(output)) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  // Folders that were made for an output that never came go too.
  ~Workspace() {
    std::error_code ignored;
    if (!scratch_.empty()) fs::remove_all(scratch_, ignored);
    for (const fs::path& folder : created_) fs::remove(folder, ignored);
  }

  Status Prepare(const std::string& run_id) {
    std::error_code error;
    for (fs::path folder = output_; fs::symlink_status(folder, error).type() == fs::file_type::not_found;
         folder = folder.parent_path()) {
      created_.push_back(folder);
    }
    if (created_.empty()) TAMP_TRY(CheckHoldsNoParquet());
    const fs::path scratch = output_ / (".tamp-scratch-" + run_id);
    fs::create_directories(scratch, error);
    if (error) return IoError("cannot write in {}: {}", Printable(output_.string()), error.message());
    scratch_ = scratch;
    return {};
  }

  void Keep() { created_.clear(); }
  const fs::path& scratch() const { return scratch_; }

 private:
  // Whoever reads the folder afterwards would count those rows too.
  Status CheckHoldsNoParquet() const {
    std::error_code error;
    for (fs::directory_iterator entry(output_, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      if (!EqualsIgnoreCase(entry->path().extension().string(), ".parquet")) continue;
      return Invalid("{} already holds Parquet files, such as {}: choose a new or empty folder",
                     Printable(output_.string()), Quoted(entry->path().filename().string()));
    }
    return error ? IoError("cannot write in {}: {}", Printable(output_.string()), error.message()) : Status();
  }

  fs::path output_;
  fs::path scratch_;
  std::vector<fs::path> created_;  // The deepest first.
};

struct Totals {
  int64_t files = 0;
  int64_t rows = 0;
  int64_t bytes = 0;

  Json ToJson() const { return {{"files", files}, {"rows", rows}, {"bytes", bytes}}; }
  std::vector<std::string> ToRow(const char* label) const {
    return {label, WithCommas(files), WithCommas(rows), FormatSize(bytes)};
  }
};

std::string Report(const CompactJob& job, const CompactResult& result, const DeepStore& store, bool as_json) {
  const Totals before{std::ssize(job.files), result.rows.read, result.input_bytes};
  Totals after{std::ssize(result.segments)};
  Json outputs = Json::array();
  for (const Segment& segment : result.segments) {
    after.rows += segment.rows;
    after.bytes += segment.bytes;
    outputs.push_back({{"path", store.Uri(segment.file)},
                       {"rows", segment.rows},
                       {"bytes", segment.bytes},
                       {"startTimeMs", segment.time ? Json(EpochMs(segment.time->start)) : Json()},
                       {"endTimeMs", segment.time ? Json(EpochMs(segment.time->end)) : Json()},
                       {"partition", segment.partition ? Json(*segment.partition) : Json()}});
  }
  if (as_json) {
    const Json report{{"before", before.ToJson()},
                      {"after", after.ToJson()},
                      {"combinedRows", result.rows.combined},
                      {"droppedRows", result.rows.dropped},
                      {"spilledBytes", result.spilled_bytes},
                      {"copiedRows", result.copied_rows},
                      {"outputs", outputs},
                      {"warnings", result.warnings}};
    return DumpJson(report, 2) + "\n";
  }
  return FormatTable({{" "}, {"FILES", true}, {"ROWS", true}, {"SIZE", true}},
                     {before.ToRow("before"), after.ToRow("after")}) +
         fmt::format("Wrote {} to {} ({} combined, {} dropped).\n", Counted(after.files, "file"),
                     Printable(store.Uri("")), Counted(result.rows.combined, "row"), WithCommas(result.rows.dropped));
}

Status RunCompact(const Arguments& arguments) {
  TAMP_ASSIGN(const int64_t threads,
              arguments.Find("threads") ? arguments.Integer("threads", 1, kMaxThreads) : UsableCores());
  TAMP_ASSIGN(const int64_t memory_bytes, arguments.Size("memory-limit"));
  if (memory_bytes < kLeastMemoryBytes) {
    return Invalid("{} must be at least {}", arguments.Describe("memory-limit"), FormatSize(kLeastMemoryBytes));
  }
  TAMP_ASSIGN(const DefinitionPtr table, ReadTable(arguments.Text("schema"), arguments.Text("table")));
  TAMP_ASSIGN(const Compactor compact,
              ChooseCompactor(*table, arguments.Find("level")).In(Printable(arguments.Text("table"))));
  S3Sources s3(ReadS3Flags(arguments));
  TAMP_ASSIGN(const CompactJob job, ReadJob(arguments, table, s3));
  TAMP_ASSIGN(const auto store, OpenDeepStore(arguments.Text("output")).In(arguments.Describe("output")));

  CatchInterrupts();
  Workspace workspace(store->Uri(""));
  TAMP_TRY(workspace.Prepare(job.run_id));
  const int64_t work_bytes = memory_bytes - kProgramBytes;
  s3.ReadAhead({.scratch_dir = workspace.scratch(), .downloads = s3::DownloadsWithin(work_bytes)});
  const LocalFiles::Opener opener(
      [&s3](const std::string& path) { return s3::IsUri(path) ? s3.Open(path) : OpenLocalFile(path); });
  ProgressBar bar;
  const ExecutionContext context{
      .store = *store,
      .scratch_dir = workspace.scratch(),
      .threads = static_cast<int>(threads),
      .memory_bytes = std::ranges::any_of(job.files, s3::IsUri) ? s3::MemoryBesideTransfers(work_bytes) : work_bytes,
      .cancelled = interrupted,
      .report = [&bar](std::string_view stage, int64_t done, int64_t total) { bar.Update(stage, done, total); }};
  const Result<CompactResult> result = compact(job, context);
  bar.Clear();
  if (result.status().code() == Code::kCancelled) return Cancelled("interrupted: nothing was written");
  TAMP_TRY(result);
  workspace.Keep();
  for (const std::string& warning : result->warnings) Warn(warning);
  Print(Report(job, *result, *store, arguments.Switch("json")));
  return {};
}

}  // namespace

void AddCompactCommand(std::vector<Command>& commands) {
  commands.push_back(
      {.name = "compact",
       .summary = "Merge Parquet, CSV, JSON or Avro files, or folders of them, here or on S3, into a few Parquet "
                  "files, with no cluster",
       .operands = "FILE...",
       .min_operands = 1,
       .max_operands = kAnyNumber,
       .flags = WithS3Flags(
           {{.name = "schema", .value_name = "FILE", .help = "The schema, as JSON", .required = true},
            {.name = "table", .value_name = "FILE", .help = "The table config, as JSON", .required = true},
            {.name = "output", .value_name = "DIR", .help = "A folder with no Parquet files yet", .required = true},
            {.name = "level", .value_name = "NAME", .help = "Apply this merge level alone, not each in turn"},
            {.name = "format",
             .value_name = "NAME",
             .help = "parquet, csv, json or avro. Without it, each file's is detected"},
            {.name = "reader-options",
             .value_name = "JSON",
             .help = R"(How to read the files, such as '{"delimiter":";"}')"},
            {.name = "threads", .value_name = "N", .help = "How many threads to use (default: one per core)"},
            {.name = "memory-limit", .value_name = "SIZE", .help = "Spill to disk beyond this", .fallback = "1G"},
            {.name = "json", .help = "Print the result as JSON"}}),
       .run = RunCompact});
}

}  // namespace tamp::cli
