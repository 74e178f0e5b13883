#include "cli/export.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "cli/s3_flags.h"
#include "common/base/ids.h"
#include "common/base/json.h"
#include "common/columnar/export_writer.h"
#include "common/columnar/row_filter.h"
#include "common/s3/spool.h"

namespace tamp::cli {
namespace {

namespace fs = std::filesystem;

struct ListedSegment {
  Segment segment;
  int64_t live_rows = 0;
  RowIds hidden;  // Positions in its file.
};

struct Snapshot {
  int64_t version = 0;
  std::string deep_store;
  std::string root;
  DefinitionPtr table;
  std::vector<ListedSegment> segments;
  int64_t live_rows = 0;
};

Result<ListedSegment> ReadSegment(const Json& entry) {
  Segment segment{.name = entry.at("name").get<std::string>(),
                  .file = entry.at("file").get<std::string>(),
                  .rows = entry.at("rows").get<int64_t>(),
                  .bytes = entry.at("bytes").get<int64_t>()};
  const auto checksum = entry.at("checksum").get<std::string>();
  if (std::from_chars(checksum.data(), checksum.data() + checksum.size(), segment.checksum).ec != std::errc()) {
    return Invalid("the checksum of the segment {} is not a number", Quoted(segment.name));
  }
  const int64_t live_rows = entry.value("liveRows", segment.rows);
  TAMP_ASSIGN(RowIds hidden,
              RowIds::FromText(entry.value("hiddenRows", "")).In("hiddenRows of " + Quoted(segment.name)));
  if (segment.rows - hidden.size() != live_rows) {
    return Invalid("the segment {} has {} rows, of which {} are hidden, but is said to have {} live ones",
                   Quoted(segment.name), segment.rows, hidden.size(), live_rows);
  }
  return ListedSegment{std::move(segment), live_rows, std::move(hidden)};
}

Result<Snapshot> ReadSnapshot(const Json& reply) try {
  Snapshot snapshot{.version = reply.at("version").get<int64_t>(),
                    .deep_store = reply.at("deepStore").get<std::string>(),
                    .root = reply.at("root").get<std::string>()};
  TAMP_ASSIGN(Schema schema, ParseSchema(reply.at("schema")));
  const auto unfilled = reply.value("unfilledColumns", std::vector<std::string>());
  for (FieldSpec& field : schema.fields) {
    if (std::ranges::count(unfilled, field.name) > 0) field.default_null_value.reset();
  }
  TAMP_ASSIGN(TableConfig config, ParseTableConfig(reply.at("tableConfig")));
  TAMP_ASSIGN(snapshot.table, DefineTable(std::move(schema), std::move(config)));
  for (const Json& entry : reply.at("segments")) {
    TAMP_ASSIGN(snapshot.segments.emplace_back(), ReadSegment(entry));
    snapshot.live_rows += snapshot.segments.back().live_rows;
  }
  return snapshot;
} catch (const Json::exception& error) {
  return Invalid("{}", Printable(error.what()));
}

// The file that the output's name stands for, behind any link.
Result<fs::path> ResolveOutput(const std::string& output, const DeepStore& store, const std::string& table_root) {
  if (s3::IsUri(output)) return Invalid("cannot write {}: an export goes to a local file", Printable(output));
  std::error_code error;
  fs::path path = fs::absolute(output, error);
  if (!error) path = fs::weakly_canonical(path, error);
  if (error) return IoError("cannot write {}: {}", Printable(output), error.message());
  if (fs::exists(path, error) && !fs::is_regular_file(path, error)) {
    return Invalid("{} exists and is not a regular file", Printable(output));
  }
  const fs::path root = fs::weakly_canonical(store.Uri(table_root), error);
  if (!error && path.string().starts_with((root / "").string())) {
    return Invalid("{} is inside the table's own folder: write the export somewhere else", Printable(output));
  }
  return path;
}

std::shared_ptr<DeepStore> ReadingAhead(DeepStore& remote, const Snapshot& snapshot, const fs::path& scratch_dir) {
  s3::SpoolOptions options{.scratch_dir = scratch_dir};
  for (const auto& [segment, live_rows, hidden] : snapshot.segments) {
    if (live_rows > 0) options.plan.push_back({snapshot.root + "/" + segment.file, segment.bytes});
  }
  return s3::Spooled(remote, std::move(options));
}

Status CopyRows(const Snapshot& snapshot, DeepStore& store, const ExportRequest& request, ExportWriter& writer) {
  int64_t done = 0;
  for (const auto& [segment, live_rows, hidden] : snapshot.segments) {
    if (live_rows == 0) continue;
    auto stored = OpenSegment(store, snapshot.root, segment, snapshot.table);
    if (stored.status().code() == Code::kNotFound && !s3::IsUri(store.Uri(""))) {
      return NotFound("{}. An export reads the deep store itself: run it where {} is mounted",
                      stored.status().message(), Printable(store.Uri("")));
    }
    TAMP_TRY(stored);
    const auto reader = WithoutRows(std::move(*stored), hidden);
    const int64_t expected = done + live_rows;
    while (true) {
      TAMP_TRY(request.on_progress(done, snapshot.live_rows));
      TAMP_ASSIGN(const BatchPtr batch, reader->Next());
      if (!batch) break;
      TAMP_TRY(writer.Write(batch));
      done += batch->num_rows();
    }
    if (done != expected) {
      return Corrupt("the segment {} does not hold the {} live rows that the table records", Quoted(segment.name),
                     live_rows);
    }
  }
  return {};
}

}  // namespace

Result<ExportResult> ExportSnapshot(const Json& reply, const ExportRequest& request) {
  TAMP_ASSIGN(const ExportFormat format, ExportFormatOf(request.output));
  TAMP_ASSIGN(const Snapshot snapshot, ReadSnapshot(reply).In("cannot use the controller's snapshot"));
  TAMP_ASSIGN(const auto store, OpenStore(snapshot.deep_store, request.s3));
  TAMP_ASSIGN(const fs::path output, ResolveOutput(request.output, *store, snapshot.root));

  // A store never replaces a file, so the export is finished under another name.
  const std::string finished = fmt::format(".export-{}.tmp", IdSource::FromEntropy().ShortId());
  const std::string context = "cannot write " + Printable(request.output);
  TAMP_ASSIGN(const auto folder, OpenDeepStore(output.parent_path().string()).In(context));
  TAMP_ASSIGN(auto file, folder->Create(finished).In(context));
  TAMP_ASSIGN(const auto writer,
              ExportWriter::Open(std::move(file), snapshot.table->schema, {format, request.escape_formulas}));
  const auto source = s3::IsUri(snapshot.deep_store) ? ReadingAhead(*store, snapshot, output.parent_path()) : store;
  TAMP_TRY(CopyRows(snapshot, *source, request, *writer));
  const Result<FileDigest> digest = writer->Finish();
  std::error_code error;
  if (digest.ok()) fs::rename(folder->Uri(finished), output, error);
  if (digest.ok() && !error) return ExportResult{snapshot.version, snapshot.live_rows, digest->bytes};
  static_cast<void>(folder->Delete(finished));  // The first error is the one to report.
  return (digest.ok() ? IoError("{}", error.message()) : digest.status()).In(context);
}

}  // namespace tamp::cli
