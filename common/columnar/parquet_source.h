#pragma once

#include <memory>

#include "common/columnar/input_file.h"
#include "common/columnar/raw_source.h"

namespace tamp {

Result<std::unique_ptr<RawSource>> OpenParquetSource(const InputFile& input, const Schema& schema);

}  // namespace tamp
