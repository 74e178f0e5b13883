#pragma once

#include <cstdint>

#include "common/columnar/input_file.h"

namespace tamp {

enum class InputFormat : uint8_t { kParquet, kCsv };

// Goes by `inputFormat`, the first bytes and the name. An error names any other format that it recognizes.
Result<InputFormat> DetectFormat(const InputFile& input);

}  // namespace tamp
