#include "common/keys/index_draft.h"

#include <algorithm>

#include "common/columnar/crew.h"
#include "common/keys/index_catch_up.h"
#include "common/keys/staged_runs.h"

namespace tamp::keys {
namespace {

namespace fs = std::filesystem;

// A look-up pins a block for each key that it finds.
constexpr size_t kKeysPerLookUp = 64;
// What one thread takes on at a time.
constexpr size_t kKeysPerShare = 2048;

// Asks for those of the entries from `first` to `end` that are not yet known, and adds the size of what it finds.
Status Fetch(IndexDb& db, const std::set<int32_t>& skipped_partitions, EntryTable& table, size_t first, size_t end,
             std::atomic<int64_t>& bytes) {
  std::vector<uint32_t> numbers;
  std::vector<std::string_view> keys;
  numbers.reserve(end - first);
  keys.reserve(end - first);
  for (auto number = static_cast<uint32_t>(first); number < end; ++number) {
    if (table[number].indexed || skipped_partitions.contains(table[number].partition)) continue;
    numbers.push_back(number);
    keys.push_back(table.IndexKey(number));
  }
  if (keys.empty()) return {};
  int64_t found_bytes = 0;
  TAMP_TRY(db.Get(keys, [&](size_t position, std::string_view stored) {
    ReadEntry(stored, table[numbers[position]]);
    found_bytes += std::ssize(stored);
  }));
  bytes += found_bytes;
  return {};
}

}  // namespace

IndexDraft::IndexDraft(HeldIndex index, const WorkOrder& order, const ExecutionContext& context, const Rules& rules)
    : index_(index),
      order_(order),
      context_(context),
      rules_(rules),
      staged_(StagedFolder(index.folder.path(), index.lane)) {}

IndexDraft::~IndexDraft() {
  run_.reset();
  overlay_.reset();
  std::error_code ignored;
  fs::remove_all(finished_ ? staged_ / "overlay" : staged_, ignored);
}

Status IndexDraft::Begin() {
  TAMP_TRY(SettleStaged(index_, order_.keys, context_.cancelled));
  if (!index_.lane) {
    for (const auto& [id, partition] : order_.keys.partitions) {
      TAMP_TRY(SettleStaged({index_.folder, index_.db, index_.settings, id}, order_.keys, context_.cancelled));
    }
  }
  return index_.folder.Empty(staged_);
}

Status IndexDraft::AddPartitions(const std::set<int32_t>& partitions) {
  TAMP_CHECK(!index_.lane || partitions == std::set{*index_.lane});
  TAMP_ASSIGN(Markers markers, CatchUp(index_, order_, context_, rules_, partitions));
  for (const auto& [id, marker] : markers) {
    if (marker.entries == 0) empty_partitions_.insert(id);
  }
  markers_.merge(markers);
  return {};
}

Result<bool> IndexDraft::LookUp(EntryTable& table, int64_t max_bytes) {
  if (run_) TAMP_TRY(MoveRunToOverlay());
  std::atomic<int64_t> bytes = 0;
  const size_t size = table.entries().size();
  const auto look_up = [&](size_t share) {
    const size_t end = std::min(size, (share + 1) * kKeysPerShare);
    for (size_t first = share * kKeysPerShare; first < end && bytes <= max_bytes; first += kKeysPerLookUp) {
      const size_t stop = std::min(end, first + kKeysPerLookUp);
      if (overlay_) TAMP_TRY(Fetch(*overlay_, {}, table, first, stop, bytes));
      TAMP_TRY(Fetch(index_.db, empty_partitions_, table, first, stop, bytes));
    }
    return Status();
  };
  const size_t shares = (size + kKeysPerShare - 1) / kKeysPerShare;
  Crew crew(std::min(context_.threads, static_cast<int>(shares)), 0, context_.cancelled);
  TAMP_TRY(crew.ForEach(shares, look_up, [] { return Status(); }));
  return bytes <= max_bytes;
}

Status IndexDraft::Stage(EntryTable& table, std::vector<Tombstone> tombstones) {
  TAMP_CHECK(run_ == nullptr);
  if (std::ranges::none_of(table.entries(), &Entry::changed)) return {};
  TAMP_TRY(StartRun());
  return table.WriteTo(*run_, std::move(tombstones), markers_);
}

Status IndexDraft::StartRun() {
  TAMP_ASSIGN(run_, RunWriter::Create(index_.folder, StagedRun(index_, finished_runs_)));
  return {};
}

Status IndexDraft::MoveRunToOverlay() {
  const std::unique_ptr<RunWriter> run = std::move(run_);
  TAMP_TRY(run->Finish());
  if (!overlay_) {
    TAMP_ASSIGN(overlay_, IndexDb::Open(index_.folder, staged_ / "overlay"));
  }
  return overlay_->Ingest(run->file(), context_.cancelled);
}

Result<RowIds> IndexDraft::TakeTombstones(int32_t partition, double limit) {
  RowIds ids;
  double& from = markers_.at(partition).unexpired_from;
  if (from >= limit) return ids;
  const KeyRange range{KeyOf({partition, from, 0}), KeyOf({partition, limit, 0})};
  for (IndexDb* db : {&index_.db, overlay_.get()}) {
    if (db == nullptr) continue;
    TAMP_TRY(db->Scan(range, [&](std::string_view key, std::string_view /*value*/) {
      ids.Add(RowIdOfTombstone(key));
      return Status();
    }));
  }
  from = limit;
  return ids;
}

// It leaves each key once, in a few large files, however many chunks there were.
Status IndexDraft::CopyOverlayToRuns() {
  if (run_) TAMP_TRY(MoveRunToOverlay());
  TAMP_TRY(StartRun());
  const KeyRange all{RangeOf(Space::kKeys).first, RangeOf(Space::kTombstones).end};
  return overlay_->Scan(all, [&](std::string_view key, std::string_view value) {
    if (context_.cancelled) return Cancelled("the load was cancelled");
    TAMP_TRY(run_->Put(key, value));
    // The writer holds a hash of each key until the end of its file.
    if (run_->bytes() < context_.memory_bytes / 3) return Status();
    TAMP_TRY(run_->Finish());
    ++finished_runs_;
    return StartRun();
  });
}

Status IndexDraft::Finish(const std::map<int32_t, int64_t>& next_row_ids) {
  if (markers_.empty()) return {};
  if (overlay_) TAMP_TRY(CopyOverlayToRuns());
  if (!run_) TAMP_TRY(StartRun());
  for (auto& [id, marker] : markers_) {
    marker.load = {order_.attempt_id, next_row_ids.at(id)};
    TAMP_TRY(run_->Put(MarkerKey(id), EncodeMarker(marker)));
  }
  TAMP_TRY(run_->Finish());
  ++finished_runs_;
  TAMP_TRY(WriteReceipt(index_, order_.attempt_id, finished_runs_));
  finished_ = true;
  return {};
}

}  // namespace tamp::keys
