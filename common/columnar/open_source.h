#pragma once

#include <memory>

#include "common/columnar/input_file.h"
#include "common/columnar/raw_source.h"

namespace tamp {

// The reader for the file's format, which gives the columns of the table's schema. Errors do not name the file.
Result<std::unique_ptr<RawSource>> OpenSource(const InputFile& input, const DefinitionPtr& table);

}  // namespace tamp
