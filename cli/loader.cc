#include "cli/loader.h"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "cli/output.h"
#include "cli/progress_bar.h"
#include "cli/reports.h"
#include "common/base/ids.h"
#include "common/base/json.h"
#include "common/columnar/folder_columns.h"

namespace tamp::cli {
namespace {

// The controller knows a file only by its name, and starts its messages with that. Ours start with the path.
std::string WithoutName(const std::string& message, const std::string& name) {
  const std::string start = Printable(name) + ": ";
  return message.starts_with(start) ? message.substr(start.size()) : message;
}

// Reports each read to `on_read`, which may break the upload off.
class WatchedSource : public http::ByteSource {
 public:
  WatchedSource(std::unique_ptr<http::ByteSource> file, std::function<Status(size_t)> on_read)
      : file_(std::move(file)), on_read_(std::move(on_read)) {}

  Result<size_t> Read(std::span<char> into) override {
    TAMP_ASSIGN(const size_t count, file_->Read(into));
    TAMP_TRY(on_read_(count));
    position_ += count;
    ended_ = count == 0 || position_ == size();
    return count;
  }
  std::optional<uint64_t> size() const override { return file_->size(); }

  uint64_t position() const { return position_; }
  bool ended() const { return ended_; }

 private:
  std::unique_ptr<http::ByteSource> file_;
  std::function<Status(size_t)> on_read_;
  uint64_t position_ = 0;
  bool ended_ = false;
};

class Loader {
 public:
  Loader(const ApiClient& api, const std::vector<LocalFile>& files, const LoadOptions& options,
         const std::atomic<bool>& stop)
      : api_(api), files_(files), options_(options), stop_(stop) {
    for (const LocalFile& file : files) {
      outcomes_.push_back({.path = file.path});
      total_bytes_ += static_cast<int64_t>(file.bytes.value_or(0));
    }
  }

  std::vector<FileOutcome> Run() && {
    {
      std::vector<std::jthread> others;
      for (size_t i = 1; i < std::min(options_.parallel, files_.size()); ++i) others.emplace_back([this] { Work(); });
      Work();
    }
    bar_.Clear();
    for (const auto& [text, count] : files_warned_) {
      if (count > 1) Warn(fmt::format("likewise in {}: {}", Counted(count - 1, "more file"), text));
    }
    return std::move(outcomes_);
  }

 private:
  void Work() {
    while (!failed_ && !stop_) {
      const size_t index = next_++;
      if (index >= files_.size()) return;
      FileOutcome& outcome = outcomes_[index];
      outcome.error = LoadWithRetries(index);
      if (!outcome.error.ok()) failed_ = true;
    }
  }

  Status LoadWithRetries(size_t index) {
    Patience patience = options_.patience;
    if (!files_[index].bytes) patience.retries = 0;
    return WithRetries(
        patience, [&] { return Upload(index); },
        [&](const Status& cause) {
          if (!stop_) WarnOfRetry(cause);
          return !stop_;
        });
  }

  std::string PathFor(size_t index) const {
    const std::string table = PercentEncode(options_.table);
    std::string path = options_.segment_names.empty() ? "/ingestFromFile?tableNameWithType=" + table
                                                      : fmt::format("/segments?tableName={}&segmentName={}", table,
                                                                    PercentEncode(options_.segment_names[index]));
    const StringMap config = WithFolderColumns(options_.batch_config, files_[index].path);
    if (!config.empty()) path += "&batchConfigMapStr=" + PercentEncode(DumpJson(config));
    return path;
  }

  Status Upload(size_t index) {
    const LocalFile& file = files_[index];
    FileOutcome& outcome = outcomes_[index];
    TAMP_ASSIGN(auto opened, OpenBody(file));
    WatchedSource body(std::move(opened), [this](size_t count) {
      Advance(static_cast<int64_t>(count));
      return stop_ ? Cancelled("interrupted") : Status();
    });
    const std::string name = file.path.substr(file.path.rfind('/') + 1);
    const StringMap headers = {{"Idempotency-Key", fmt::format("{}-{}", run_id_, index)},
                               {"Content-Type", "application/octet-stream"},
                               {"Content-Disposition", "attachment; filename*=UTF-8''" + PercentEncode(name)}};
    const Result<Json> reply =
        api_.Send(PathFor(index), {.method = "POST", .headers = headers, .body = &body, .timeout = options_.timeout});
    if (!reply.ok()) {
      Advance(-static_cast<int64_t>(body.position()));
      if (reply.status().code() == Code::kUnavailable && body.ended()) outcome.state = LoadState::kUnknown;
      return {reply.status().code(), WithoutName(reply.status().message(), name)};
    }
    outcome.state = LoadState::kLoaded;
    outcome.rows = NumberField(*reply, "rows");
    outcome.segments = TextListField(*reply, "segments");
    for (const std::string& warning : TextListField(*reply, "warnings")) {
      WarnOfFile(file, outcome.warnings.emplace_back(WithoutName(warning, name)));
    }
    ++loaded_;
    Advance(0);
    return {};
  }

  void Advance(int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    sent_bytes_ += bytes;
    const std::string label = fmt::format("{} sent, {} of {} loaded", FormatSize(sent_bytes_), WithCommas(loaded_),
                                          Counted(static_cast<int64_t>(files_.size()), "file"));
    bar_.Update(label, std::min(sent_bytes_, total_bytes_), total_bytes_);
  }

  void WarnOfRetry(const Status& cause) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(last_retry_cause_, cause.message()) == cause.message()) return;
    bar_.Clear();
    Warn(cause.message() + "; trying again");
  }

  void WarnOfFile(const LocalFile& file, const std::string& text) {
    const std::scoped_lock lock(mutex_);
    if (++files_warned_[text] > 1) return;
    bar_.Clear();
    Warn(fmt::format("{}: {}", Quoted(file.path), text));
  }

  const ApiClient& api_;
  const std::vector<LocalFile>& files_;
  const LoadOptions& options_;
  const std::atomic<bool>& stop_;
  const std::string run_id_ = IdSource::FromEntropy().Uuid();
  int64_t total_bytes_ = 0;

  std::atomic<size_t> next_ = 0;
  std::atomic<int64_t> loaded_ = 0;
  std::atomic<bool> failed_ = false;

  std::vector<FileOutcome> outcomes_;  // Each belongs to the thread that took its index.

  std::mutex mutex_;
  std::map<std::string, int64_t> files_warned_;  // By the warning's text.
  std::string last_retry_cause_;
  int64_t sent_bytes_ = 0;
  ProgressBar bar_;
};

}  // namespace

std::vector<FileOutcome> LoadFiles(const ApiClient& api, const std::vector<LocalFile>& files,
                                   const LoadOptions& options, const std::atomic<bool>& stop) {
  return Loader(api, files, options, stop).Run();
}

}  // namespace tamp::cli
