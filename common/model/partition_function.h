#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/base/text.h"

namespace tamp {

// One entry of `columnPartitionMap`. It works on a value's text, as Pinot's and Kafka's partitioners do.
class PartitionFunction {
 public:
  static Result<PartitionFunction> Make(std::string_view name, int64_t partitions, const StringMap& function_config);

  int32_t partitions() const;
  // Equal exactly for functions that place every value alike. It is stored with segments, so it never changes.
  const std::string& canonical() const;
  Result<int32_t> PartitionOf(std::string_view value) const;
};

}  // namespace tamp
