#include "controller/uploads.h"

#include <algorithm>

#include "common/catalog/layout.h"
#include "common/model/replacement.h"
#include "common/model/retention.h"
#include "common/plugin/undelete_work.h"
#include "controller/committer.h"
#include "controller/settings.h"
#include "controller/stream_plan.h"

namespace tamp::controller {
namespace {

constexpr Millis kMinionWait = std::chrono::seconds(30);

// A success would tell the sender that its name is there, when the earlier load went under another name or entry.
bool MadeElsewhere(const TableState& table, const LoadReceipt& receipt, const NamedUpload& named) {
  const auto entry = table.replacements.find(named.replacement);
  if (entry != table.replacements.end() && !entry->second.uploaded.contains(named.name)) return true;
  return std::ranges::any_of(receipt.segments, [&](const std::string& segment) {
    return segment != named.name && !segment.starts_with(named.name + "__");
  });
}

std::string NameOf(const std::optional<NamedUpload>& named) { return named ? named->name : ""; }

LoadResult ResultOfReload(const TableState& table, const Outcome& outcome) {
  LoadResult result{.left_unread = outcome.proposal->result};
  for (const Segment& segment : outcome.committed->added) result.rows += StandingOf(segment, table.keys).live;
  return result;
}

}  // namespace

Status CheckUpload(const TableState& table, const StagedUpload& upload) {
  if (!upload.idempotency_key.empty() && table.FindReceipt(upload.idempotency_key) != nullptr) return {};
  TAMP_TRY(CheckFileFitsStream(table));
  return upload.named ? CheckNamedUpload(table, *upload.named) : CheckLoadTarget(table, "", "");
}

Uploads::Uploads(Term& term, Tables& tables, TaskQueue& queue, const Controls& controls)
    : term_(term),
      tables_(tables),
      queue_(queue),
      controls_(controls),
      scope_(term.loop),
      minion_last_seen_(term.Now()) {
  queue_.on_finish.emplace_back([this](const Subtask& subtask, const Outcome& outcome) { OnFinish(subtask, outcome); });
  for (const auto& [name, task] : queue_.tasks()) {
    if (task.info.type != term_.plugins.upload_type) continue;
    const Subtask& subtask = *task.subtasks.front();
    if (subtask.unfinished()) {
      pending_.try_emplace(subtask.id);
    } else {
      CleanUp(subtask);
    }
  }
}

void Uploads::Load(const StagedUpload& upload, Reply reply) {
  const std::string path = layout::Child(upload.table_root, upload.file);
  const TableState* table = tables_.FindByRoot(upload.table_root);
  if (table == nullptr || table->dropped) {
    term_.DeleteWhenDurable(path);
    return Answer(std::move(reply), NotFound("the table was deleted"));
  }
  if (JoinEarlierLoad(*table, upload, reply)) return term_.DeleteWhenDurable(path);
  if (const Status taken = CheckUpload(*table, upload); !taken.ok()) {
    term_.DeleteWhenDurable(path);
    return Answer(std::move(reply), taken);
  }

  Subtask subtask = NewSubtask(*table);
  subtask.idempotency_key = upload.idempotency_key;
  subtask.source_checksum = upload.checksum;
  subtask.named = upload.named;
  subtask.spec.configs = upload.reader_options;
  subtask.spec.configs[kUploadFileKey] = upload.file;
  subtask.spec.configs[kUploadNameKey] = upload.name;
  pending_[queue_.Add(std::move(subtask)).id].push_back(std::move(reply));
}

void Uploads::Reload(const TableState& table, std::vector<std::string> removed, Reply reply) {
  Subtask subtask = NewSubtask(table);
  subtask.spec = {.configs = {{kUndeleteCallerKey, term_.caller}}, .undeletes = std::move(removed)};
  pending_[queue_.Add(std::move(subtask)).id].push_back(std::move(reply));
}

Subtask Uploads::NewSubtask(const TableState& table) const {
  const std::string& type = term_.plugins.upload_type;
  const AttemptLimits limits = ReadAttemptLimits(term_.config, type, "");
  return {.task = {.name = fmt::format("Task_{}_{}", type, term_.ids.Uuid()),
                   .type = type,
                   .triggered_by = "ADHOC_TRIGGER",
                   .created = term_.Now(),
                   .timeout = limits.timeout,
                   .max_attempts = limits.max_attempts},
          .table_root = table.root,
          .table_name = table.name()};
}

bool Uploads::JoinEarlierLoad(const TableState& table, const StagedUpload& upload, Reply& reply) {
  const std::string& key = upload.idempotency_key;
  if (key.empty()) return false;
  const Status other_file = Conflict("the Idempotency-Key {} was used for a different file or segment", Quoted(key));
  if (const LoadReceipt* receipt = table.FindReceipt(key)) {
    // The earlier upload may have gone with a reverted entry.
    const Status target =
        upload.named ? CheckLoadTarget(table, upload.named->replacement, upload.named->name) : Status();
    if (!target.ok() && upload.named && SegmentsNamed(table.segments, upload.named->name).empty()) {
      Answer(std::move(reply), target);
      return true;
    }
    const LoadResult earlier{receipt->segments, receipt->rows};
    const bool same =
        receipt->source_checksum == upload.checksum && !(upload.named && MadeElsewhere(table, *receipt, *upload.named));
    Answer(std::move(reply), same ? Result<LoadResult>(earlier) : other_file);
    return true;
  }
  for (auto& [id, replies] : pending_) {
    const Subtask& subtask = *queue_.Find(id);
    if (subtask.table_root != table.root || subtask.idempotency_key != key) continue;
    if (subtask.source_checksum == upload.checksum && NameOf(subtask.named) == NameOf(upload.named)) {
      replies.push_back(std::move(reply));
    } else {
      Answer(std::move(reply), other_file);
    }
    return true;
  }
  return false;
}

void Uploads::Answer(Reply reply, const Result<LoadResult>& result) {
  term_.journal.WhenDurable([reply = std::move(reply), result] { reply(result); });
}

void Uploads::OnFinish(const Subtask& subtask, const Outcome& outcome) {
  auto waiting = pending_.extract(subtask.id);
  if (!waiting) return;
  const Result<LoadResult> result = ResultOf(subtask, outcome);
  for (Reply& reply : waiting.mapped()) Answer(std::move(reply), result);
  CleanUp(subtask);
}

Result<LoadResult> Uploads::ResultOf(const Subtask& subtask, const Outcome& outcome) const {
  if (outcome.committed == nullptr) return outcome.error;
  const TableState& table = *tables_.FindByRoot(subtask.table_root);
  if (!subtask.spec.undeletes.empty()) return ResultOfReload(table, outcome);
  const std::optional<RetentionPolicy> retention = RetentionPolicyOf(table.config(), term_.config);
  LoadResult result{.warnings = outcome.proposal->warnings, .rows_left_out = outcome.proposal->rows.dropped};
  bool expired = false;
  for (const Segment& segment : outcome.committed->added) {
    result.segments.push_back(segment.name);
    result.rows += segment.rows;
    expired |= retention && IsPastRetention(segment, *retention, term_.Now());
  }
  if (expired) result.warnings.emplace_back("rows are already past the table's retention, which will remove them");
  return result;
}

void Uploads::CleanUp(const Subtask& subtask) {
  if (const std::optional<std::string> file = Lookup(subtask.spec.configs, kUploadFileKey)) {
    term_.DeleteWhenDurable(layout::Child(subtask.table_root, *file));
  }
  // Later, because whoever ended the subtask still refers to it.
  scope_.Post([this, id = subtask.id] {
    const Subtask* ended = queue_.Find(id);
    if (ended == nullptr) return;
    if (!ended->spec.undeletes.empty() && ended->state != SubtaskState::kCompleted) DropReloadsAfter(*ended);
    queue_.Forget(queue_.tasks().at(ended->task.name));
  });
}

// Their rows would otherwise win the ties with the failed one's, which were written later.
void Uploads::DropReloadsAfter(const Subtask& failed) {
  for (const Subtask* later : queue_.Unfinished(failed.table_root)) {
    if (later->id < failed.id || later->spec.undeletes.empty()) continue;
    queue_.Finish(later->id, {SubtaskState::kDropped, Conflict("an earlier load failed: {}", failed.info)});
  }
}

void Uploads::Tick(bool any_minion) {
  const Instant now = term_.Now();
  if (any_minion) minion_last_seen_ = now;
  std::map<SubtaskId, Status> abandoned;
  for (const auto& [id, replies] : pending_) {
    const Subtask& subtask = *queue_.Find(id);
    if (subtask.state != SubtaskState::kWaiting) continue;
    // Whoever waits for the reply is better told than left hanging.
    if (const auto hold = controls_.HoldOn(subtask.table_root, subtask.task.type, /*ingests=*/true)) {
      abandoned[id] = Conflict("{}", *hold);
    } else if (now - std::max(minion_last_seen_, subtask.task.created) > kMinionWait) {
      abandoned[id] = Unavailable("no minion is running");
    }
  }
  for (const auto& [id, why] : abandoned) {
    const char* lost = queue_.Find(id)->spec.undeletes.empty() ? "the file was" : "the rows were";
    queue_.Finish(
        id, {SubtaskState::kDropped, Status(why.code(), fmt::format("{}, so {} not loaded", why.message(), lost))});
  }
}

}  // namespace tamp::controller
