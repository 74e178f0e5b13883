#include "common/model/partition_function.h"

#include "tests/support/results.h"

namespace tamp::test {
namespace {

// With this many partitions, a value's partition is its hash without the sign.
int32_t Hash(std::string_view name, std::string_view value, const StringMap& config = {}) {
  return Must(Must(PartitionFunction::Make(name, INT32_MAX, config)).PartitionOf(value));
}

TEST(PartitionFunctionTest, MurmurIsKafkas) {
  EXPECT_EQ(Hash("Murmur", "21"), -973932308 & INT32_MAX);
  EXPECT_EQ(Hash("murmur2", "foobar"), -790332482 & INT32_MAX);
  EXPECT_EQ(Hash("MURMUR", "a-little-bit-long-string"), -985981536 & INT32_MAX);
  EXPECT_EQ(Hash("Murmur", "abc"), 479470107);
}

TEST(PartitionFunctionTest, Murmur3HasSeedsAndVariants) {
  constexpr std::string_view kFox = "The quick brown fox jumps over the lazy dog";
  EXPECT_EQ(Hash("Murmur3", kFox), 0x2e4ff723);
  EXPECT_EQ(Hash("Murmur3", kFox, {{"seed", "-1756908916"}}), 0x2fa826cd);
  EXPECT_EQ(Hash("Murmur3", "testString", {{"variant", "x64_32"}}), -1096986291 & INT32_MAX);
}

TEST(PartitionFunctionTest, HashCodesAreJavas) {
  EXPECT_EQ(Hash("HashCode", "hello"), 99162322);
  EXPECT_EQ(Hash("HashCode", "\U0001F600"), 0xd83d * 31 + 0xde00);
  EXPECT_EQ(Hash("HashCode", "polygenelubricants"), 0);  // Its hash is the smallest integer.
  EXPECT_EQ(Hash("ByteArray", "\u00e9"), 61 * 31 + 87 - 31 * 31);
}

TEST(PartitionFunctionTest, ModuloIsNeverNegativeAndNeedsIntegers) {
  const PartitionFunction modulo = Must(PartitionFunction::Make("Modulo", 5, {}));
  EXPECT_EQ(Must(modulo.PartitionOf("-7")), 3);
  EXPECT_EQ(Must(modulo.PartitionOf("-9223372036854775808")), 2);
  EXPECT_THAT(modulo.PartitionOf("7.5"), FailsWith(Code::kInvalid, "'7.5'"));
}

TEST(PartitionFunctionTest, StoredNamesNeverChange) {
  EXPECT_EQ(Must(PartitionFunction::Make("murmur2", 8, {})).canonical(), "Murmur/8");
  EXPECT_EQ(Must(PartitionFunction::Make("Murmur3", 8, {{"seed", "0"}, {"variant", "x86_32"}})).canonical(),
            "Murmur3/8");
  EXPECT_EQ(Must(PartitionFunction::Make("Murmur3", 8, {{"seed", "9"}, {"variant", "x64_32"}})).canonical(),
            "Murmur3/8/x64_32/seed=9");
}

TEST(PartitionFunctionTest, RefusesByName) {
  EXPECT_THAT(PartitionFunction::Make("FNV", 2, {}), FailsWith(Code::kInvalid, "'FNV'"));
  EXPECT_THAT(PartitionFunction::Make("Murmur", 0, {}), FailsWith(Code::kInvalid, "numPartitions"));
  EXPECT_THAT(PartitionFunction::Make("Murmur", 2, {{"seed", "1"}}), FailsWith(Code::kInvalid, "'seed'"));
  EXPECT_THAT(PartitionFunction::Make("Murmur3", 2, {{"partitionIdNormalizer", "ABS"}}),
              FailsWith(Code::kInvalid, "partitionIdNormalizer"));
}

}  // namespace
}  // namespace tamp::test
