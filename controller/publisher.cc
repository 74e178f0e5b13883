#include "controller/publisher.h"

#include <algorithm>

#include "common/catalog/checkpoint_file.h"
#include "common/catalog/stored_cluster.h"
#include "common/delta/checkpoint.h"

namespace tamp::controller {
namespace {

constexpr Metric kPublishFailures{"tamp_publish_failures_total",
                                  "Failed tries to write a Delta version or a checkpoint."};

// 200 ms after the first failure, doubling up to about 6 s.
Millis PublishBackOff(int failures) { return Millis(200 << std::min(failures - 1, 5)); }

// A checkpoint costs in proportion to the table, so larger tables take them less often.
int64_t CommitsPerOwnCheckpoint(const TableState& table) {
  return std::clamp<int64_t>(std::ssize(table.segments) + std::ssize(table.retired) + std::ssize(table.receipts), 1000,
                             50'000) /
         10;
}

int64_t CommitsPerDeltaCheckpoint(const TableState& table) {
  const size_t files = table.segments.size() + table.retired.size();
  return files <= 1000 ? 10 : files <= 20'000 ? 100 : 1000;
}

}  // namespace

struct Publisher::CheckpointWork {
  bool delta = false;
  bool own = false;
  std::shared_ptr<Publication> copy;  // Null if neither is due.
};

Publisher::Publisher(Term& term, OnCheckpoint on_checkpoint)
    : term_(term), on_checkpoint_(std::move(on_checkpoint)), scope_(term.loop) {}

void Publisher::Track(const TableState& head, Backlog backlog) {
  Table& table = tables_[head.root];
  if (head.definition) table.name = head.name();
  table.head = head.version;
  table.delta_checkpoint = table.own_checkpoint = backlog.base.table.version;
  // Until then the table could not be restored.
  table.wants_checkpoint = !backlog.log_begun;
  for (const Commit& commit : backlog.commits) table.unpublished.push_back(commit.time);
  table.writer = std::make_shared<archive::Writer>(std::move(backlog));
  table.published = table.writer->published();
  Publish(head.root);
}

void Publisher::Add(const TableState& head, const Commit& commit) {
  Table& table = tables_.at(head.root);
  table.name = head.name();
  table.head = head.version;
  table.unpublished.push_back(commit.time);
  table.undurable.push_back(commit);
  if (table.undurable.size() == 1) scope_.Post([this, root = head.root] { AwaitDurable(root); });
}

void Publisher::AwaitDurable(const std::string& root) {
  term_.journal.WhenDurable([this, root, commits = std::exchange(tables_.at(root).undurable, {})]() mutable {
    std::ranges::move(commits, std::back_inserter(tables_.at(root).durable));
    Publish(root);
  });
}

void Publisher::Checkpoint(const std::string& root) {
  tables_.at(root).wants_checkpoint = true;
  Publish(root);
}

void Publisher::Publish(const std::string& root) {
  Table& table = tables_.at(root);
  if (table.publishing || table.backing_off) return;
  const bool behind = !table.durable.empty() || !table.writer->flushed();
  if (!behind && (!table.wants_checkpoint || table.checkpointing)) return;
  table.publishing = true;
  table.writer->Add(std::exchange(table.durable, {}));
  scope_.Await(
      [deep = term_.stores.deep, writer = table.writer, may_checkpoint = !table.checkpointing,
       wanted = table.wants_checkpoint, delta_at = table.delta_checkpoint, own_at = table.own_checkpoint] {
        const Status outcome = writer->Flush(*deep);
        CheckpointWork work;
        if (outcome.ok() && may_checkpoint) {
          const TableState& state = writer->publication().table;
          const int64_t step = CommitsPerDeltaCheckpoint(state);
          work.delta = state.version / step > delta_at / step;
          work.own = wanted || state.version - own_at >= CommitsPerOwnCheckpoint(state);
        }
        if (work.delta || work.own) work.copy = std::make_shared<Publication>(writer->publication());
        return std::pair(outcome, std::move(work));
      },
      [this, root](std::pair<Status, CheckpointWork> done) { OnPublished(root, done.first, std::move(done.second)); });
}

void Publisher::OnPublished(const std::string& root, const Status& outcome, CheckpointWork work) {
  Table& table = tables_.at(root);
  table.publishing = false;
  table.published = table.writer->published();
  while (std::ssize(table.unpublished) > table.head - table.published) table.unpublished.pop_front();
  if (!outcome.ok()) {
    OnPublishFailed(root, outcome);
  } else if (std::exchange(table.failures, 0) > 0) {
    table.problem = {};
    LogInfo(About{table.name}, "{} is being published again", table.name);
  }
  if (work.copy) WriteCheckpoints(root, std::move(work));
  for (const auto& look : std::exchange(table.looks, {})) look(table.writer->publication().delta);
  Publish(root);
  Notify(root);
}

// Beside the publishing of later commits, which it must not hold up.
void Publisher::WriteCheckpoints(const std::string& root, CheckpointWork work) {
  Table& table = tables_.at(root);
  table.checkpointing = true;
  const int64_t version = work.copy->table.version;
  const bool delta = work.delta;
  const bool own = work.own;
  scope_.Await(
      [deep = term_.stores.deep, work = std::move(work), id = term_.ids.ShortId()]() -> Result<CheckpointRecord> {
        TAMP_TRY(CheckMounted(*deep));
        if (work.delta) TAMP_TRY(delta::WriteCheckpoint(*deep, *work.copy));
        return work.own ? WriteCheckpointFile(*deep, std::move(*work.copy), id) : CheckpointRecord();
      },
      [this, root, version, delta, own](const Result<CheckpointRecord>& checkpoint) {
        Table& table = tables_.at(root);
        if (!checkpoint.ok()) return OnCheckpointFailed(root, checkpoint.status());
        table.checkpointing = false;
        if (delta) table.delta_checkpoint = version;
        if (own) table.own_checkpoint = version;
        table.wants_checkpoint &= !own;
        table.checkpoint_failures = 0;
        Publish(root);
        if (own) on_checkpoint_(root, *checkpoint);
      });
}

void Publisher::OnPublishFailed(const std::string& root, const Status& error) {
  Table& table = tables_.at(root);
  table.problem = error;
  table.backing_off = true;
  Retry(root, error, ++table.failures, [](Table& later) { later.backing_off = false; });
}

// It counts as still being written meanwhile, so versions go on.
void Publisher::OnCheckpointFailed(const std::string& root, const Status& error) {
  Retry(root, error.In("cannot write a checkpoint"), ++tables_.at(root).checkpoint_failures, [](Table& later) {
    later.checkpointing = false;
    later.wants_checkpoint = true;
  });
}

void Publisher::Retry(const std::string& root, const Status& error, int failures, void (*ready)(Table&)) {
  const std::string& name = tables_.at(root).name;
  if (failures == 1) LogWarning(About{name}, "publishing {}: {}", name, error.message());
  term_.metrics.Count(kPublishFailures, {{"table", name}});
  term_.on_deep_store_error(error);
  scope_.Post(
      [this, root, ready] {
        ready(tables_.at(root));
        Publish(root);
      },
      PublishBackOff(failures));
}

Publisher::Progress Publisher::ProgressOf(std::string_view root) const {
  const auto found = tables_.find(root);
  if (found == tables_.end()) return {};
  const Table& table = found->second;
  return {table.published, table.unpublished.empty() ? std::nullopt : std::optional(table.unpublished.front()),
          table.problem};
}

bool Publisher::IsIdle(std::string_view root) const {
  const Table& table = tables_.find(root)->second;
  return table.published == table.head && !table.publishing && !table.checkpointing && !table.backing_off;
}

void Publisher::WhenPublished(const std::string& root, int64_t version, Callback callback) {
  tables_.at(root).awaited.emplace(version, std::move(callback));
  Notify(root);
}

void Publisher::Notify(const std::string& root) {
  Table& table = tables_.at(root);
  while (!table.awaited.empty() && table.awaited.begin()->first <= table.published) {
    scope_.Post([this, root, callback = std::move(table.awaited.extract(table.awaited.begin()).mapped())] {
      if (tables_.contains(root)) callback();
    });
  }
}

void Publisher::Inspect(const std::string& root, std::function<void(const DeltaState&)> look) {
  scope_.Post([this, root, look = std::move(look)] {
    const auto found = tables_.find(root);
    if (found == tables_.end()) return;
    Table& table = found->second;
    table.publishing ? table.looks.push_back(look) : look(table.writer->publication().delta);
  });
}

}  // namespace tamp::controller
