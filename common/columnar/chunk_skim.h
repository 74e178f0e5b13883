#pragma once

#include <cstdint>
#include <memory>

#include "common/columnar/chunk_copy.h"

namespace tamp {

enum class Soundness : uint8_t {
  kSound,
  kUnsound,  // Reading the file tells what is wrong, or mends it.
  kUnknown,  // It has a column that only a full reading can judge.
};

// Whether every page of what CopyableFile::Read gave decodes, its strings are UTF-8, it has no null to be filled in,
// and its times and any counts of nulls are as stated. It builds no array but that of the times.
Soundness SkimRowGroup(const std::shared_ptr<arrow::Buffer>& bytes, const CopyableFile::RowGroup& stated,
                       const TableDefinition& table);

}  // namespace tamp
