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

TEST_F(LocalStoreTest, FileAppearsOnlyWhenFinished) {
  auto writer = Must(store->Create("t/f"));
  Must(writer->Append("he"));
  Must(writer->Append("llo"));
  EXPECT_THAT(store->Read("t/f"), FailsWith(Code::kNotFound, "a b/t/f"));
  EXPECT_EQ(Must(writer->Finish()), (FileDigest{5, Checksum("hello")}));
  writer.reset();
  EXPECT_EQ(Must(store->Read("t/f")), "hello");
}

TEST_F(LocalStoreTest, AbandonedWriterLeavesNothing) {
  Must(Must(store->Create("t/f"))->Append("half"));
  EXPECT_TRUE(std::filesystem::is_empty(store->Uri("t")));
}

TEST_F(LocalStoreTest, FileIsNeverOverwritten) {
  Must(store->Write("f", "first"));
  EXPECT_THAT(store->Write("f", "second"), FailsWith(Code::kConflict, "f"));
  EXPECT_EQ(Must(store->Read("f")), "first");
}

TEST_F(LocalStoreTest, PathsStayInside) {
  for (const std::string& path : std::vector<std::string>{"", "../x", folder.path() / "x", "a/../../x", "a//b"}) {
    EXPECT_EQ(store->Write(path, "x").status().code(), Code::kInvalid) << path;
    EXPECT_EQ(store->DeleteFolder(path).code(), Code::kInvalid) << path;
  }
}

TEST(ChecksumTest, IsXxh3) { EXPECT_EQ(Checksum(""), 0x2d06800538d394c2); }

}  // namespace
}  // namespace tamp::test
