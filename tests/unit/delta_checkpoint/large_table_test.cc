#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/record_batch.h>
#include <malloc.h>

#include <fstream>

#include "common/catalog/checkpoint_file.h"
#include "common/columnar/arrays.h"
#include "common/columnar/parquet_reader.h"
#include "common/delta/checkpoint.h"
#include "common/delta/layout.h"
#include "common/delta/statistics.h"
#include "tests/support/files.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"

namespace tamp::test {
namespace {

constexpr int kFiles = 200'000;
// Beyond the table's own state. Either checkpoint, held whole, would take more than this.
constexpr int64_t kMaxWorkingBytes = int64_t{40} << 20;
#ifdef __SANITIZE_ADDRESS__
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

int64_t MemoryBytes(const std::string& figure) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(figure)) return std::stoll(line.substr(figure.size())) << 10;
  }
  throw std::runtime_error("the kernel does not report " + figure);
}

// The most that the process grew by. A sanitizer's own memory would swamp that, so such a build gives 0.
int64_t PeakGrowth(const std::function<void()>& work) {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";  // Resets the peak.
  const int64_t before = MemoryBytes("VmRSS:");
  work();
  return kSanitized ? 0 : MemoryBytes("VmHWM:") - before;
}

Publication LargeTable() {
  Publication publication{{.root = "clicks-1", .version = 7, .definition = ClicksTable({})}};
  for (int number = 0; number < kFiles; ++number) {
    Segment segment = SegmentOf(fmt::format("clicks_20260301_{:020}", number), March(1), March(2));
    segment.statistics = delta::StoreStatistics({{"n", "long", 0, "0", std::to_string(number)}});
    publication.table.segments.emplace(segment.name, segment);
  }
  return publication;
}

std::vector<std::string> FilesListed(DeepStore& store, const TableState& table) {
  const auto file = Must(store.Open(table.root + "/" + delta::CheckpointFile(table.version)));
  const auto reader = Must(OpenParquet(file, [](const std::string& column) { return column == "add"; }));
  std::vector<std::string> files;
  while (const BatchPtr batch = Must(reader->Next())) {
    const auto adds = std::static_pointer_cast<arrow::StructArray>(batch->column(0));
    const auto paths = std::static_pointer_cast<arrow::StringArray>(Must(Densify(adds->GetFieldByName("path"))));
    for (int64_t row = 0; row < adds->length(); ++row) {
      if (adds->IsValid(row)) files.push_back(paths->GetString(row));
    }
  }
  return files;
}

TEST(LargeTableTest, CheckpointsListEveryFileInBoundedMemory) {
  const TempDir folder;
  const auto store = Must(OpenDeepStore(folder.path().string()));
  Publication publication;
  const int64_t state_bytes = PeakGrowth([&] { publication = LargeTable(); });
  const SegmentMap& segments = publication.table.segments;

  EXPECT_LT(PeakGrowth([&] { Must(delta::WriteCheckpoint(*store, publication)); }), kMaxWorkingBytes);
  CheckpointRecord written;
  Publication copy;
  EXPECT_LE(PeakGrowth([&] { copy = publication; }), state_bytes);
  EXPECT_LT(PeakGrowth([&] { written = Must(WriteCheckpointFile(*store, std::move(copy), "id")); }), kMaxWorkingBytes);
  CheckpointContents read;
  EXPECT_LT(PeakGrowth([&] { read = Must(ReadCheckpointFile(*store, written.state.file)); }),
            state_bytes + kMaxWorkingBytes);

  EXPECT_TRUE(read.publication.table.segments == segments);
  const auto file_of = [](const auto& entry) { return entry.second.file; };
  EXPECT_TRUE(std::ranges::equal(FilesListed(*store, publication.table), segments, {}, {}, file_of));
}

}  // namespace
}  // namespace tamp::test
