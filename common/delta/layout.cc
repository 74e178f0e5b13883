#include "common/delta/layout.h"

#include <fmt/core.h>

#include <charconv>

#include "common/base/checksum.h"

namespace tamp::delta {
namespace {

constexpr size_t kTailDigits = 12;
constexpr std::string_view kVectorSuffix = ".bin";

// A version 8 UUID, whose bits are the maker's to choose.
std::string UuidOf(std::string_view root, int kind, int64_t tail) {
  const uint64_t hash = Checksum(root);
  return fmt::format("{:08x}-{:04x}-8{:03x}-8{:01x}{:02x}-{:012x}", hash >> 32, (hash >> 16) & 0xffff,
                     (hash >> 4) & 0xfff, hash & 0xf, kind, tail);
}

}  // namespace

std::string EntryFile(int64_t version) { return fmt::format("{}/{:020}{}", kLogFolder, version, kEntrySuffix); }

std::string CheckpointFile(int64_t version) {
  return fmt::format("{}/{:020}{}", kLogFolder, version, kCheckpointSuffix);
}

std::string TableId(std::string_view root) { return UuidOf(root, 0, 0); }

std::string VectorFileId(std::string_view root, int64_t version) { return UuidOf(root, 1, version); }

std::string VectorFile(std::string_view root, int64_t version) {
  return fmt::format("deletion_vector_{}{}", VectorFileId(root, version), kVectorSuffix);
}

std::optional<int64_t> VersionOfVectorFile(std::string_view root, std::string_view file) {
  if (!file.ends_with(kVectorSuffix) || file.size() < kTailDigits + kVectorSuffix.size()) return std::nullopt;
  const std::string_view tail = file.substr(file.size() - kVectorSuffix.size() - kTailDigits, kTailDigits);
  int64_t version = 0;
  std::from_chars(tail.data(), tail.data() + tail.size(), version, 16);
  return file == VectorFile(root, version) ? std::optional(version) : std::nullopt;
}

}  // namespace tamp::delta
