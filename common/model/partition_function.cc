#include "common/model/partition_function.h"

#include <bit>
#include <utility>

namespace tamp {
namespace {

// Up to eight bytes as a little-endian number.
uint64_t Word(std::string_view bytes) {
  uint64_t word = 0;
  for (size_t i = 0; i < bytes.size(); ++i) word |= uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  return word;
}

// A byte as Java widens it.
int64_t Signed(char byte) { return (static_cast<unsigned char>(byte) ^ 0x80) - 0x80; }

uint32_t Murmur2(std::string_view bytes) {
  constexpr uint32_t kMultiplier = 0x5bd1e995;
  uint32_t hash = 0x9747b28c ^ static_cast<uint32_t>(bytes.size());
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    const uint32_t word = static_cast<uint32_t>(Word(bytes.substr(0, 4))) * kMultiplier;
    hash = (hash * kMultiplier) ^ ((word ^ (word >> 24)) * kMultiplier);
  }
  if (!bytes.empty()) hash = (hash ^ static_cast<uint32_t>(Word(bytes))) * kMultiplier;
  hash = (hash ^ (hash >> 13)) * kMultiplier;
  return hash ^ (hash >> 15);
}

uint32_t Murmur3X86(std::string_view bytes, int32_t seed) {
  const auto scramble = [](uint64_t word) {
    return std::rotl(static_cast<uint32_t>(word) * 0xcc9e2d51U, 15) * 0x1b873593U;
  };
  const auto size = static_cast<uint32_t>(bytes.size());
  auto hash = static_cast<uint32_t>(seed);
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    hash = std::rotl(hash ^ scramble(Word(bytes.substr(0, 4))), 13) * 5 + 0xe6546b64;
  }
  hash ^= scramble(Word(bytes)) ^ size;
  hash = (hash ^ (hash >> 16)) * 0x85ebca6b;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35;
  return hash ^ (hash >> 16);
}

uint64_t Avalanche(uint64_t hash) {
  hash = (hash ^ (hash >> 33)) * 0xff51afd7ed558ccdULL;
  hash = (hash ^ (hash >> 33)) * 0xc4ceb9fe1a85ec53ULL;
  return hash ^ (hash >> 33);
}

// The draft of the 128-bit MurmurHash3 that Infinispan and Debezium use. It differs from the published one: its
// multipliers change with each block, and the bytes of its last block are signed.
uint32_t Murmur3X64(std::string_view bytes, int32_t seed) {
  const uint64_t size = bytes.size();
  uint64_t low = 0x9368e53c2f6af274ULL ^ static_cast<uint64_t>(int64_t{seed});
  uint64_t high = 0x586dcd208f7cd3fdULL ^ static_cast<uint64_t>(int64_t{seed});
  uint64_t first_multiplier = 0x87c37b91114253d5ULL;
  uint64_t second_multiplier = 0x4cf5ad432745937fULL;
  const auto absorb = [&](uint64_t first, uint64_t second) {
    low = (low ^ (std::rotl(first * first_multiplier, 23) * second_multiplier)) + high;
    high = (std::rotl(high, 41) ^ (std::rotl(second * second_multiplier, 23) * first_multiplier)) + low;
    low = low * 3 + 0x52dce729;
    high = high * 3 + 0x38495ab5;
    first_multiplier = first_multiplier * 5 + 0x7b7d159c;
    second_multiplier = second_multiplier * 5 + 0x6bce6396;
  };
  for (; bytes.size() >= 16; bytes.remove_prefix(16)) absorb(Word(bytes.substr(0, 8)), Word(bytes.substr(8, 8)));
  if (!bytes.empty()) {
    uint64_t first = 0;
    uint64_t second = 0;
    for (size_t i = 0; i < bytes.size(); ++i) {
      (i < 8 ? first : second) ^= static_cast<uint64_t>(Signed(bytes[i])) << (8 * (i % 8));
    }
    absorb(first, second);
  }
  high ^= size;
  low += high;
  return static_cast<uint32_t>((Avalanche(low) + Avalanche(high + low)) >> 32);
}

// Java's String.hashCode, which runs over UTF-16 units.
uint32_t StringHashCode(std::string_view text) {
  uint32_t hash = 0;
  for (size_t i = 0; i < text.size();) {
    const auto lead = static_cast<unsigned char>(text[i++]);
    const int length = std::countl_one(lead);
    uint32_t code_point = lead & (0x7fU >> length);
    for (int taken = 1; taken < length && i < text.size(); ++taken) code_point = code_point << 6 | (text[i++] & 0x3f);
    if (code_point > 0xffff) {
      hash = hash * 31 + 0xd800 + ((code_point - 0x10000) >> 10);
      code_point = 0xdc00 + (code_point & 0x3ff);
    }
    hash = hash * 31 + code_point;
  }
  return hash;
}

uint32_t ArrayHashCode(std::string_view bytes) {
  uint32_t hash = 1;
  for (const char byte : bytes) hash = hash * 31 + static_cast<uint32_t>(Signed(byte));
  return hash;
}

uint32_t Magnitude(uint32_t hash) { return hash >> 31 != 0 ? 0 - hash : hash; }

}  // namespace

Result<PartitionFunction> PartitionFunction::Make(std::string_view name, int64_t partitions,
                                                  const StringMap& function_config) {
  if (partitions <= 0 || !std::in_range<int32_t>(partitions)) {
    return Invalid("numPartitions must be a positive 32-bit integer, not {}", partitions);
  }
  struct Known {
    std::string_view name;
    Kind kind;
  };
  for (const Known& known : {Known{"Modulo", Kind::kModulo},
                             {"Murmur", Kind::kMurmur2},
                             {"Murmur3", Kind::kMurmur3X86},
                             {"HashCode", Kind::kHashCode},
                             {"ByteArray", Kind::kByteArray}}) {
    if (!EqualsIgnoreCase(EqualsIgnoreCase(name, "Murmur2") ? "Murmur" : name, known.name)) continue;
    PartitionFunction function;
    function.kind_ = known.kind;
    function.partitions_ = static_cast<int32_t>(partitions);
    TAMP_TRY(function.Configure(function_config));
    function.canonical_ = fmt::format("{}/{}", known.name, partitions);
    if (function.kind_ == Kind::kMurmur3X64) function.canonical_ += "/x64_32";
    if (function.seed_ != 0) function.canonical_ += fmt::format("/seed={}", function.seed_);
    return function;
  }
  return Invalid("the partition function {} is not supported: use Modulo, Murmur, Murmur3, HashCode or ByteArray",
                 Quoted(name));
}

Status PartitionFunction::Configure(const StringMap& function_config) {
  const bool murmur3 = kind_ == Kind::kMurmur3X86;
  for (const auto& [key, value] : function_config) {
    if (value.empty() || (key == "useRawBytes" && EqualsIgnoreCase(value, "false"))) continue;
    if (murmur3 && key == "seed") {
      const std::optional<int64_t> seed = ParseInteger(value);
      if (!seed || !std::in_range<int32_t>(*seed)) {
        return Invalid("functionConfig.seed must be a 32-bit integer, not {}", Quoted(value));
      }
      seed_ = static_cast<int32_t>(*seed);
    } else if (murmur3 && key == "variant") {
      if (value != "x86_32" && value != "x64_32") {
        return Invalid("functionConfig.variant must be x86_32 or x64_32, not {}", Quoted(value));
      }
      if (value == "x64_32") kind_ = Kind::kMurmur3X64;
    } else {
      return Invalid("the functionConfig key {} is not supported for this partition function", Quoted(key));
    }
  }
  return {};
}

Result<int32_t> PartitionFunction::PartitionOf(std::string_view value) const {
  const auto place = [&](uint32_t hash) { return static_cast<int32_t>(hash & 0x7fffffff) % partitions_; };
  switch (kind_) {
    case Kind::kMurmur2:
      return place(Murmur2(value));
    case Kind::kMurmur3X86:
      return place(Murmur3X86(value, seed_));
    case Kind::kMurmur3X64:
      return place(Murmur3X64(value, seed_));
    case Kind::kHashCode:
      return place(Magnitude(StringHashCode(value)));
    case Kind::kByteArray:
      return place(Magnitude(ArrayHashCode(value)));
    case Kind::kModulo:
      break;
  }
  const std::optional<int64_t> number = ParseInteger(value);
  if (!number) return Invalid("{} is not an integer, which the Modulo partition function needs", Quoted(value));
  return static_cast<int32_t>((*number % partitions_ + partitions_) % partitions_);
}

}  // namespace tamp
