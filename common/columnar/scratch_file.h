#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace tamp {

// A file with no name, so even a killed process leaves nothing behind. Safe from any thread.
class ScratchFile {
 public:
  static Result<std::shared_ptr<ScratchFile>> Create(const std::string& folder);

  ScratchFile(std::string folder, int fd) : folder_(std::move(folder)), fd_(fd) {}
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  Status Write(int64_t offset, std::string_view bytes) const;
  // Fills all of `into`, or fails.
  Status Read(int64_t offset, std::span<char> into) const;

 private:
  std::string folder_;
  int fd_;
};

}  // namespace tamp
