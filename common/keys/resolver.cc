#include "common/keys/resolver.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "common/columnar/arrays.h"
#include "common/keys/index_draft.h"
#include "common/keys/partition_ledger.h"
#include "common/keys/row_keys.h"

namespace tamp::keys {
namespace {

constexpr int64_t kMaxChunkBytes = int64_t{512} << 20;

// One batch, made ready for the rules.
struct Arrivals {
  BatchPtr batch;
  std::vector<int32_t> partitions;
  RowPlaces places;
  std::shared_ptr<const RowNotes> notes;
  int64_t first_noted = 0;  // Its first row, as `notes` numbers them.
  RowKeys keys;
  RowVersions versions;
};

// Neighbouring rows of one batch.
struct Stretch {
  std::shared_ptr<const Arrivals> arrivals;
  int32_t first = 0;
  int32_t end = 0;
};
using Chunk = std::vector<Stretch>;

int64_t RowsOf(const Chunk& chunk) {
  int64_t rows = 0;
  for (const Stretch& stretch : chunk) rows += stretch.end - stretch.first;
  return rows;
}

// Takes the first rows off a chunk that has at least so many.
Chunk TakeFront(Chunk& chunk, int64_t rows) {
  Chunk front;
  while (rows > 0) {
    Stretch& next = chunk.front();
    const auto taken = static_cast<int32_t>(std::min<int64_t>(rows, next.end - next.first));
    front.push_back({next.arrivals, next.first, next.first + taken});
    rows -= taken;
    next.first += taken;
    if (next.first == next.end) chunk.erase(chunk.begin());
  }
  return front;
}

class ChunkResolver final : public Resolver {
 public:
  ChunkResolver(HeldIndex index, const WorkOrder& order, const ExecutionContext& context, std::string source,
                Store store)
      : order_(order),
        table_(*order.definition),
        source_(std::move(source)),
        store_(std::move(store)),
        chunk_bytes_(std::min(context.memory_bytes / 4, kMaxChunkBytes)),
        rules_(table_),
        draft_(index, order, context, rules_) {}

  Status Begin() { return draft_.Begin(); }

  Status Add(const BatchPtr& batch, std::span<const int32_t> partitions, RowPlaces places, RowNotes notes) override {
    const auto shared_notes = std::make_shared<const RowNotes>(std::move(notes));
    const auto shared_places = std::make_shared<const RowPlaces>(std::move(places));
    int64_t first = 0;
    for (const BatchPtr& slice : SlicesToSpellOut(batch, IndexedColumns(table_, rules_), chunk_bytes_ / 8)) {
      const auto ids = partitions.subspan(first, slice->num_rows());
      const auto place = [shared_places, first](int64_t row) { return (*shared_places)(first + row); };
      TAMP_TRY(Hold(std::make_shared<Arrivals>(Arrivals{slice, {ids.begin(), ids.end()}, place, shared_notes, first})));
      first += slice->num_rows();
    }
    return {};
  }

  Result<Resolution> Finish() override {
    TAMP_TRY(ResolveHeld());
    std::map<int32_t, int64_t> next_row_ids;
    for (auto& [id, ledger] : ledgers_) {
      RowIds expired;
      if (const std::optional<double> limit = ExpiryLimit(ledger)) {
        TAMP_ASSIGN(expired, draft_.TakeTombstones(id, *limit));
      }
      next_row_ids[id] = ledger.next_row_id();
      resolution_.keys[id] = std::move(ledger).Close(expired);
    }
    TAMP_TRY(draft_.Finish(next_row_ids));
    return std::move(resolution_);
  }

 private:
  bool restores() const { return !order_.undeletes.empty(); }

  std::optional<double> ExpiryLimit(const PartitionLedger& ledger) const {
    return restores() ? std::nullopt : rules_.ExpiryLimit(ledger.largest_value());
  }

  Status Hold(const std::shared_ptr<Arrivals>& arrivals) {
    const BatchPtr& batch = arrivals->batch;
    const auto rows = static_cast<int32_t>(batch->num_rows());
    if (rows == 0) return {};
    TAMP_ASSIGN(arrivals->keys, RowKeys::Of(*batch, table_.schema));
    arrivals->versions = rules_.Read(*batch);
    // Keys and cells are held here, and again in the table of entries.
    const int64_t bytes = ByteSize(*batch) + 2 * (arrivals->keys.bytes() + arrivals->versions.cells.bytes());
    const int64_t row_bytes = bytes / rows + EntryTable::kOverheadBytes;
    for (int32_t first = 0; first < rows;) {
      const int64_t taken = std::clamp<int64_t>((chunk_bytes_ - held_bytes_) / row_bytes, 1, rows - first);
      held_.push_back({arrivals, first, first + static_cast<int32_t>(taken)});
      first = held_.back().end;
      held_bytes_ += taken * row_bytes;
      if (held_bytes_ + row_bytes > chunk_bytes_) TAMP_TRY(ResolveHeld());
    }
    return {};
  }

  Status ResolveHeld() {
    TAMP_TRY(AddNewPartitions());
    held_bytes_ = 0;
    // Under PARTIAL, the entries that rows meet may be far larger than the rows are.
    for (int64_t most_rows = RowsOf(held_); !held_.empty();) {
      Chunk rest = held_;
      const int64_t rows = std::min(most_rows, RowsOf(rest));
      TAMP_ASSIGN(const bool fitted, TryResolve(TakeFront(rest, rows)));
      if (fitted) {
        held_ = std::move(rest);
      } else {
        most_rows = rows / 2;
      }
    }
    return {};
  }

  Status AddNewPartitions() {
    std::set<int32_t> added;
    for (const auto& [arrivals, first, end] : held_) {
      for (int32_t row = first; row < end; ++row) {
        const int32_t id = arrivals->partitions[row];
        if (!ledgers_.contains(id)) added.insert(ledgers_.try_emplace(id, order_.keys.Of(id)).first->first);
      }
    }
    return added.empty() ? Status() : draft_.AddPartitions(added);
  }

  // False, with nothing done, if the chunk's entries do not fit in memory.
  Result<bool> TryResolve(const Chunk& chunk) {
    const int64_t rows = RowsOf(chunk);
    EntryTable entries(rows);
    std::vector<uint32_t> numbers;
    numbers.reserve(rows);
    for (const auto& [arrivals, first, end] : chunk) {
      for (int32_t row = first; row < end; ++row) {
        const int32_t later = std::min(row + EntryTable::kLookAhead, end - 1);
        entries.Expect(arrivals->partitions[later], arrivals->keys[later]);
        numbers.push_back(entries.FindOrAdd(arrivals->partitions[row], arrivals->keys[row]));
      }
    }
    const std::vector<uint32_t> new_numbers = entries.Sort();
    for (uint32_t& number : numbers) number = new_numbers[number];
    TAMP_ASSIGN(const bool fitted, draft_.LookUp(entries, rows == 1 ? INT64_MAX : chunk_bytes_ / 2));
    if (!fitted) return false;
    for (Entry& entry : entries.entries()) ledgers_.at(entry.partition).Vet(entry);
    std::span<const uint32_t> rest = numbers;
    for (const Stretch& stretch : chunk) {
      TAMP_TRY(Decide(stretch, rest, entries));
      rest = rest.subspan(stretch.end - stretch.first);
    }
    TAMP_TRY(draft_.Stage(entries, TombstonesOf(entries)));
    return true;
  }

  // `numbers` begins with the entry of each row of the stretch.
  Status Decide(const Stretch& stretch, std::span<const uint32_t> numbers, EntryTable& entries) {
    const Arrivals& arrivals = *stretch.arrivals;
    const std::vector<bool>& erases = arrivals.notes->erases;
    StoredRowsBuilder stored(arrivals.batch, table_, rules_, rules_.merges() || !erases.empty());
    std::string merged;
    for (int32_t row = stretch.first; row < stretch.end; ++row) {
      entries.Expect(numbers[std::min(row + EntryTable::kLookAhead, stretch.end - 1) - stretch.first]);
      Entry& entry = entries[numbers[row - stretch.first]];
      std::optional<RowVersion> previous;
      if (entry.row_id != Entry::kNoRow) previous = {entry.cells, entry.is_delete};
      RowVersion version = arrivals.versions[row];
      version.erases = !erases.empty() && erases[arrivals.first_noted + row];
      if (restores()) version.is_delete = arrivals.notes->restored_deletes[arrivals.first_noted + row];
      const Result<Verdict> verdict =
          restores() ? rules_.DecideRestored(previous, version) : rules_.Decide(previous, version, merged);
      if (!verdict.ok() && arrivals.notes->refuse) {
        arrivals.notes->refuse(arrivals.first_noted + row, verdict.status());
      } else if (!verdict.ok()) {
        TAMP_TRY(DropBadRow(arrivals.places(row), verdict.status()));
      } else if (verdict->idle || (!verdict->wins && rules_.drops_losers())) {
        ++resolution_.dropped_losers;
      } else {
        if (verdict->rewritten) version.cells = merged;
        ledgers_.at(entry.partition).Record(*verdict, version, rules_.ValueOf(version.cells), entry);
        stored.Add(row, entry.partition, *verdict, version.cells);
        if (stored.cell_bytes() > chunk_bytes_ / 16) TAMP_TRY(Flush(stored, arrivals));
      }
    }
    return Flush(stored, arrivals);
  }

  Status Flush(StoredRowsBuilder& stored, const Arrivals& arrivals) {
    if (stored.empty()) return {};
    TAMP_ASSIGN(ResolvedRows rows, stored.Take());
    rows.origin = arrivals.notes->origin;
    return store_(rows);
  }

  Status DropBadRow(const std::string& place, const Status& problem) {
    if (!table_.config.continue_on_error) return Invalid("{}: {}, {}", source_, place, problem.message());
    if (resolution_.dropped_errors++ == 0) resolution_.first_error = fmt::format("{}, {}", place, problem.message());
    return {};
  }

  // The chunk's winning deletes that may outlive the load. The limit only rises, so the others are sure to expire.
  std::vector<Tombstone> TombstonesOf(EntryTable& entries) {
    std::vector<Tombstone> tombstones;
    for (const Entry& entry : entries.entries()) {
      const std::optional<double> value = entry.changed && entry.is_delete ? rules_.ValueOf(entry.cells) : std::nullopt;
      if (!value) continue;
      PartitionLedger& ledger = ledgers_.at(entry.partition);
      if (value < ExpiryLimit(ledger)) {
        ledger.ExpireAtEnd(entry.row_id);
      } else {
        tombstones.push_back({entry.partition, *value, entry.row_id});
      }
    }
    return tombstones;
  }

  const WorkOrder& order_;
  const TableDefinition& table_;
  std::string source_;
  Store store_;
  int64_t chunk_bytes_;
  Rules rules_;
  IndexDraft draft_;
  Chunk held_;
  int64_t held_bytes_ = 0;
  std::map<int32_t, PartitionLedger> ledgers_;
  Resolution resolution_;
};

}  // namespace

Result<std::unique_ptr<Resolver>> Resolver::Open(HeldIndex index, const WorkOrder& order,
                                                 const ExecutionContext& context, std::string source, Store store) {
  auto resolver = std::make_unique<ChunkResolver>(index, order, context, std::move(source), std::move(store));
  TAMP_TRY(resolver->Begin());
  return resolver;
}

}  // namespace tamp::keys
