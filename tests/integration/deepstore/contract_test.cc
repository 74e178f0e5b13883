#include <csignal>
#include <cstdlib>
#include <thread>

#include "common/base/checksum.h"
#include "common/base/ids.h"
#include "common/s3/bucket.h"
#include "common/s3/failures.h"
#include "common/s3/store.h"
#include "tests/support/results.h"
#include "tests/support/service.h"

namespace tamp::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

// It starts when the first test needs it.
class Minio : public testing::Environment {
 public:
  // False if it cannot be installed.
  bool Serves() {
    if (!service_) Start();
    return !service_->ended();
  }

  s3::Settings settings() const { return {.endpoint = "http://" + service_->address(), .region = "us-east-1"}; }
  void Signal(int number) const { service_->Signal(number); }

  int64_t UnfinishedUploads() const {
    const fs::recursive_directory_iterator files(service_->folder() / "data/.minio.sys/multipart");
    return std::count_if(begin(files), end(files), [](const auto& file) { return file.path().filename() == "part.1"; });
  }

  void TearDown() override {
    s3::Finalize();
    service_.reset();
  }

 private:
  void Start() {
    setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
    for (const char* name : {"AWS_ACCESS_KEY_ID", "MINIO_ROOT_USER"}) setenv(name, "testkey", 1);
    for (const char* name : {"AWS_SECRET_ACCESS_KEY", "MINIO_ROOT_PASSWORD"}) setenv(name, "testsecret", 1);
    unsetenv("AWS_SESSION_TOKEN");
    service_ = std::make_unique<Service>("s3");
    const auto store = Must(s3::OpenStore("s3://bucket", settings()));
    while (!service_->ended() && s3::IsOutage(store->List("").status())) std::this_thread::sleep_for(Millis(20));
    fs::create_directories(service_->folder() / "data/bucket");
  }

  std::unique_ptr<Service> service_;
};

Minio& minio = *static_cast<Minio*>(testing::AddGlobalTestEnvironment(new Minio));

std::string Noise(int64_t bytes) {
  std::string text;
  for (int64_t number = 0; std::ssize(text) < bytes; ++number) text += fmt::format("{:>999},", number);
  text.resize(bytes);
  return text;
}

class StoreTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "Local") {
      uri = folder.path() / "store";
    } else if (minio.Serves()) {
      uri = "s3://bucket/" + IdSource::FromEntropy().ShortId();
      settings = minio.settings();
    } else {
      ASSERT_EQ(std::getenv("TAMP_REQUIRE_S3"), nullptr) << "MinIO does not run";
      GTEST_SKIP() << "MinIO is not installed: see scripts/setup s3";
    }
    store = Must(s3::OpenStore(uri + "/", settings));
  }

  TempDir folder;
  std::string uri;
  s3::Settings settings;
  std::shared_ptr<DeepStore> store;
};

TEST_P(StoreTest, UrisArePlain) {
  EXPECT_EQ(store->Uri(""), uri);
  EXPECT_EQ(store->Uri("t/f"), uri + "/t/f");
}

TEST_P(StoreTest, FileOfAnySizeAppearsOnlyWhenFinished) {
  for (const int64_t size : {int64_t{0}, int64_t{5}, int64_t{300'000}, s3::kPartBytes, 2 * s3::kPartBytes + 1}) {
    const std::string path = fmt::format("t/a b+%20ø{}", size);
    const std::string bytes = Noise(size);
    const auto writer = Must(store->Create(path));
    Must(writer->Append(bytes.substr(0, size / 3)));
    Must(writer->Append(bytes.substr(size / 3)));
    EXPECT_THAT(store->Read(path), FailsWith(Code::kNotFound, store->Uri(path)));
    EXPECT_EQ(Must(writer->Finish()), (FileDigest{size, Checksum(bytes)}));
    EXPECT_EQ(Checksum(Must(store->Read(path))), Checksum(bytes));
  }
}

TEST_P(StoreTest, AbandonedWriterLeavesNothing) {
  for (const int64_t size : {int64_t{4}, s3::kPartBytes + 1}) Must(Must(store->Create("t/f"))->Append(Noise(size)));
  EXPECT_THAT(Must(store->List("t")).files, IsEmpty());
}

TEST_P(StoreTest, OnlyReplaceOverwrites) {
  const auto slower = Must(store->Create("f"));
  Must(slower->Append(Noise(s3::kPartBytes + 1)));
  Must(store->Write("f", "first"));
  EXPECT_THAT(slower->Finish(), FailsWith(Code::kConflict, store->Uri("f")));
  EXPECT_THAT(store->Write("f", "second"), FailsWith(Code::kConflict, store->Uri("f")));
  EXPECT_EQ(Must(store->Read("f")), "first");
  for (const char* path : {"f", "new"}) {
    Must(store->Replace(path, "third"));
    EXPECT_EQ(Must(store->Read(path)), "third");
  }
}

TEST_P(StoreTest, ReadFillsAllOrFails) {
  Must(store->Write("f", "hello"));
  const auto file = Must(store->Open("f"));
  std::string bytes(3, ' ');
  Must(file->ReadAt(1, bytes));
  EXPECT_EQ(bytes, "ell");
  EXPECT_THAT(file->ReadAt(3, bytes), FailsWith(Code::kCorrupt, "ends early"));
}

TEST_P(StoreTest, StatAndListDescribeFiles) {
  const Instant before = WallClock() - std::chrono::seconds(2);
  for (const char* path : {"t/b", "t/a", "t/z/f", "t/y/deep/f", "tt/f"}) Must(store->Write(path, "12"));
  const Listing listing = Must(store->List("t"));
  ASSERT_THAT(listing.files, ElementsAre(Field(&StoredFile::name, "a"), Field(&StoredFile::name, "b")));
  EXPECT_THAT(listing.folders, ElementsAre("y", "z"));
  for (const StoredFile& file : {listing.files.front(), Must(store->Stat("t/a"))}) {
    EXPECT_EQ(file.name, "a");
    EXPECT_EQ(file.bytes, 2);
    EXPECT_TRUE(file.modified >= before && file.modified <= WallClock());
  }
  EXPECT_THAT(Must(store->List("")).folders, ElementsAre("t", "tt"));
  EXPECT_THAT(Must(store->List("absent")).files, IsEmpty());
  EXPECT_FALSE(Must(store->Exists("t/c")));
}

TEST_P(StoreTest, DeletesTakeOnlyWhatTheyName) {
  for (const char* path : {"t/a", "t/sub/b", "t/sub/c", "tt/f"}) Must(store->Write(path, "x"));
  for (int time = 0; time < 2; ++time) Must(store->Delete("t/sub/b"));
  const Listing rest = Must(store->List("t/sub"));
  EXPECT_THAT(rest.files, ElementsAre(Field(&StoredFile::name, "c")));
  EXPECT_THAT(rest.folders, IsEmpty());
  for (int time = 0; time < 2; ++time) Must(store->DeleteFolder("t"));
  EXPECT_THAT(Must(store->List("")).folders, ElementsAre("tt"));
  EXPECT_THAT(Must(store->List("")).files, IsEmpty());
  EXPECT_TRUE(Must(store->Exists("tt/f")));
}

TEST_P(StoreTest, PathsStayInside) {
  for (const std::string& path : std::vector<std::string>{"", "../x", folder.path() / "x", "a/../../x", "a//b"}) {
    EXPECT_EQ(store->Write(path, "x").status().code(), Code::kInvalid) << path;
    EXPECT_EQ(store->DeleteFolder(path).code(), Code::kInvalid) << path;
  }
}

INSTANTIATE_TEST_SUITE_P(, StoreTest, testing::Values("Local", "S3"), [](const auto& kind) { return kind.param; });

using S3Test = StoreTest;

TEST_P(S3Test, MissingBucketIsNotAMissingFile) {
  store = Must(s3::OpenStore("s3://absent/prefix", settings));
  for (const Status& status : {store->Open("f").status(), store->Stat("f").status(), store->List("").status(),
                               store->Replace("f", "x"), store->Delete("f"), store->DeleteFolder("f")}) {
    EXPECT_THAT(status, FailsWith(Code::kIo, "does not exist"));
    EXPECT_FALSE(s3::IsOutage(status));
  }
}

TEST_P(S3Test, WriterAbandonedDuringAnOutageLeavesNoObject) {
  settings.timeout = std::chrono::seconds(2);
  store = Must(s3::OpenStore(uri, settings));
  auto writer = Must(store->Create("f"));
  Must(writer->Append(Noise(s3::kPartBytes)));
  while (minio.UnfinishedUploads() == 0) std::this_thread::sleep_for(Millis(10));
  minio.Signal(SIGSTOP);
  EXPECT_TRUE(s3::IsOutage(writer->Finish().status()));
  writer.reset();
  minio.Signal(SIGCONT);
  Must(store->Write("other", "x"));
  EXPECT_FALSE(Must(store->Exists("f")));
}

INSTANTIATE_TEST_SUITE_P(, S3Test, testing::Values("S3"), [](const auto& kind) { return kind.param; });

}  // namespace
}  // namespace tamp::test
