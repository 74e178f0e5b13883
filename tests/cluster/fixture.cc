#include "tests/cluster/fixture.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include "cli/plugins.h"
#include "common/base/log.h"
#include "common/catalog/layout.h"
#include "common/columnar/segment_reader.h"

namespace tamp::test {
namespace {

const StringMap kDailyRollup{
    {"day.bucketTimePeriod", "1d"}, {"day.roundBucketTimePeriod", "1d"}, {"day.mergeType", "rollup"}};

}  // namespace

std::string Cell(const arrow::RecordBatch& batch, const std::string& column, int64_t row) {
  std::shared_ptr<arrow::Scalar> value = batch.GetColumnByName(column)->GetScalar(row).ValueOrDie();
  if (const auto* coded = dynamic_cast<const arrow::DictionaryScalar*>(value.get()))
    value = coded->GetEncodedValue().ValueOrDie();
  return value->ToString();
}

bool Touches(const std::vector<Op>& ops, std::string_view folder) {
  return std::ranges::any_of(ops, [&](const Op& op) { return op.path.starts_with(folder); });
}

ClusterTest::ClusterTest() : plugins(cli::BuiltInPlugins()) {
  Must(SetLogLevel("error"));
  StartController();
  StartMinion();
  Must(leader().admin.PutSchema(ClicksSchema(), false));
  Must(leader().tables.Create(ClicksTable(kDailyRollup)));
  Settle();
}

ControllerProcess& ClusterTest::StartController() {
  ControllerProcess& process = controllers.emplace_back(simulation);
  process.controller = std::make_unique<controller::Controller>(
      controller::Environment{process,
                              process.connector(),
                              deep_store,
                              plugins,
                              metrics,
                              ids.Fork(),
                              ids.ShortId(),
                              [&process](const Status& error) { process.fatal = error; },
                              {.streams = kafka}});
  return process;
}

MinionProcess& ClusterTest::StartMinion(const std::string& name, const std::string& tag, int slots) {
  MinionProcess& process = minions.emplace_back(simulation);
  process.name = name.empty() ? "Minion_" + ids.ShortId() : name;
  const minion::Resources resources{.work_dir = WorkDir(process.name),
                                    .slots = slots,
                                    .memory_bytes = int64_t{1} << 30,
                                    .streams = kafka,
                                    .minion_name = process.name};
  const auto run = [&process, runner = Must(minion::MakeRunner(resources, plugins, progress, metrics))](
                       const WorkOrder& order, DeepStore& store, const minion::Signals& signals) {
    process.before_work(order);
    Result<Proposal> result = runner(order, store, signals);
    ++process.attempts;
    process.after_work(result);
    return result;
  };
  const auto open = [this](std::string_view) -> Result<std::shared_ptr<DeepStore>> { return deep_store; };
  const MinionRecord self{.name = process.name, .slots = slots, .tags = {tag}};
  process.minion = std::make_unique<minion::Minion>(minion::Environment{
      process, process.connector(), open, run, ids.Fork(), self, [&process] { return process.memory_in_use; }});
  return process;
}

void ClusterTest::Kill(const SimulatedProcess& process) {
  const auto is_it = [&](const SimulatedProcess& each) { return &each == &process; };
  controllers.remove_if(is_it);
  minions.remove_if(is_it);
}

controller::Leader& ClusterTest::leader() {
  controller::Leader* found = nullptr;
  simulation.RunUntil([&] {
    for (ControllerProcess& process : controllers) {
      if (!process.frozen && found == nullptr) found = process.controller->leader();
    }
    return found != nullptr;
  });
  return *found;
}

const TableState& ClusterTest::table() { return *Must(leader().tables.ResolveOne("clicks")); }

void ClusterTest::Configure(const StringMap& more_task_keys, const std::string& patch) {
  StringMap task = more_task_keys;
  task.insert(kDailyRollup.begin(), kDailyRollup.end());
  Must(leader().admin.UpdateTable(ClicksTable(task, patch), true));
}

PendingLoad ClusterTest::StartLoad(const Rows& rows, const std::string& key) {
  std::string csv = "ts,page,n\n";
  for (const auto& [time, page, count] : rows) csv += fmt::format("{},{},{}\n", EpochMs(time), page, count);
  return StartUpload(table(), csv, key);
}

PendingLoad ClusterTest::StartUpload(const TableState& into, const std::string& csv, const std::string& key) {
  controller::StagedUpload upload{
      .table_root = into.root, .file = layout::UploadFile(ids.Uuid()), .name = "rows.csv", .idempotency_key = key};
  upload.checksum = Must(deep_store->Write(layout::Child(upload.table_root, upload.file), csv)).checksum;
  auto reply = std::make_shared<std::optional<Result<controller::LoadResult>>>();
  leader().uploads.Load(upload, [reply](const auto& result) { reply->emplace(result); });
  return reply;
}

Result<controller::LoadResult> ClusterTest::Await(const PendingLoad& load) {
  simulation.RunUntil([&] { return load->has_value(); });
  return load->value_or(Internal("there is no reply"));
}

std::string ClusterTest::Load(const Rows& rows) { return Must(Await(StartLoad(rows))).segments.at(0); }

std::string ClusterTest::Schedule() {
  return Join(leader().scheduler.Schedule({.tables = {&table()}}).tasks.at("MergeRollupTask"), ",");
}

const Subtask& ClusterTest::SubtaskOf(const std::string& task) {
  return *leader().queue.tasks().at(task).subtasks.at(0);
}

controller::TaskState ClusterTest::Finish(const std::string& task) {
  simulation.RunUntil([&] { return leader().queue.tasks().at(task).tally.finish_time().has_value(); });
  Settle();
  return leader().queue.tasks().at(task).tally.state();
}

void ClusterTest::MergeAll() {
  for (std::string task = Schedule(); !task.empty(); task = Schedule())
    ASSERT_EQ(Finish(task), controller::TaskState::kCompleted);
}

void ClusterTest::FreezeAfterNextAttempt(MinionProcess& minion) {
  minion.after_work = [&minion, once = true](Result<Proposal>&) mutable { minion.frozen = std::exchange(once, false); };
}

std::string ClusterTest::FreezeDuringMerge(MinionProcess& minion) {
  FreezeAfterNextAttempt(minion);
  std::string task = Schedule();
  simulation.RunUntil([&] { return minion.frozen; });
  return task;
}

void ClusterTest::Avoiding(const MinionProcess& minion, const std::function<void()>& act) {
  leader().controls.SetMinion(minion.name, {.mode = MinionMode::kDrained});
  act();
  leader().controls.SetMinion(minion.name, {});
}

TableState ClusterTest::StoredTable(const std::string& name) {
  const StoredCluster cluster = Must(LoadCluster({simulation.metastore().Connect({}), deep_store}));
  for (const CommitLog& log : cluster.tables) {
    if (log.state().name() == name) return log.state();
  }
  throw std::runtime_error("the stores have no table " + name);
}

Rows ReadClicks(DeepStore& store, const TableState& table, const Segment& segment) {
  Rows rows;
  const auto reader = Must(OpenSegment(store, table.root, segment, table.definition));
  while (const BatchPtr batch = Must(reader->Next())) {
    for (int64_t i = 0; i < batch->num_rows(); ++i) {
      rows.emplace_back(FromEpochMs(std::stoll(Cell(*batch, "ts", i))), Cell(*batch, "page", i),
                        std::stoll(Cell(*batch, "n", i)));
    }
  }
  return rows;
}

Rows ClusterTest::StoredRows() {
  const TableState stored = StoredTable();
  Rows rows;
  for (const auto& [name, segment] : stored.segments)
    std::ranges::copy(ReadClicks(*deep_store, stored, segment), std::back_inserter(rows));
  std::ranges::sort(rows);
  return rows;
}

}  // namespace tamp::test
