#include "common/s3/bucket.h"

#include <arrow/filesystem/s3fs.h>
#include <arrow/util/io_util.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/s3/failures.h"
#include "common/s3/store.h"

namespace tamp::s3 {
namespace {

constexpr std::chrono::seconds kBucketTrustedFor{10};

std::mutex sdk_mutex;
std::atomic<bool> retries_stopped = false;

class Retries final : public arrow::fs::S3RetryStrategy {
 public:
  bool ShouldRetry(const AWSErrorDetail& error, int64_t retries) override {
    return error.should_retry && !retries_stopped && RetryDelay(error.message, retries);
  }

  int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail& error, int64_t retries) override {
    return RetryDelay(error.message, retries).value_or(Millis(0)).count();
  }
};

// Arrow's own default is a path on the machine that built it.
std::string SystemCaFile() {
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
  return {};
}

arrow::fs::S3Options OptionsOf(const Settings& settings) {
  auto options = arrow::fs::S3Options::Defaults();
  options.region = settings.region;
  if (const size_t mark = settings.endpoint.find("://"); mark != std::string::npos) {
    options.scheme = settings.endpoint.substr(0, mark);
    options.endpoint_override = settings.endpoint.substr(mark + 3);
  } else if (settings.path_style == true) {
    // Arrow uses path style only with an endpoint.
    options.endpoint_override =
        settings.region.empty() ? "s3.amazonaws.com" : "s3." + settings.region + ".amazonaws.com";
  }
  options.force_virtual_addressing = settings.path_style == false;
  options.tls_ca_file_path = settings.ca_file.empty() ? SystemCaFile() : settings.ca_file;
  options.connect_timeout = options.request_timeout = std::chrono::duration<double>(settings.timeout).count();
  options.retry_strategy = std::make_shared<Retries>();
  options.allow_delayed_open = true;  // A small file then takes one PUT.
  options.background_writes = false;  // They would queue parts in memory without limit.
  return options;
}

}  // namespace

void StopRetries() { retries_stopped = true; }

void Finalize() {
  const std::lock_guard lock(sdk_mutex);
  if (!arrow::fs::IsS3Initialized()) return;
  StopRetries();
  if (const arrow::Status ended = arrow::fs::FinalizeS3(); !ended.ok()) LogWarning("{}", ended.message());
}

Result<std::shared_ptr<Bucket>> Bucket::Connect(const std::string& name, const Settings& settings) {
  const std::lock_guard lock(sdk_mutex);
  const arrow::Status begun = arrow::fs::EnsureS3Initialized();
  if (!begun.ok()) return Internal("cannot start the S3 client: {}", begun.message());
  const auto files = arrow::fs::S3FileSystem::Make(OptionsOf(settings));
  if (!files.ok()) return Invalid("cannot start the S3 client: {}", Printable(files.status().message()));
  return std::make_shared<Bucket>(name, settings, *files);
}

Bucket::Bucket(std::string name, Settings settings, std::shared_ptr<arrow::fs::FileSystem> files)
    : name_(std::move(name)),
      settings_(std::move(settings)),
      files_(std::move(files)),
      upload_turns_(std::clamp<int64_t>(settings_.memory_bytes / 16 / kPartBytes, 1, 16)) {}

Result<std::shared_ptr<arrow::io::RandomAccessFile>> Bucket::Head(const std::string& path) {
  const auto file = files_->OpenInputFile(path);
  TAMP_TRY(Check(file.status(), "open", path));
  return *file;
}

Status Bucket::Check(const arrow::Status& status, std::string_view verb, const std::string& path) {
  if (status.ok()) return {};
  const std::string action = fmt::format("{} {}{}", verb, kScheme, Printable(path));
  if (arrow::internal::ErrnoFromStatus(status) != ENOENT) return Explain(status.message(), action, Server());
  TAMP_TRY(ConfirmExists());
  return NotFound("cannot {}: there is no such object", action);
}

Status Bucket::ConfirmExists() {
  if (Clock::now() < trusted_until_.load()) return {};
  const auto bucket = files_->GetFileInfo(name_);
  if (bucket.ok() && !bucket->IsDirectory()) return IoError("the bucket {} does not exist at {}", name_, Server());
  // Rights to one prefix do not allow this question, but only a bucket that exists refuses it.
  if (!bucket.ok() && bucket.status().message().find("ACCESS_DENIED") == std::string::npos) {
    return Explain(bucket.status().message(), "find the bucket " + name_, Server());
  }
  trusted_until_ = Clock::now() + kBucketTrustedFor;
  return {};
}

std::string Bucket::Server() const { return settings_.endpoint.empty() ? "AWS" : settings_.endpoint; }

}  // namespace tamp::s3
