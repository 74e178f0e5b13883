#include "common/keys/staged_runs.h"

#include <algorithm>
#include <fstream>

#include "common/base/checksum.h"
#include "common/keys/index_db.h"

namespace tamp::keys {
namespace {

namespace fs = std::filesystem;

// It names the attempt, the number of its runs, and the lane's markers that they were made on.
fs::path ReceiptOf(const HeldIndex& index) { return StagedFolder(index.folder.path(), index.lane) / "receipt"; }

bool WasCommitted(const std::string& attempt_id, const KeyState& keys) {
  return std::ranges::any_of(keys.partitions, [&](const auto& partition) {
    return std::ranges::count(partition.second.loads, attempt_id, &LoadMark::attempt_id) > 0;
  });
}

// The number of runs is part of it, so that damage to that shows.
Result<std::string> SealOf(const HeldIndex& index, int runs) {
  RunningChecksum checksum;
  const KeyRange markers = index.lane ? RangeOf(Space::kMarkers, *index.lane) : RangeOf(Space::kMarkers);
  TAMP_TRY(index.db.Scan(markers, [&](std::string_view key, std::string_view marker) {
    checksum.Add(key);
    checksum.Add(marker);
    return Status();
  }));
  return fmt::format("{}/{}", checksum.value(), runs);
}

Status ApplyIfCommitted(const HeldIndex& index, const KeyState& keys, const std::atomic<bool>& cancelled) {
  std::string attempt_id;
  int runs = 0;
  std::string seal;
  std::ifstream(ReceiptOf(index)) >> attempt_id >> runs >> seal;
  if (!WasCommitted(attempt_id, keys)) return {};
  TAMP_ASSIGN(const std::string expected, SealOf(index, runs));
  if (seal != expected) return {};
  // A stop before the last run leaves committed entries, which catching up writes again.
  for (int number = 0; number < runs; ++number) TAMP_TRY(index.db.Ingest(StagedRun(index, number), cancelled));
  return {};
}

}  // namespace

fs::path StagedFolder(const fs::path& index_folder, Lane lane) { return LaneFolder(index_folder, "staged", lane); }

fs::path StagedRun(const HeldIndex& index, int number) {
  return StagedFolder(index.folder.path(), index.lane) / fmt::format("{}.sst", number);
}

Status WriteReceipt(const HeldIndex& index, const std::string& attempt_id, int runs) {
  TAMP_ASSIGN(const std::string seal, SealOf(index, runs));
  std::ofstream receipt(ReceiptOf(index));
  receipt << fmt::format("{} {} {}\n", attempt_id, runs, seal);
  return receipt.flush() ? Status() : index.folder.Fail("cannot write the receipt of its staged files");
}

Status SettleStaged(const HeldIndex& index, const KeyState& keys, const std::atomic<bool>& cancelled) {
  const Status applied = ApplyIfCommitted(index, keys, cancelled);
  std::error_code error;
  fs::remove_all(StagedFolder(index.folder.path(), index.lane), error);
  return error ? index.folder.Fail(error.message()) : applied;
}

}  // namespace tamp::keys
