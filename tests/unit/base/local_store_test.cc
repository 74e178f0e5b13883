#include "common/base/checksum.h"
#include "common/deepstore/deep_store.h"
#include "tests/support/files.h"
#include "tests/support/results.h"

namespace tamp::test {
namespace {

class LocalStoreTest : public testing::Test {
 protected:
  TempDir folder;
  std::shared_ptr<DeepStore> store = Must(OpenDeepStore("file://" + folder.path().string() + "/a%20b"));
};

TEST_F(LocalStoreTest, FileUriIsDecoded) { EXPECT_EQ(store->Uri("t/f"), folder.path() / "a b/t/f"); }

TEST_F(LocalStoreTest, AbandonedWriterLeavesNoTemporaryFile) {
  Must(Must(store->Create("t/f"))->Append("half"));
  EXPECT_TRUE(std::filesystem::is_empty(store->Uri("t")));
}

TEST(ChecksumTest, IsXxh3) { EXPECT_EQ(Checksum(""), 0x2d06800538d394c2); }

}  // namespace
}  // namespace tamp::test
