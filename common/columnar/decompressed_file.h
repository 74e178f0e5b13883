#pragma once

#include <atomic>
#include <memory>
#include <string_view>

#include "common/deepstore/deep_store.h"

namespace tamp {

// Whether a file that starts with these bytes is in gzip or Zstandard. Four are enough.
bool IsCompressed(std::string_view head);

// What a gzip or Zstandard file holds, or any other file itself. The whole archive is checked first, so a damaged one
// gives no byte. Nothing is put on disk: read it from front to back, since a long step backwards starts over.
Result<std::shared_ptr<FileReader>> Decompressed(std::shared_ptr<FileReader> file, const std::atomic<bool>* cancelled);

}  // namespace tamp
