#include <algorithm>
#include <charconv>
#include <filesystem>

#include "common/base/json.h"
#include "common/catalog/layout.h"
#include "common/http/multipart.h"
#include "common/model/replacement.h"
#include "controller/leader.h"
#include "controller/rest/api.h"

namespace tamp::controller {
namespace {

constexpr size_t kCopyBlockBytes = size_t{256} << 10;
constexpr size_t kSourceBlockBytes = size_t{4} << 20;  // Each may be a request to S3.
constexpr size_t kMaxKeyBytes = 255;
constexpr size_t kMaxNameBytes = 255;

Result<std::string> IdempotencyKey(const http::Request& request) {
  std::string key = Lookup(request.headers, "idempotency-key").value_or("");
  if (key.size() > kMaxKeyBytes || !std::ranges::all_of(key, [](char c) { return c >= ' ' && c <= '~'; })) {
    return Invalid("the Idempotency-Key must be at most {} printable ASCII characters", kMaxKeyBytes);
  }
  return key;
}

Result<StringMap> ReaderOptions(const http::Request& request) {
  constexpr std::string_view kParameter = "batchConfigMapStr";
  TAMP_ASSIGN(const Json options, ParseJsonObject(QueryText(request, kParameter).value_or("{}")).In(kParameter));
  return ToStringMap(options).In(kParameter);
}

Result<FileDigest> Copy(http::ByteSource& source, DeepStore& store, const std::string& path, size_t block_bytes) {
  TAMP_ASSIGN(const auto file, store.Create(path));
  std::string block(block_bytes, '\0');
  while (true) {
    TAMP_ASSIGN(const size_t count, source.Read(block));
    if (count == 0) return file->Finish();
    TAMP_TRY(file->Append({block.data(), count}));
  }
}

Result<LoadResult> LoadAndWait(const Gate& gate, DeepStore& store, const StagedUpload& staged) {
  PendingStatus loaded;
  LoadResult result;
  const Status handed_over = gate.Peek([&](Leader& leader) {
    leader.uploads.Load(staged, [&result, give = loaded.TakeGiver()](const Result<LoadResult>& outcome) {
      if (outcome.ok()) result = *outcome;
      give(outcome.status());
    });
  });
  if (!handed_over.ok()) {
    LogIfFailed(store.Delete(layout::Child(staged.table_root, staged.file)));
    return handed_over;
  }
  TAMP_TRY(loaded.Wait(std::nullopt));
  return result;
}

// What all these routes take alike.
Result<StagedUpload> ReadCommonOptions(const http::Request& request) {
  StagedUpload staged;
  TAMP_ASSIGN(staged.idempotency_key, IdempotencyKey(request));
  TAMP_ASSIGN(staged.reader_options, ReaderOptions(request));
  return staged;
}

// Finds the table and a place in it for the file, or refuses before any of the file is stored. Gives the table's name.
Result<std::string> Admit(const Gate& gate, const std::string& table_name, StagedUpload& staged) {
  std::string full_name;
  TAMP_TRY(gate.WithLeader([&](Leader& leader) -> Status {
    TAMP_ASSIGN(const TableState* table, leader.tables.ResolveOne(table_name));
    full_name = table->name();
    // Another cluster that has taken the table over would sweep these rows away.
    if (table->FindReceipt(staged.idempotency_key) == nullptr) {
      const Status diverged = leader.tables.publisher().ProgressOf(table->root).Divergence();
      TAMP_TRY(diverged.In("nothing is loaded until the table can be published"));
    }
    staged.table_root = table->root;
    staged.file = layout::UploadFile(leader.term.ids.Uuid());
    // Settled now, so that an upload which outlasts its replacement cannot land in the current set.
    if (staged.named) staged.named->replacement = ReplacementAwaiting(*table, staged.named->name);
    return CheckUpload(*table, staged);
  }));
  return full_name;
}

Result<LoadResult> StoreAndLoad(const Gate& gate, DeepStore& store, http::Upload& upload, StagedUpload& staged,
                                size_t block_bytes = kCopyBlockBytes) {
  staged.name = upload.file_name().empty() ? "the upload" : Prefix(upload.file_name(), kMaxNameBytes);
  const Result<FileDigest> digest = Copy(upload, store, layout::Child(staged.table_root, staged.file), block_bytes);
  if (digest.status().code() == Code::kIo) {
    std::ignore = gate.Peek([](Leader& leader) { leader.health.SuspectDeepStore(); });
    return Unavailable("{}", digest.status().message());
  }
  TAMP_TRY(digest);
  staged.checksum = digest->checksum;
  return LoadAndWait(gate, store, staged);
}

http::Response LoadReply(const std::string& table_name, const LoadResult& result, std::string success) {
  const std::string nothing = result.rows_left_out > 0 ? "All the file's rows were left out of table: "
                                                       : "The file has no rows to ingest into table: ";
  Json reply = StatusReply(result.segments.empty() ? nothing + table_name : std::move(success));
  reply["segments"] = result.segments;
  reply["rows"] = result.rows;
  reply["warnings"] = result.warnings;
  return http::JsonResponse(reply);
}

http::Response IngestReply(const std::string& table_name, const LoadResult& result) {
  return LoadReply(
      table_name, result,
      fmt::format("Successfully ingested file into table: {} as segment: {}", table_name, Join(result.segments, ",")));
}

Result<http::Response> Ingest(const Gate& gate, DeepStore& store, const http::Request& request) {
  TAMP_ASSIGN(const std::string asked_for, RequiredQuery(request, "tableNameWithType"));
  TAMP_ASSIGN(StagedUpload staged, ReadCommonOptions(request));
  TAMP_ASSIGN(const std::string table_name, Admit(gate, asked_for, staged));
  TAMP_ASSIGN(const auto upload, http::OpenUpload(request));
  TAMP_ASSIGN(const LoadResult result, StoreAndLoad(gate, store, *upload, staged));
  return IngestReply(table_name, result);
}

// No connection breaks when the server stops or loses the lead, so a long copy has to ask.
class WhileLeading final : public http::Upload {
 public:
  WhileLeading(const Gate& gate, http::Upload& source) : gate_(gate), source_(source) {}

  const std::string& file_name() const override { return source_.file_name(); }

  Result<size_t> Read(std::span<char> into) override {
    TAMP_TRY(gate_.Peek([](const Leader&) {}));
    return source_.Read(into);
  }

 private:
  const Gate& gate_;
  http::Upload& source_;
};

Result<http::Response> IngestFromUri(const Api& api, const http::Request& request) {
  TAMP_ASSIGN(const std::string asked_for, RequiredQuery(request, "tableNameWithType"));
  TAMP_ASSIGN(const std::string uri, RequiredQuery(request, "sourceURIStr"));
  TAMP_ASSIGN(StagedUpload staged, ReadCommonOptions(request));
  TAMP_ASSIGN(const std::string table_name, Admit(api.gate, asked_for, staged));
  bool allows_local = false;
  TAMP_TRY(api.gate.Peek(
      [&](const Leader& leader) { allows_local = SettingsOrDefaults(leader.term.config).allows_local_sources; }));
  TAMP_ASSIGN(const auto file, OpenSourceFile(api.sources, allows_local, uri, staged.reader_options));
  WhileLeading source(api.gate, *file);
  TAMP_ASSIGN(const LoadResult result, StoreAndLoad(api.gate, *api.deep_store, source, staged, kSourceBlockBytes));
  return IngestReply(table_name, result);
}

Result<std::string> TableOfSegment(const http::Request& request) {
  TAMP_ASSIGN(const std::string text, RequiredQuery(request, "tableName"));
  const TableName name = SplitTableName(text);
  TableType type = name.type.value_or(TableType::kOffline);
  if (const std::optional<std::string> stated = QueryText(request, "tableType")) {
    TAMP_ASSIGN(type, ParseTableType(*stated).In("tableType"));
  }
  if (name.type.value_or(type) != type) return Invalid("tableType disagrees with the suffix of {}", Quoted(text));
  return NameWithType(name.raw, type);
}

Result<std::optional<uint64_t>> IfMatch(const http::Request& request) {
  const std::optional<std::string> header = Lookup(request.headers, "if-match");
  if (!header) return std::optional<uint64_t>();
  std::string_view text = Trim(*header);
  if (text.size() >= 2 && text.front() == '"' && text.back() == '"') text = text.substr(1, text.size() - 2);
  uint64_t checksum = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), checksum);
  if (error != std::errc() || end != text.end()) return Invalid("If-Match: {} is not a segment.crc", Quoted(*header));
  return std::optional(checksum);
}

Result<NamedUpload> ReadNaming(const http::Request& request, const std::string& file_name) {
  const std::string lower = ToLower(file_name);
  if (lower.ends_with(".tar.gz") || lower.ends_with(".tgz") || lower.ends_with(".tar")) {
    return Invalid(
        "{} looks like a Pinot segment, which Tamp cannot read: upload the rows as Parquet, CSV, JSON or Avro",
        Quoted(file_name));
  }
  const std::optional<std::string> stated = QueryText(request, "segmentName");
  if (!stated && file_name.empty()) return Invalid("the file has no name, so the parameter segmentName is required");
  NamedUpload named{.name = stated.value_or(std::filesystem::path(file_name).stem().string())};
  TAMP_TRY(CheckUploadName(named.name).In(stated ? "segmentName" : "with no segmentName, the file's name is used"));
  TAMP_ASSIGN(named.allow_refresh, request.QueryFlag("allowRefresh", true));
  TAMP_ASSIGN(named.if_match, IfMatch(request));
  return named;
}

Result<http::Response> UploadSegment(const Gate& gate, DeepStore& store, const http::Request& request) {
  if (const std::string kind = Lookup(request.headers, "upload_type").value_or("SEGMENT");
      !EqualsIgnoreCase(kind, "SEGMENT")) {
    return Invalid("the UPLOAD_TYPE {} is not supported: send the data file itself", Quoted(kind));
  }
  TAMP_ASSIGN(const std::string asked_for, TableOfSegment(request));
  TAMP_ASSIGN(StagedUpload staged, ReadCommonOptions(request));
  TAMP_ASSIGN(const auto upload, http::OpenUpload(request));
  TAMP_ASSIGN(const NamedUpload named, ReadNaming(request, upload->file_name()));
  staged.named = named;
  TAMP_ASSIGN(const std::string table_name, Admit(gate, asked_for, staged));
  TAMP_ASSIGN(const LoadResult result, StoreAndLoad(gate, store, *upload, staged));
  return LoadReply(table_name, result,
                   fmt::format("Successfully uploaded segment: {} of table: {}", named.name, table_name));
}

}  // namespace

void AddIngestRoutes(const Api& api) {
  constexpr auto kTarget = TextParameter("tableNameWithType", "The table").Required();
  constexpr auto kOptions =
      TextParameter("batchConfigMapStr", "A JSON object with inputFormat and recordReader.prop.*");
  constexpr auto kKey = http::InHeader("Idempotency-Key", "A repeat under the same key loads nothing");
  constexpr auto kSource =
      TextParameter("sourceURIStr", "s3://BUCKET/KEY, or a file: URI under --ingest-roots").Required();
  api.AddWithStore({"POST", "/ingestFromFile", "Load an uploaded file", {kTarget, kOptions, kKey}, Content::kFile},
                   Ingest);
  api.router.Add(
      {"POST", "/ingestFromURI", "Load a file from S3 or the leader's disk", {kTarget, kSource, kOptions, kKey}},
      [api](const http::Request& request) { return IngestFromUri(api, request); });

  constexpr auto kTable = TextParameter("tableName", "The table").Required();
  constexpr auto kType = TextParameter("tableType", "OFFLINE, the default, or REALTIME");
  constexpr auto kName = TextParameter("segmentName", "By default the file's name, less its extension");
  constexpr auto kRefresh = FlagParameter("allowRefresh", "Replace a segment of that name; true by default");
  constexpr auto kIfMatch = http::InHeader("If-Match", "Replace only a segment with this segment.crc");
  for (const char* path : {"/segments", "/v2/segments"}) {
    api.AddWithStore({"POST",
                      path,
                      "Load an uploaded file under a name",
                      {kTable, kType, kName, kRefresh, kOptions, kKey, kIfMatch},
                      Content::kFile},
                     UploadSegment);
  }
}

}  // namespace tamp::controller
