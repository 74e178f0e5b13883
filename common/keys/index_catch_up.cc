#include "common/keys/index_catch_up.h"

#include <arrow/record_batch.h>

#include "common/columnar/row_filter.h"
#include "common/keys/entry_table.h"
#include "common/keys/row_keys.h"

namespace tamp::keys {
namespace {

struct StoredRows {
  int32_t partition = 0;
  std::vector<int64_t> ids;
  RowKeys keys;
  RowCells cells;
};

class Catcher {
 public:
  Catcher(const HeldIndex& index, const WorkOrder& order, const ExecutionContext& context, const Rules& rules)
      : index_(index),
        order_(order),
        context_(context),
        rules_(rules),
        columns_(IndexedColumns(*order.definition, rules)) {}

  Result<Markers> Run(const std::set<int32_t>& partitions) {
    TAMP_TRY(ReadMarkers(partitions));
    for (auto& [id, marker] : markers_) {
      const PartitionKeys& keys = order_.keys.Of(id);
      RowIds missed = keys.stored - RowIds::Range(0, marker.load.next_row_id) - keys.superseded;
      if (!missed.empty()) {
        total_rows_ += missed.size();
        missed_[id] = std::move(missed);
      }
      if (!keys.loads.empty()) marker.load = keys.loads.back();
    }
    if (total_rows_ > 0) TAMP_TRY(ReadMissedRows());
    index_.settings.on_catch_up(order_, cost_);
    return std::move(markers_);
  }

 private:
  Status ReadMarkers(const std::set<int32_t>& partitions) {
    const Marker empty{.fingerprint = Fingerprint(*order_.definition, rules_)};
    std::vector<int32_t> to_clear;
    for (const int32_t id : partitions) {
      std::string stored;
      const std::string key = MarkerKey(id);
      TAMP_TRY(index_.db.Get({{key}}, [&](size_t /*position*/, std::string_view bytes) { stored = bytes; }));
      const std::optional<Marker> marker = DecodeMarker(stored);
      const PartitionKeys& keys = order_.keys.Of(id);
      const bool usable = marker && CanCatchUp(*marker, keys, empty.fingerprint, index_.settings.stale_allowance);
      markers_[id] = usable ? *marker : empty;
      if (usable) continue;
      if (!keys.loads.empty()) ++cost_.rebuilt_partitions;
      TAMP_ASSIGN(const bool has_keys, index_.db.HasAny(RangeOf(Space::kKeys, id)));
      if (has_keys || marker) to_clear.push_back(id);
    }
    if (to_clear.empty()) return {};
    return Apply([&](RunWriter& run) {
      for (const int32_t id : to_clear) {
        TAMP_TRY(run.DeleteRange(RangeOf(Space::kKeys, id)));
        TAMP_TRY(run.DeleteRange(RangeOf(Space::kTombstones, id)));
        TAMP_TRY(run.Put(MarkerKey(id), EncodeMarker(empty)));
      }
      return Status();
    });
  }

  Status ReadMissedRows() {
    const DefinitionPtr projection = Projection(*order_.definition, columns_);
    for (const Segment& segment : order_.inputs) {
      const auto missed = missed_.find(segment.partition.value_or(0));
      if (missed == missed_.end()) continue;
      const RowIds wanted = segment.ids() & missed->second;
      if (!wanted.empty()) TAMP_TRY(ReadSegment(segment, projection, wanted));
    }
    if (cost_.rows_read != total_rows_) {
      return Internal("the key index needs {} rows, but the order's segments have {} of them", total_rows_,
                      cost_.rows_read);
    }
    return WriteChunk(/*last=*/true);
  }

  Status ReadSegment(const Segment& segment, const DefinitionPtr& projection, const RowIds& wanted) {
    const ReadRoom room{context_.memory_bytes / 8, context_.scratch_dir, &context_.cancelled};
    TAMP_ASSIGN(auto reader, OpenSegment(context_.store, order_.table_root, segment, projection, {}, room));
    const RowIds ids = segment.ids();
    reader = WithoutRows(std::move(reader), (ids - wanted).PositionsIn(ids));
    for (int64_t done = 0;;) {
      if (context_.cancelled) return Cancelled("the load was cancelled");
      context_.report("indexing", cost_.rows_read, total_rows_);
      TAMP_ASSIGN(const BatchPtr batch, reader->Next());
      if (!batch) return {};
      for (const BatchPtr& slice : SlicesToSpellOut(batch, columns_, context_.memory_bytes / 32)) {
        StoredRows rows{.partition = segment.partition.value_or(0),
                        .ids = wanted.ByRank(done, slice->num_rows()).Between(0, INT64_MAX),
                        .cells = RowCells::Of(*slice, rules_.fields())};
        if (rows.ids.size() != rows.cells.size()) return Corrupt("the segment {} has more rows than ids", segment.name);
        TAMP_ASSIGN(rows.keys, RowKeys::Of(*slice, projection->schema));
        done += slice->num_rows();
        TAMP_TRY(Hold(std::move(rows)));
      }
    }
  }

  Status Hold(StoredRows rows) {
    if (held_bytes_ > context_.memory_bytes / 6) TAMP_TRY(WriteChunk(/*last=*/false));
    cost_.rows_read += std::ssize(rows.ids);
    held_rows_ += rows.ids.size();
    held_bytes_ += std::ssize(rows.ids) * EntryTable::kOverheadBytes + 2 * (rows.keys.bytes() + rows.cells.bytes());
    held_.push_back(std::move(rows));
    return {};
  }

  Status WriteChunk(bool last) {
    EntryTable table(std::exchange(held_rows_, 0));
    std::vector<Tombstone> tombstones;
    for (const StoredRows& rows : std::exchange(held_, {})) {
      const RowIds& deletes = order_.keys.Of(rows.partition).deletes;
      for (size_t row = 0; row < rows.ids.size(); ++row) {
        Entry& entry = table[table.FindOrAdd(rows.partition, rows.keys[row])];
        entry.row_id = rows.ids[row];
        entry.cells = rows.cells[row];
        entry.changed = true;
        const auto value = deletes.Contains(entry.row_id) ? rules_.ValueOf(entry.cells) : std::nullopt;
        if (value) tombstones.push_back({rows.partition, *value, entry.row_id});
      }
    }
    held_bytes_ = 0;
    table.Sort();
    return Apply([&](RunWriter& run) {
      TAMP_TRY(table.WriteTo(run, std::move(tombstones), markers_));
      for (const auto& [id, rows] : missed_) TAMP_TRY(run.Put(MarkerKey(id), last ? EncodeMarker(markers_[id]) : ""));
      return Status();
    });
  }

  Status Apply(const std::function<Status(RunWriter&)>& write) {
    // One that a crash has left may be a link to a file of the database, so it must not be written over.
    const std::filesystem::path folder = LaneFolder(index_.folder.path(), "catch-up", index_.lane);
    TAMP_TRY(index_.folder.Empty(folder));
    TAMP_ASSIGN(const auto run, RunWriter::Create(index_.folder, folder / "run.sst"));
    TAMP_TRY(write(*run));
    TAMP_TRY(run->Finish());
    return index_.db.Ingest(run->file(), context_.cancelled);
  }

  const HeldIndex& index_;
  const WorkOrder& order_;
  const ExecutionContext& context_;
  const Rules& rules_;
  std::vector<std::string> columns_;
  Markers markers_;
  std::map<int32_t, RowIds> missed_;  // None is empty.
  int64_t total_rows_ = 0;
  CatchUpCost cost_;
  std::vector<StoredRows> held_;
  size_t held_rows_ = 0;
  int64_t held_bytes_ = 0;
};

}  // namespace

Result<Markers> CatchUp(const HeldIndex& index, const WorkOrder& order, const ExecutionContext& context,
                        const Rules& rules, const std::set<int32_t>& partitions) {
  return Catcher(index, order, context, rules).Run(partitions);
}

}  // namespace tamp::keys
