#include "common/columnar/scratch_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "common/base/text.h"

namespace tamp {
namespace {

Status LastError(std::string_view action, const std::string& folder) {
  const std::string cause = std::generic_category().message(errno);
  return IoError("cannot {} a scratch file in {}: {}", action, Printable(folder), cause);
}

}  // namespace

Result<std::shared_ptr<ScratchFile>> ScratchFile::Create(const std::string& folder) {
  std::string path = folder + "/.spill-XXXXXX";
  const int fd = mkostemp(path.data(), O_CLOEXEC);
  if (fd < 0) return LastError("create", folder);
  unlink(path.c_str());
  return std::make_shared<ScratchFile>(folder, fd);
}

ScratchFile::~ScratchFile() { close(fd_); }

Status ScratchFile::Write(int64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pwrite(fd_, bytes.data(), bytes.size(), offset));
    if (count < 0) return LastError("write", folder_);
    offset += count;
    bytes.remove_prefix(count);
  }
  return {};
}

Status ScratchFile::Read(int64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(fd_, into.data(), into.size(), offset));
    if (count < 0) return LastError("read", folder_);
    if (count == 0) return IoError("a scratch file in {} ends early", Printable(folder_));
    offset += count;
    into = into.subspan(count);
  }
  return {};
}

}  // namespace tamp
