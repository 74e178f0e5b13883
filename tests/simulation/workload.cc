#include "common/base/json.h"
#include "tests/simulation/world.h"

namespace tamp::test {
namespace {

constexpr int64_t kKeysPerPartition = 4;
constexpr Millis kClientPatience = std::chrono::seconds(8);

}  // namespace

void World::UseCluster() {
  outside_.Post(UpTo(Millis(1000)), [this] { UseCluster(); });
  if (stormy_ && OneIn(2)) Produce();
  if (stormy_ && OneIn(5)) AddUpload();
  TendUploads();
  if (controller::Leader* lead = AwakeLeader(); lead != nullptr && stormy_ && OneIn(4)) Operate(*lead);
}

void World::Produce() {
  const auto partition = static_cast<int32_t>(Below(kOrderPartitions));
  ++serial_;
  const Order row{.id = Below(kKeysPerPartition) * kOrderPartitions + partition,
                  .version = serial_,
                  .gone = OneIn(6),
                  .serial = serial_};
  ledger_.topic.at(partition).push_back(row);
  const Json value{{"id", row.id},     {"version", serial_}, {"amount", 0},
                   {"gone", row.gone}, {"serial", serial_},  {"ts", EpochMs(row.time)}};
  broker_.log.at(partition).push_back({simulation.now(), DumpJson(value)});
}

void World::AddUpload() {
  Upload upload{.key = fmt::format("upload-{}", ledger_.uploads.size())};
  const bool of_orders = OneIn(4);
  for (int row = 0; row < 3; ++row) {
    ++serial_;
    if (of_orders) {
      upload.orders.push_back({.id = Ledger::kFirstUploadedKey + serial_, .version = 1, .serial = serial_});
    } else {
      upload.clicks.emplace_back(March(1 + static_cast<int>(Below(2)), 1 + row), upload.key, serial_);
    }
  }
  sending_[ledger_.uploads.size()] = {};
  ledger_.uploads.push_back(std::move(upload));
}

// As `tamp load` does: after an error or a silence it sends the file again, under the same key.
void World::TendUploads() {
  for (auto next = sending_.begin(); next != sending_.end();) {
    Upload& upload = ledger_.uploads[next->first];
    Sending& sending = next->second;
    const bool answered = sending.reply && sending.reply->has_value();
    if (answered && sending.reply->value_or(Internal("no reply")).ok()) {
      upload.acknowledged = true;
      for (const auto& [root, table] : auditor_->tables()) auditor_->CheckRows(table);
      next = sending_.erase(next);
      continue;
    }
    if ((answered || simulation.now() >= sending.give_up_at) && AwakeLeader() != nullptr && !store_down_) {
      sending = {upload.orders.empty() ? StartLoad(upload.clicks, upload.key) : StartPut(upload.orders, upload.key),
                 simulation.now() + kClientPatience};
    }
    ++next;
  }
}

void World::Operate(controller::Leader& lead) {
  const TableState& table = OneIn(2) ? this->table() : orders();
  const std::string type = OneIn(2) ? "MergeRollupTask" : kCompactMerge;
  switch (Below(10)) {
    case 0:
      return OneIn(3) ? lead.task_admin.Stop(type) : lead.controls.SetStopped(type, false);
    case 1:
      return lead.controls.SetPaused(table, OneIn(3));
    case 2:
      for (const Subtask* subtask : lead.queue.Unfinished(table.root)) {
        if (subtask->task.type == type) lead.task_admin.Cancel(lead.queue.tasks().at(subtask->task.name));
      }
      return;
    case 3:
      lead.task_admin.Retry(table, "");
      return lead.task_admin.CleanUp(type);
    case 4:
      return lead.sweeper.Sweep(table.root, controller::Sweeper::Reach::kEverything);
    case 5:
      lead.scheduler.Schedule({.tables = {&orders()}, .task_type = kKeyCount});
      return;
    default:
      lead.scheduler.Schedule({.tables = {&table}});
  }
}

}  // namespace tamp::test
