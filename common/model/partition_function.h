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

  int32_t partitions() const { return partitions_; }
  // Equal exactly for functions that place every value alike. It is stored with segments, so it never changes.
  const std::string& canonical() const { return canonical_; }
  // Only such a function can fail to place a value.
  bool needs_integers() const { return kind_ == Kind::kModulo; }
  Result<int32_t> PartitionOf(std::string_view value) const;

 private:
  enum class Kind : uint8_t { kModulo, kMurmur2, kMurmur3X86, kMurmur3X64, kHashCode, kByteArray };

  PartitionFunction() = default;
  Status Configure(const StringMap& function_config);

  Kind kind_ = Kind::kModulo;
  int32_t partitions_ = 1;
  int32_t seed_ = 0;
  std::string canonical_;
};

}  // namespace tamp
