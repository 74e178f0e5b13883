#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "common/deepstore/deep_store.h"

namespace tamp::test {

// Another store, with its files dated by a test's clock, and with calls that the test can fail.
class WatchedStore final : public DeepStore {
 public:
  enum class Call : uint8_t { kRead, kWrite, kDelete };

  WatchedStore(std::shared_ptr<DeepStore> inner, std::function<Instant()> clock)
      : inner_(std::move(inner)), clock_(std::move(clock)) {}

  std::string Uri(std::string_view path) const override { return inner_->Uri(path); }
  Result<std::shared_ptr<FileReader>> Open(std::string_view path) override;
  Result<std::unique_ptr<FileWriter>> Create(std::string_view path) override;
  Status Replace(std::string_view path, std::string_view bytes) override;
  Result<StoredFile> Stat(std::string_view path) override;
  Result<Listing> List(std::string_view folder) override;
  Status Delete(std::string_view path) override;
  Status DeleteFolder(std::string_view path) override;

  // Runs before each call, one at a time. An error takes the call's place.
  std::function<Status(Call, std::string_view path)> before = [](Call, std::string_view) { return Status(); };

 private:
  Status Admit(Call call, std::string_view path);
  void Date(const std::string& path, StoredFile& file);

  std::shared_ptr<DeepStore> inner_;
  std::function<Instant()> clock_;
  std::mutex mutex_;
  std::map<std::string, Instant> written_;
};

}  // namespace tamp::test
