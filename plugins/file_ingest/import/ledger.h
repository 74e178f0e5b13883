#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/time.h"

// What became of each file. It is the plugin state, by the file's URI, and so is stored with the file's rows.
namespace tamp::file_ingest {

struct LedgerEntry {
  enum class Fate : uint8_t { kLoaded, kExpired, kRefused };

  Fate fate = Fate::kLoaded;
  int64_t bytes = 0;
  Instant newest;     // Of an expired file's rows.
  std::string cause;  // Of a refusal.
};

// "loaded BYTES", "expired BYTES NEWEST_MS" or "refused BYTES CAUSE". What cannot be read counts as loaded.
std::string WriteEntry(const LedgerEntry& entry);
LedgerEntry ReadEntry(std::string_view text);

// Of an absolute path or an s3:// one. It is ASCII, so that a record keeps it whatever bytes the path has.
std::string UriOfPath(std::string_view path);
std::string PathOfUri(std::string_view uri);

}  // namespace tamp::file_ingest
