#include "common/catalog/sealed_file.h"

#include <algorithm>

#include "common/base/checksum.h"

namespace tamp {
namespace {

constexpr std::string_view kSealStart = R"({"checksum":)";
constexpr int64_t kBlockBytes = int64_t{1} << 20;

}  // namespace

std::string SealLine(uint64_t checksum) { return fmt::format("{}{}}}\n", kSealStart, checksum); }

std::string Sealed(std::string record) {
  record += '\n';
  record += SealLine(Checksum(record));
  return record;
}

Result<SealCheck> VisitSealedLines(const FileReader& file, const std::function<Status(std::string_view)>& visit) {
  RunningChecksum checksum;
  bool sealed = false;
  const auto take = [&](std::string_view line) -> Status {
    if (sealed) return Corrupt("it goes on after its checksum");
    sealed = line.starts_with(kSealStart);
    if (sealed && line != SealLine(checksum.value())) return Corrupt("it fails its checksum");
    checksum.Add(line);
    return sealed ? Status() : visit(line);
  };
  std::string text;
  for (int64_t offset = 0; offset < file.size(); offset += kBlockBytes) {
    const size_t held = text.size();
    text.resize(held + static_cast<size_t>(std::min(kBlockBytes, file.size() - offset)));
    TAMP_TRY(file.ReadAt(offset, std::span(text).subspan(held)));
    size_t start = 0;
    for (size_t end = text.find('\n', held); end != std::string::npos; end = text.find('\n', start)) {
      TAMP_TRY(take(std::string_view(text).substr(start, end + 1 - start)));
      start = end + 1;
    }
    text.erase(0, start);
  }
  if (!text.empty()) TAMP_TRY(take(text));
  return SealCheck{sealed, checksum.value()};
}

}  // namespace tamp
