#include "common/stream/stream.h"

#include "common/base/checksum.h"

namespace tamp::stream {

uint64_t Fingerprint(const Record& record) {
  const auto digest = [](std::optional<std::string_view> bytes) { return bytes ? Checksum(*bytes) : 0; };
  return Checksum(
      fmt::format("{} {} {}", record.time ? EpochMs(*record.time) : -1, digest(record.key), digest(record.value)));
}

}  // namespace tamp::stream
