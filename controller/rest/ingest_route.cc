#include <algorithm>

#include "common/base/json.h"
#include "common/catalog/layout.h"
#include "common/http/multipart.h"
#include "controller/leader.h"
#include "controller/rest/api.h"

namespace tamp::controller {
namespace {

constexpr size_t kCopyBlockBytes = size_t{256} << 10;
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

Result<FileDigest> Copy(http::ByteSource& source, DeepStore& store, const std::string& path) {
  TAMP_ASSIGN(const auto file, store.Create(path));
  std::string block(kCopyBlockBytes, '\0');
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

Result<http::Response> Ingest(const Gate& gate, DeepStore& store, const http::Request& request) {
  TAMP_ASSIGN(std::string table_name, RequiredQuery(request, "tableNameWithType"));
  StagedUpload staged;
  TAMP_ASSIGN(staged.idempotency_key, IdempotencyKey(request));
  TAMP_ASSIGN(staged.reader_options, ReaderOptions(request));
  TAMP_TRY(gate.WithLeader([&](Leader& leader) -> Status {
    TAMP_ASSIGN(const TableState* table, leader.tables.ResolveOne(table_name));
    table_name = table->name();
    staged.table_root = table->root;
    staged.file = layout::UploadFile(leader.term.ids.Uuid());
    return {};
  }));

  TAMP_ASSIGN(const auto upload, http::OpenUpload(request));
  staged.name = upload->file_name().empty() ? "the upload" : Prefix(upload->file_name(), kMaxNameBytes);
  TAMP_ASSIGN(const FileDigest digest, Copy(*upload, store, layout::Child(staged.table_root, staged.file)));
  staged.checksum = digest.checksum;
  TAMP_ASSIGN(const LoadResult result, LoadAndWait(gate, store, staged));

  Json reply =
      StatusReply(result.segments.empty() ? "The file has no rows to ingest into table: " + table_name
                                          : fmt::format("Successfully ingested file into table: {} as segment: {}",
                                                        table_name, Join(result.segments, ",")));
  reply["segments"] = result.segments;
  reply["rows"] = result.rows;
  reply["warnings"] = result.warnings;
  return http::JsonResponse(reply);
}

}  // namespace

void AddIngestRoute(const Api& api) {
  api.router.Add("POST", "/ingestFromFile", [&gate = api.gate, store = api.deep_store](const http::Request& request) {
    return Ingest(gate, *store, request);
  });
}

}  // namespace tamp::controller
