#include "cli/loader.h"

#include <filesystem>
#include <fstream>
#include <latch>
#include <mutex>

#include "common/http/multipart.h"
#include "common/http/server.h"
#include "tests/support/files.h"
#include "tests/support/results.h"

namespace tamp::cli {
namespace {

namespace fs = std::filesystem;
using test::FailsWith;
using test::Must;
using testing::ElementsAre;
using enum LoadState;

class LoaderTest : public testing::Test {
 protected:
  struct Seen {
    std::string key;
    std::string name;
    std::string content;
  };

  std::string Write(const std::string& name, std::string_view content = "x") const {
    const fs::path path = folder_.path() / name;
    fs::create_directories(path.parent_path());
    std::ofstream(path) << content;
    return path;
  }

  // Loads the whole folder into a controller whose answer to each upload `decide` gives.
  std::vector<FileOutcome> Load(LoadOptions options, const std::function<Status(const Seen&)>& decide) {
    const auto server = Must(http::Server::Listen("127.0.0.1", 0));
    server->Start([&](const http::Request& request) {
      const auto upload = Must(http::OpenUpload(request));
      const Seen seen{request.headers.at("idempotency-key"), upload->file_name(), Must(http::ReadAll(*upload, 100))};
      {
        const std::scoped_lock lock(mutex_);
        seen_.push_back(seen);
      }
      const Status verdict = decide(seen);
      if (!verdict.ok()) return http::ErrorResponse(verdict);
      return http::Response{.body = R"({"rows": 2, "segments": ["s"], "warnings": ["column c is ignored"]})"};
    });
    options.patience.first_backoff = Millis(1);
    const ApiClient api = Must(ApiClient::For(fmt::format("127.0.0.1:{}", server->port())));
    return LoadFiles(api, Must(FindFiles({folder_.path()})).files, options, stop_);
  }

  static std::vector<LoadState> States(const std::vector<FileOutcome>& outcome) {
    std::vector<LoadState> states;
    states.reserve(outcome.size());
    for (const FileOutcome& file : outcome) states.push_back(file.state);
    return states;
  }

  test::TempDir folder_;
  std::atomic<bool> stop_ = false;
  std::mutex mutex_;
  std::vector<Seen> seen_;
};

TEST_F(LoaderTest, FindsEachVisibleFileOnceInOrder) {
  const std::vector<std::string> expected = {Write("z.csv"), Write("a/2.csv"), Write("b.csv"), Write("_named")};
  for (const char* hidden : {"_SUCCESS", ".b.csv.crc", "_temporary/c.csv"}) Write(hidden);
  fs::create_directory_symlink(folder_.path(), folder_.path() / "a/loop");
  const FoundFiles found = Must(FindFiles({expected[0], folder_.path(), expected[3]}));
  std::vector<std::string> paths;
  paths.reserve(found.files.size());
  for (const LocalFile& file : found.files) paths.push_back(file.path);
  EXPECT_EQ(paths, expected);
  EXPECT_EQ(found.warnings.size(), 2);
}

TEST_F(LoaderTest, RefusesPathsThatCannotMeanWhatWasIntended) {
  Write("spark/_SUCCESS");
  Write("delta/_delta_log/0.json");
  EXPECT_THAT(FindFiles({folder_.path() / "absent"}).status(), FailsWith(Code::kIo, "absent': No such file"));
  EXPECT_THAT(FindFiles({folder_.path() / "spark"}).status(), FailsWith(Code::kInvalid, "holds no files"));
  EXPECT_THAT(FindFiles({folder_.path() / "delta"}).status(), FailsWith(Code::kInvalid, "Delta table"));
}

TEST_F(LoaderTest, AFileThatGrowsWhileItIsSentFails) {
  const std::string path = Write("a.csv", "12");
  FileSource source = Must(FileSource::Open(path));
  std::ofstream(path, std::ios::app) << "3";
  std::array<char, 2> block{};
  EXPECT_THAT(source.Read(block), FailsWith(Code::kIo, "size changed"));
}

TEST_F(LoaderTest, ARetrySendsTheSameKeyAndBytes) {
  Write("a \"é\n.csv", "first");
  Write("b.csv", "second");
  std::atomic<int> calls = 0;
  const auto outcome = Load({.patience = {.retries = 2}},
                            [&](const Seen&) { return ++calls <= 2 ? Unavailable("no leader") : Status(); });
  EXPECT_THAT(States(outcome), ElementsAre(kLoaded, kLoaded));
  EXPECT_THAT(outcome[0].warnings, ElementsAre("column c is ignored"));
  ASSERT_EQ(seen_.size(), 4);
  EXPECT_EQ(seen_[2].key, seen_[0].key);
  EXPECT_EQ(seen_[2].name, "a \"é\n.csv");
  EXPECT_EQ(seen_[2].content, "first");
  EXPECT_NE(seen_[3].key, seen_[0].key);

  Load({}, [](const Seen&) { return Status(); });
  EXPECT_NE(seen_[4].key, seen_[0].key);
}

TEST_F(LoaderTest, ARefusalEndsTheLoadWithNoRetry) {
  for (const char* name : {"a", "b", "c"}) Write(name);
  const auto outcome = Load({.patience = {.retries = 2}},
                            [](const Seen& seen) { return seen.name == "b" ? Invalid("row 7") : Status(); });
  EXPECT_THAT(States(outcome), ElementsAre(kLoaded, kNotLoaded, kNotLoaded));
  EXPECT_THAT(outcome[1].error, FailsWith(Code::kInvalid, "row 7"));
  EXPECT_EQ(seen_.size(), 2);
}

TEST_F(LoaderTest, AFileWithNoVerdictIsNotCalledUnloaded) {
  for (const char* name : {"a", "b"}) Write(name);
  EXPECT_THAT(States(Load({.patience = {.retries = 2}}, [](const Seen&) { return Unavailable("connection loss"); })),
              ElementsAre(kUnknown, kNotLoaded));
  EXPECT_EQ(seen_.size(), 3);
}

TEST_F(LoaderTest, AStopWaitsForTheFileInFlight) {
  for (const char* name : {"a", "b"}) Write(name);
  const auto outcome = Load({}, [&](const Seen&) {
    stop_ = true;
    return Status();
  });
  EXPECT_THAT(States(outcome), ElementsAre(kLoaded, kNotLoaded));
}

TEST_F(LoaderTest, ParallelUploadsOverlap) {
  for (const char* name : {"a", "b", "c"}) Write(name);
  std::latch all_arrived(3);
  const auto outcome = Load({.parallel = 3}, [&](const Seen&) {
    all_arrived.arrive_and_wait();
    return Status();
  });
  EXPECT_THAT(States(outcome), ElementsAre(kLoaded, kLoaded, kLoaded));
}

}  // namespace
}  // namespace tamp::cli
