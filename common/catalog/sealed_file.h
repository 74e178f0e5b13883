#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "common/deepstore/deep_store.h"

// Records, one a line, and then a line with their checksum, so that the file can be trusted with no metastore.
namespace tamp {

// The last line, for lines with this checksum.
std::string SealLine(uint64_t checksum);
// A whole file of one record.
std::string Sealed(std::string record);

struct SealCheck {
  bool sealed = false;    // Formats before 3 have one record and no seal.
  uint64_t checksum = 0;  // Of the whole file.
};
// Blocks, and holds one line at a time. A wrong seal shows only at the end.
Result<SealCheck> VisitSealedLines(const FileReader& file, const std::function<Status(std::string_view)>& visit);

}  // namespace tamp
