#include "tests/unit/key_index/fixture.h"

#include <algorithm>
#include <fstream>

#include "common/base/json.h"
#include "common/columnar/row_filter.h"
#include "common/columnar/segment_writer.h"
#include "common/model/key_ledger.h"
#include "plugins/file_ingest/plugin.h"

namespace tamp::test {

namespace fs = std::filesystem;

DefinitionPtr KeyedTable(const Lines& columns, std::string_view config_patch) {
  Schema schema = MakeTable(columns)->schema;
  schema.primary_key = {"k"};
  Json config = Must(ParseJson(R"({"tableName": "t", "tableType": "REALTIME",
                                   "segmentsConfig": {"timeColumnName": "ts"},
                                   "tableIndexConfig": {"nullHandlingEnabled": true}})"));
  config.merge_patch(Must(ParseJson(config_patch)));
  TableConfig parsed = Must(ParseTableConfig(config));
  parsed.time_column.reset();  // A REALTIME config has to name one, but it would only make the tests' rows longer.
  return Must(DefineTable(std::move(schema), std::move(parsed)));
}

void Worker::Restart() {
  const auto count = [this](const WorkOrder& /*order*/, const keys::CatchUpCost& cost) {
    cost_.rebuilt_partitions += cost.rebuilt_partitions;
    cost_.rows_read += cost.rows_read;
  };
  indexes_.reset();
  indexes_ = std::make_unique<keys::IndexStore>(
      keys::IndexSettings{.folder = folder(), .stale_allowance = stale_allowance_, .on_catch_up = count});
}

void Worker::Wipe() const {
  // A compaction may be adding files meanwhile, and half a wipe is as good a test.
  std::error_code ignored;
  fs::remove_all(folder(), ignored);
}

void Worker::Damage(std::string_view extension) const {
  std::error_code error;
  for (fs::recursive_directory_iterator next(folder(), error), end; !error && next != end; next.increment(error)) {
    if (next->path().extension() != extension) continue;
    std::fstream(next->path(), std::ios::in | std::ios::out).seekp(6) << "damage";
  }
}

LoadedTable::LoadedTable(const DefinitionPtr& definition, std::string root)
    : state{.root = std::move(root)}, store_(Must(OpenDeepStore(folder_.path().string()))) {
  Redefine(definition);
}

void LoadedTable::Publish(Commit commit) {
  commit.id = std::to_string(++serial_);
  Must(Apply(state, commit));
}

void LoadedTable::Redefine(const DefinitionPtr& definition) {
  Publish({.operation = Operation::kDefine, .definition = definition});
}

WorkOrder LoadedTable::Order(std::string_view csv) {
  const std::string id = fmt::format("a{}", ++serial_);
  WorkOrder order{.attempt_id = id,
                  .table_root = state.root,
                  .definition = state.definition,
                  .configs = {{kUploadFileKey, id + ".csv"}, {kUploadNameKey, "in.csv"}},
                  .keys = state.keys};
  for (const auto& [name, segment] : state.segments) order.inputs.push_back(segment);
  Must(store_->Write(order.PathOf(id + ".csv"), csv));
  return order;
}

Result<Proposal> LoadedTable::Attempt(const WorkOrder& order, Worker* worker) {
  const TempDir scratch;
  const auto report = [&](std::string_view stage, int64_t /*done*/, int64_t /*total*/) { on_report(stage); };
  keys::IndexStore* indexes = worker != nullptr ? &worker->indexes() : nullptr;
  return file_ingest::MakePlugin()->Execute(order,
                                            {*store_, scratch.path(), 2, memory_bytes, cancelled, report, indexes});
}

void LoadedTable::Accept(const WorkOrder& order, const Proposal& proposal) {
  Commit commit{.operation = Operation::kLoad, .added = proposal.added, .attempt_id = order.attempt_id};
  commit.keys = proposal.keys;
  AssignRowIds(state, commit);
  Publish(std::move(commit));
}

Proposal LoadedTable::Load(std::string_view csv, Worker* worker) {
  const WorkOrder order = Order(csv);
  Proposal proposal = Must(Attempt(order, worker));
  Accept(order, proposal);
  return proposal;
}

void LoadedTable::Remove(const Segment& segment) {
  Publish(
      {.operation = Operation::kDelete, .removed = {segment.name}, .keys = SignalsOfRemoval(state, {segment.name})});
}

void LoadedTable::Compact(const Segment& segment) {
  const RowIds& superseded = state.keys.Of(segment).superseded;
  Commit commit{.operation = Operation::kRewrite, .removed = {segment.name}};
  if (RowIds kept = segment.ids() - superseded; !kept.empty()) {
    Segment& output = commit.added.emplace_back(segment);
    output.name = output.file = fmt::format("compacted{}", ++serial_);
    output.rows = kept.size();
    output.first_row_id.reset();
    output.kept_ids = std::move(kept);
    const auto reader = WithoutRows(Must(OpenSegment(*store_, state.root, segment, state.definition)),
                                    superseded.PositionsIn(segment.ids()));
    const auto writer =
        Must(SegmentWriter::Open(Must(store_->Create(state.root + "/" + output.file)), state.definition->schema, {}));
    while (const BatchPtr batch = Must(reader->Next())) Must(writer->Write(batch));
    const FileDigest digest = Must(writer->Finish());
    output.bytes = digest.bytes;
    output.checksum = digest.checksum;
  }
  Publish(std::move(commit));
}

Lines LoadedTable::StoredRows(const Segment& segment) {
  return Must(RowsOf(*Must(OpenSegment(*store_, state.root, segment, state.definition))));
}

Lines LoadedTable::LiveRows() {
  Lines live;
  for (const auto& [name, segment] : state.segments) {
    const Lines rows = StoredRows(segment);
    const RowIds hidden = HiddenPositions(segment, state.keys);
    for (int64_t position = 0; position < std::ssize(rows); ++position) {
      if (!hidden.Contains(position)) live.push_back(rows[position]);
    }
  }
  std::ranges::sort(live);
  return live;
}

}  // namespace tamp::test
