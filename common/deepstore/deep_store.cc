#include "common/deepstore/deep_store.h"

#include <algorithm>
#include <filesystem>

#include "common/base/checksum.h"
#include "common/base/text.h"
#include "common/deepstore/local_store.h"

namespace tamp {

Result<std::string> DeepStore::Read(std::string_view path) {
  TAMP_ASSIGN(const auto file, Open(path));
  return ReadWhole(*file);
}

Result<bool> DeepStore::Exists(std::string_view path) {
  const Status found = Stat(path).status();
  if (found.code() != Code::kNotFound) TAMP_TRY(found);
  return found.ok();
}

Result<FileDigest> DeepStore::Write(std::string_view path, std::string_view bytes) {
  TAMP_ASSIGN(const auto file, Create(path));
  TAMP_TRY(file->Append(bytes));
  return file->Finish();
}

Result<std::shared_ptr<DeepStore>> OpenDeepStore(std::string_view uri) {
  std::string folder(uri);
  if (uri.starts_with("file:/")) {
    const std::optional<std::string> decoded = PercentDecode(uri.substr(uri.starts_with("file://") ? 7 : 5));
    if (!decoded || !decoded->starts_with('/')) return Invalid("{} is not a file:///absolute/path URI", Quoted(uri));
    folder = *decoded;
  } else if (uri.empty() || uri.find("://") != std::string_view::npos) {
    return Invalid("{} is not supported here: give a folder or a file: URI", Quoted(uri));
  }
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(folder, error);
  if (error) return IoError("cannot resolve {}: {}", Quoted(uri), error.message());
  return MakeLocalStore(absolute.lexically_normal());
}

Result<std::string> ReadWhole(const FileReader& file) {
  std::string bytes(static_cast<size_t>(file.size()), '\0');
  TAMP_TRY(file.ReadAt(0, bytes));
  return bytes;
}

Result<FileDigest> Digest(const FileReader& file) {
  constexpr int64_t kBlockBytes = int64_t{256} << 10;
  RunningChecksum checksum;
  std::string block;
  for (int64_t offset = 0; offset < file.size(); offset += kBlockBytes) {
    block.resize(static_cast<size_t>(std::min(kBlockBytes, file.size() - offset)));
    TAMP_TRY(file.ReadAt(offset, block));
    checksum.Add(block);
  }
  return FileDigest{file.size(), checksum.value()};
}

}  // namespace tamp
