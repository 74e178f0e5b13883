#include "controller/sweep_plan.h"

#include <algorithm>

#include "common/catalog/layout.h"
#include "common/catalog/strays.h"
#include "common/delta/layout.h"
#include "controller/sweep_log_plan.h"
#include "controller/work_order.h"

namespace tamp::controller {
namespace {

using enum KeepReason;

// No subtask names an upload while it is being received, however slowly that goes.
constexpr Millis kMinUploadAge = std::chrono::hours(1);
// Files that fall due this close together share a sweep, and so its commits.
constexpr Millis kMaxRevisitDelay = std::chrono::seconds(10);

Millis PeriodOf(const RetiredSegment& retired, const TableConfig& config) {
  const bool replaced = retired.removed_by == Operation::kRewrite || retired.removed_by == Operation::kLoad;
  return retired.keep_for.value_or(replaced ? config.replaced_segments_retention : config.deleted_segments_retention);
}

bool IsInUse(const FilesInUse& in_use, const std::string& key, const RetiredSegment& retired) {
  return in_use.undeletes.contains(key) || (in_use.reading_since && retired.removed_at >= *in_use.reading_since);
}

// Spent vectors carry no time, so under a longer period they are left to the sweeps that list the log anyway.
bool VectorsGoPromptly(const TableConfig& config, Millis min_grace) {
  return config.replaced_segments_retention <= min_grace;
}

FileKind KindOfCondemned(const std::string& root, const std::string& path) {
  if (delta::VersionOfVectorFile(root, path)) return FileKind::kDeletionVector;
  if (IsTemporaryName(path.substr(path.rfind('/') + 1))) return FileKind::kTemporary;
  return path.starts_with(layout::kUploadFolder) ? FileKind::kUpload : FileKind::kSegment;
}

class Planner {
 public:
  Planner(const SweepView& view, const Survey& survey)
      : view_(view), table_(view.table), survey_(survey), oldest_needed_(survey.published) {}

  SweepPlan Plan() {
    for (const auto& [key, path] : table_.condemned) {
      Take({path, KindOfCondemned(table_.root, path), ListedSize(path), key}, plan_.condemned);
    }
    for (const auto& [key, retired] : table_.retired) PlanSegment(key, retired);
    // Without its segments, the rest of a deleted table is of no use to anybody.
    emptied_ = table_.dropped && plan_.segments.size() == table_.retired.size();
    if (survey_.listed() || VectorsGoPromptly(table_.config(), view_.min_grace)) {
      for (const auto& [version, spent_in] : view_.delta.spent) PlanVector(version, spent_in);
    }
    if (survey_.listed()) {
      PlanLeavings();
      emptied_ ? PlanErasure() : PlanLog();
    }
    if (first_due_ && !table_.hold.held) {
      plan_.revisit = {std::min(last_due_, *first_due_ + kMaxRevisitDelay), revisit_lists_};
    }
    return std::move(plan_);
  }

 private:
  void PlanSegment(const std::string& key, const RetiredSegment& retired) {
    const SweptFile file{retired.segment.file, FileKind::kSegment, retired.segment.bytes, key};
    const Millis period = PeriodOf(retired, table_.config());
    const bool urgent = period <= view_.min_grace || view_.now > retired.removed_at + period;
    if (retired.removed_in > survey_.published) return Keep(file, kUnpublished, std::nullopt, urgent);
    const std::optional<Instant> published = PublishedAt(retired.removed_in);
    const Instant start = std::max(retired.removed_at, published.value_or(retired.removed_at));
    if (!IsOver(start, period)) {
      Wait(file, start, period, urgent);
    } else if (IsInUse(view_.in_use, key, retired)) {
      Keep(file, kInUse, std::nullopt, true);
    } else if (!published && !survey_.all_dated && retired.removed_in >= 0) {
      Keep(file, kUnpublished, std::nullopt, true);  // It fell due after the store was asked.
    } else {
      return Take(file, plan_.segments);
    }
    KeepEntryIfLate(retired.removed_in, retired.removed_at);
  }

  void PlanVector(int64_t version, int64_t spent_in) {
    const std::string path = delta::VectorFile(table_.root, version);
    if (table_.condemned.contains(path)) return;
    const SweptFile file{path, FileKind::kDeletionVector, ListedSize(path), path};
    const bool prompt = ReplacedPeriod() <= view_.min_grace;
    // Where the entry is missing, a later one was published no earlier.
    const auto entry = survey_.entry_times.lower_bound(spent_in);
    if (spent_in > survey_.published || entry == survey_.entry_times.end()) {
      Keep(file, kUnpublished, std::nullopt, prompt && (spent_in > survey_.published || !survey_.all_dated));
    } else if (!IsOver(entry->second, ReplacedPeriod())) {
      Wait(file, entry->second, ReplacedPeriod(), prompt);
    } else {
      return Take(file, plan_.others);
    }
    oldest_needed_ = std::min(oldest_needed_, spent_in);
  }

  void PlanLeavings() {
    const StraySegments strays(table_);
    std::set<int64_t> vectors_in_use;
    for (const auto& [file, vector] : view_.delta.vectors) {
      if (vector.bytes > 0) vectors_in_use.insert(vector.version);
    }
    for (const StoredFile& file : survey_.FilesIn("")) {
      if (strays.Includes(file.name)) PlanLeaving("", file, FileKind::kAbandoned);
      // A deposed leader may write one again after it was swept.
      const std::optional<int64_t> version = delta::VersionOfVectorFile(table_.root, file.name);
      if (version && *version <= survey_.published && !vectors_in_use.contains(*version) &&
          !view_.delta.spent.contains(*version)) {
        PlanLeaving("", file, FileKind::kDeletionVector);
      }
    }
    for (const StoredFile& file : survey_.FilesIn(layout::kUploadFolder)) {
      if (IsUploadName(file.name)) PlanLeaving(layout::kUploadFolder, file, FileKind::kUpload);
    }
    for (const auto& [folder, files] : survey_.folders) {
      for (const StoredFile& file : files) {
        if (IsTemporaryName(file.name)) PlanLeaving(folder, file, FileKind::kTemporary);
      }
    }
  }

  void PlanLeaving(std::string_view folder, const StoredFile& stored, FileKind kind) {
    const std::string path = folder.empty() ? stored.name : layout::Child(folder, stored.name);
    const auto wrote_it = [&](const std::string& attempt) { return path.find(attempt) != std::string::npos; };
    if (table_.condemned.contains(path) || view_.in_use.uploads.contains(path) ||
        std::ranges::any_of(view_.in_use.attempts, wrote_it)) {
      return;
    }
    const SweptFile file{path, kind, stored.bytes, path};
    const bool may_be_arriving = folder == layout::kUploadFolder && !emptied_;
    const Millis period = std::max(ReplacedPeriod(), may_be_arriving ? kMinUploadAge : Millis(0));
    if (IsOver(stored.modified, period)) return Take(file, plan_.others);
    Wait(file, stored.modified, period, period <= view_.min_grace);
    revisit_lists_ |= period <= view_.min_grace;
  }

  void PlanLog() {
    for (const auto& [id, entry] : table_.replacements) {
      if (entry.state == ReplacementState::kCompleted) KeepEntryIfLate(entry.version, entry.time);
    }
    const Millis period = table_.config().log_retention;
    const auto going_at = [&](Instant now) {
      return PlanLogCleanUp(survey_, {.keep_since = now - std::max(period, view_.min_grace),
                                      .settled_before = now - view_.min_grace,
                                      .oldest_needed = oldest_needed_,
                                      .checkpoint = view_.checkpoint});
    };
    const std::vector<SweptFile> going = going_at(view_.now);
    for (const SweptFile& file : going) Take(file, plan_.log);
    const Instant later = view_.now + view_.min_grace + Millis(1);
    if (period <= view_.min_grace && going_at(later).size() > going.size()) {
      RevisitAt(later);
      revisit_lists_ = true;
    }
  }

  // The folder goes a minimum grace after the last version, which is no earlier than the table's deletion.
  void PlanErasure() {
    if (!plan_.segments.empty() || !plan_.others.empty() || !plan_.condemned.empty()) return RevisitAt(view_.now);
    if (survey_.published < table_.version) return RevisitAt(view_.now);
    const std::optional<Instant> last = PublishedAt(table_.version);
    if (last && !IsOver(*last, Millis(0))) return RevisitAt(*last + view_.min_grace);
    plan_.erase_table = !first_due_;
  }

  // Once that entry is gone the grace is counted from the commit's time, which has to be about the same.
  void KeepEntryIfLate(int64_t version, Instant committed) {
    const std::optional<Instant> published = PublishedAt(version);
    if (published && *published - committed > view_.min_grace) oldest_needed_ = std::min(oldest_needed_, version);
  }

  void Take(const SweptFile& file, std::vector<SweptFile>& into) {
    table_.hold.held ? Keep(file, kOnHold, std::nullopt, false) : into.push_back(file);
  }

  void Wait(const SweptFile& file, Instant start, Millis period, bool urgent) {
    Keep(file, period < view_.min_grace ? kMinimumGrace : kGracePeriod, start + std::max(period, view_.min_grace),
         urgent);
  }

  void Keep(const SweptFile& file, KeepReason reason, std::optional<Instant> until, bool urgent) {
    plan_.kept.Add(file, {file, reason, until});
    if (urgent) RevisitAt(until.value_or(view_.now));
  }

  void RevisitAt(Instant time) {
    first_due_ = std::min(first_due_.value_or(time), time);
    last_due_ = std::max(last_due_, time);
  }

  bool IsOver(Instant start, Millis period) const { return view_.now - start > std::max(period, view_.min_grace); }
  Millis ReplacedPeriod() const { return emptied_ ? Millis(0) : table_.config().replaced_segments_retention; }

  std::optional<Instant> PublishedAt(int64_t version) const {
    const auto found = survey_.entry_times.find(version);
    return found == survey_.entry_times.end() ? std::nullopt : std::optional(found->second);
  }

  std::optional<int64_t> ListedSize(const std::string& path) const {
    const std::vector<StoredFile>& files = survey_.FilesIn("");
    const auto found = std::ranges::lower_bound(files, path, {}, &StoredFile::name);
    return found != files.end() && found->name == path ? std::optional(found->bytes) : std::nullopt;
  }

  const SweepView& view_;
  const TableState& table_;
  const Survey& survey_;
  SweepPlan plan_;
  bool emptied_ = false;
  int64_t oldest_needed_;             // The oldest entry of the Delta log whose time still dates a kept file.
  std::optional<Instant> first_due_;  // These three are of the files that are worth a revisit.
  Instant last_due_;
  bool revisit_lists_ = false;
};

}  // namespace

FilesInUse FilesInUseBy(const std::vector<const Subtask*>& unfinished, const TableState& table) {
  FilesInUse in_use;
  for (const Subtask* subtask : unfinished) {
    in_use.undeletes.insert(subtask->spec.undeletes.begin(), subtask->spec.undeletes.end());
    if (const auto upload = Lookup(subtask->spec.configs, kUploadFileKey)) in_use.uploads.insert(*upload);
    if (subtask->state != SubtaskState::kRunning) continue;
    in_use.attempts.insert(subtask->attempt_id);
    const bool reads_unclaimed = subtask->only_reads() || ReadsWholeSet(table, *subtask);
    if (reads_unclaimed && (!in_use.reading_since || subtask->started < in_use.reading_since)) {
      in_use.reading_since = subtask->started;
    }
  }
  return in_use;
}

std::set<int64_t> VersionsToDate(const SweepView& view, int64_t published) {
  std::set<int64_t> versions;
  for (const auto& [key, retired] : view.table.retired) {
    const Millis grace = std::max(PeriodOf(retired, view.table.config()), view.min_grace);
    if (view.now - retired.removed_at > grace && !IsInUse(view.in_use, key, retired))
      versions.insert(retired.removed_in);
  }
  if (VectorsGoPromptly(view.table.config(), view.min_grace)) {
    for (const auto& [version, spent_in] : view.delta.spent) versions.insert(spent_in);
  }
  std::erase_if(versions, [&](int64_t version) { return version < 0 || version > published; });
  return versions;
}

Result<SweepPlan> PlanSweep(const SweepView& view, const Survey& survey) {
  TAMP_TRY(view.divergence);
  if (!survey.entry_times.empty() && survey.entry_times.rbegin()->first > view.table.version) {
    return Conflict(
        "the Delta log is at version {} and the table at {}: something else has written to it, or the metastore is "
        "older than the deep store",
        survey.entry_times.rbegin()->first, view.table.version);
  }
  return Planner(view, survey).Plan();
}

bool AwaitsSweep(const TableState& table, Millis min_grace) {
  const auto prompt = [&](const auto& entry) { return PeriodOf(entry.second, table.config()) <= min_grace; };
  return table.dropped || !table.condemned.empty() || std::ranges::any_of(table.retired, prompt);
}

}  // namespace tamp::controller
