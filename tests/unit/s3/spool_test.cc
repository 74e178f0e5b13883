#include "common/s3/spool.h"

#include <atomic>
#include <future>
#include <random>
#include <thread>

#include "tests/support/files.h"
#include "tests/support/results.h"

namespace tamp::s3 {
namespace {

using test::FailsWith;
using test::Must;

// Files in memory, whose reads are counted and can fail.
class Remote final : public DeepStore {
 public:
  std::string Uri(std::string_view path) const override { return std::string(path); }
  Result<std::shared_ptr<FileReader>> Open(std::string_view path) override {
    const auto found = files.find(std::string(path));
    if (found == files.end()) return NotFound("no {}", path);
    return std::make_shared<Reader>(*this, found->second);
  }
  Result<std::unique_ptr<FileWriter>> Create(std::string_view) override { return Internal("unused"); }
  Status Replace(std::string_view, std::string_view) override { return Internal("unused"); }
  Result<StoredFile> Stat(std::string_view) override { return Internal("unused"); }
  Result<Listing> List(std::string_view) override { return Internal("unused"); }
  Status Delete(std::string_view) override { return Internal("unused"); }
  Status DeleteFolder(std::string_view) override { return Internal("unused"); }

  std::map<std::string, std::string> files;
  std::atomic<int64_t> requests = 0;
  std::atomic<int64_t> bytes = 0;
  std::atomic<bool> down = false;

 private:
  struct Reader final : FileReader {
    Reader(Remote& owner, std::string_view content) : remote(owner), text(content) {}
    int64_t size() const override { return std::ssize(text); }
    Status ReadAt(int64_t offset, std::span<char> into) const override {
      if (remote.down) return IoError("it is down");
      ++remote.requests;
      remote.bytes += static_cast<int64_t>(text.copy(into.data(), into.size(), offset));
      return {};
    }

    Remote& remote;
    std::string_view text;
  };
};

class SpoolTest : public testing::Test {
 protected:
  void Add(const std::string& path, int64_t bytes) {
    std::string& text = remote.files[path];
    while (std::ssize(text) < bytes) text += fmt::format("{:>100}{}", text.size(), path);
    text.resize(bytes);
    options.plan.push_back({path, bytes});
  }

  test::TempDir folder;
  Remote remote;
  SpoolOptions options{.scratch_dir = folder.path()};
};

TEST_F(SpoolTest, FileReadTwiceInSmallPiecesIsDownloadedOnce) {
  Add("f", 2 * kBlockBytes + 5);
  const auto store = Spooled(remote, options);
  const FileDigest digest = Must(Digest(*Must(store->Open("f"))));
  EXPECT_EQ(Must(Digest(*Must(store->Open("f")))), digest);
  EXPECT_EQ(remote.requests, 3);
  EXPECT_EQ(remote.bytes, 2 * kBlockBytes + 5);
  EXPECT_EQ(Must(Digest(*Must(remote.Open("f")))), digest);
}

TEST_F(SpoolTest, FooterComesAlone) {
  Add("f", kBlockBytes);
  const auto file = Must(Spooled(remote, options)->Open("f"));
  std::string magic(4, ' ');
  std::string footer(65'536, ' ');
  Must(file->ReadAt(0, magic));
  Must(file->ReadAt(kBlockBytes - std::ssize(footer), footer));
  EXPECT_TRUE(remote.files.at("f").ends_with(footer));
  EXPECT_EQ(remote.bytes, 65'540);
}

TEST_F(SpoolTest, NextFilesComeUnaskedAndAMissingOneHarmsOnlyItsReader) {
  for (const char* path : {"a", "b", "c"}) Add(path, 100);
  remote.files.erase("b");
  const auto store = Spooled(remote, options);
  Must(store->Read("a"));
  while (remote.bytes < 200) std::this_thread::yield();
  remote.down = true;
  EXPECT_EQ(Must(store->Read("c")), remote.files.at("c"));
  EXPECT_THAT(store->Read("b"), FailsWith(Code::kNotFound, "b"));
}

TEST_F(SpoolTest, ReadThatFailedIsTriedAnew) {
  Add("f", 100);
  const auto store = Spooled(remote, options);
  remote.down = true;
  EXPECT_THAT(store->Read("f"), FailsWith(Code::kIo, "down"));
  remote.down = false;
  EXPECT_EQ(Must(store->Read("f")), remote.files.at("f"));
}

TEST_F(SpoolTest, ThreadsGetTheRightBytesFromASpoolThatIsTooSmall) {
  for (int file = 0; file < 20; ++file) Add(std::to_string(file), file == 7 ? kBlockBytes + 999 : 1000 + file);
  options.blocks = 3;
  const auto store = Spooled(remote, options);
  const auto read = [&](unsigned seed) {
    std::mt19937 random(seed);
    for (int round = 0; round < 50; ++round) {
      const std::string path = std::to_string(random() % 20);
      const std::string& text = remote.files.at(path);
      const size_t offset = random() % text.size();
      std::string got(text.size() - offset, ' ');
      Must(Must(store->Open(path))->ReadAt(static_cast<int64_t>(offset), got));
      EXPECT_TRUE(text.ends_with(got)) << "seed " << seed << ", round " << round;
    }
  };
  std::vector<std::future<void>> readers;
  for (const unsigned seed : {1, 2, 3, 4}) readers.push_back(std::async(std::launch::async, read, seed));
  for (std::future<void>& reader : readers) reader.get();
}

}  // namespace
}  // namespace tamp::s3
