#include <algorithm>

#include "common/base/checksum.h"
#include "common/base/json.h"
#include "controller/rest/api.h"

namespace tamp::controller {
namespace {

// The read that would reach the end fails instead if the bytes are not those that were committed.
class CheckedDownload final : public http::ByteSource {
 public:
  CheckedDownload(std::shared_ptr<FileReader> file, std::string uri, std::string checksum)
      : file_(std::move(file)), uri_(std::move(uri)), expected_(std::move(checksum)) {}

  std::optional<uint64_t> size() const override { return file_->size(); }

  Result<size_t> Read(std::span<char> into) override {
    into = into.first(static_cast<size_t>(std::min<int64_t>(std::ssize(into), file_->size() - offset_)));
    TAMP_TRY(file_->ReadAt(offset_, into));
    checksum_.Add({into.data(), into.size()});
    offset_ += std::ssize(into);
    if (offset_ == file_->size() && std::to_string(checksum_.value()) != expected_) {
      return Corrupt("{} is damaged: its checksum is not the segment's", Printable(uri_));
    }
    return into.size();
  }

 private:
  std::shared_ptr<FileReader> file_;
  std::string uri_;
  std::string expected_;
  RunningChecksum checksum_;
  int64_t offset_ = 0;
};

Result<http::Request> MetadataRequest(const http::Request& download) {
  TAMP_ASSIGN(http::Request request,
              http::MakeRequest(
                  "GET", fmt::format("/segments/{}/{}/metadata?type={}", PercentEncode(download.params.at("name")),
                                     PercentEncode(download.params.at("segment")),
                                     PercentEncode(download.Query("type").value_or("")))));
  request.headers = download.headers;
  request.peer = download.peer;
  return request;
}

Result<http::Response> Download(const Api& api, const http::Request& request) {
  TAMP_ASSIGN(http::Request question, MetadataRequest(request));
  http::Response answer = api.serve(std::move(question));
  if (answer.status != 200) return answer;
  TAMP_ASSIGN(const Json metadata, ParseJsonObject(answer.body));
  const auto uri = metadata.at("segment.download.url").get<std::string>();
  const auto checksum = metadata.at("segment.crc").get<std::string>();
  std::string root = api.deep_store->Uri("");
  if (!root.ends_with('/')) root += '/';
  if (!uri.starts_with(root)) return Internal("{} is not in this controller's --deep-store", Printable(uri));
  TAMP_ASSIGN(auto file, api.deep_store->Open(uri.substr(root.size())));

  http::Response response{.content_type = "application/octet-stream"};
  response.headers["ETag"] = fmt::format("\"{}\"", checksum);
  response.headers["Content-Disposition"] =
      fmt::format("attachment; filename=\"{}.parquet\"", PercentEncode(request.params.at("segment")));
  response.stream = std::make_shared<CheckedDownload>(std::move(file), uri, checksum);
  return response;
}

}  // namespace

void AddDownloadRoute(const Api& api) {
  api.router.Add({"GET",
                  kDownloadPattern,
                  "Download a segment's Parquet file",
                  {param::kName, param::kSegment, param::kType},
                  Content::kNone,
                  Content::kFile},
                 [api](const http::Request& request) { return Download(api, request); });
}

}  // namespace tamp::controller
