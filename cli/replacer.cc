#include "cli/replacer.h"

#include <algorithm>

#include "cli/lineage.h"
#include "cli/reports.h"
#include "common/base/ids.h"
#include "common/base/json.h"

namespace tamp::cli {
namespace {

constexpr int kMaxListings = 20;

class Replacer {
 public:
  Replacer(const ApiClient& api, LoadOptions options, const std::atomic<bool>& stop)
      : api_(api), options_(std::move(options)), stop_(stop), lineage_(api, options_.table, options_.patience) {}

  ReplaceOutcome Run(const std::vector<LocalFile>& files, bool allow_empty) && {
    for (const LocalFile& file : files) {
      options_.segment_names.push_back(fmt::format("{}{}", name_prefix_, outcome_.files.size()));
      outcome_.files.push_back({.path = file.path});
    }
    if (const Status staged = Stage(); !staged.ok()) {
      outcome_.errors.push_back(staged.message());
      return std::move(outcome_);
    }
    outcome_.files = LoadFiles(api_, files, options_, stop_);
    if (stop_ || std::ranges::count(outcome_.files, LoadState::kLoaded, &FileOutcome::state) < std::ssize(files)) {
      Revert();
    } else if (!allow_empty && outcome_.old_segments > 0 &&
               std::ranges::count(outcome_.files, 0, &FileOutcome::rows) == std::ssize(files)) {
      outcome_.errors.emplace_back(
          "the files gave no row, so this would empty the table: pass --allow-empty if that is meant");
      Revert();
    } else {
      Switch();
    }
    if (outcome_.state != ReplaceState::kReplaced) UnsayLoads();
    return std::move(outcome_);
  }

 private:
  std::string RevertCommand(const std::string& id) const {
    return fmt::format("'tamp table revert {} {} --force'", options_.table, id);
  }

  Status CheckNoneInProgress() const {
    TAMP_ASSIGN(const Json entries, lineage_.Entries());
    for (const Json& entry : entries) {
      if (TextField(entry, "state") != "IN_PROGRESS") continue;
      return Conflict("another replacement has been in progress since {}. If its run was killed, {} clears it",
                      TimeField(entry, "timestamp"), RevertCommand(TextField(entry, "id")));
    }
    return {};
  }

  // A compaction may change the segments between their listing and their staging.
  Status Stage() {
    std::vector<std::string> listed;
    Status refusal;
    for (int i = 0; i < kMaxListings && !stop_; ++i) {
      TAMP_TRY(CheckNoneInProgress());
      TAMP_ASSIGN(std::vector<std::string> current, lineage_.CurrentSegments());
      if (i > 0 && current == listed) break;
      listed = std::move(current);
      const Result<std::string> id = lineage_.Start(listed, options_.segment_names);
      if (id.ok()) {
        outcome_.entry_id = *id;
        outcome_.old_segments = std::ssize(listed);
        return {};
      }
      refusal = id.status();
      if (refusal.code() != Code::kConflict) break;
    }
    if (refusal.code() != Code::kUnavailable) return stop_ ? Cancelled("interrupted") : refusal;
    return Unavailable("{}\nIf 'tamp table versions {}' shows an entry in progress, revert it", refusal.message(),
                       options_.table);
  }

  void Switch() {
    const Status ended = lineage_.End(outcome_.entry_id);
    outcome_.state = ended.ok() ? ReplaceState::kReplaced : AskAfterSwitch();
    if (outcome_.state == ReplaceState::kReplaced) return;
    outcome_.errors.push_back(ended.In("cannot switch").message());
    if (outcome_.state != ReplaceState::kUnknown) return;
    outcome_.errors.push_back(
        fmt::format("'tamp table versions {}' shows whether entry {} is COMPLETED. If it is IN_PROGRESS, {} clears it",
                    options_.table, outcome_.entry_id, RevertCommand(outcome_.entry_id)));
  }

  // A request that got no answer may have landed, or may yet: only a revert rules that out.
  ReplaceState AskAfterSwitch() const {
    const Result<std::string> state = lineage_.StateOf(outcome_.entry_id);
    if (!state.ok()) return ReplaceState::kUnknown;
    if (*state == "COMPLETED" || (state->empty() && HoldsNewSegments())) return ReplaceState::kReplaced;
    if (*state == "REVERTED" || lineage_.Revert(outcome_.entry_id, true).ok()) return ReplaceState::kUnchanged;
    return ReplaceState::kUnknown;
  }

  // A table that keeps no backup forgets the entry right after the switch.
  bool HoldsNewSegments() const {
    const Result<std::vector<std::string>> current = lineage_.CurrentSegments();
    return current.ok() &&
           std::ranges::any_of(*current, [&](const std::string& name) { return name.starts_with(name_prefix_); });
  }

  void Revert() {
    const Status reverted = lineage_.Revert(outcome_.entry_id, true);
    // Any refusal means that the entry is no longer in progress.
    if (reverted.ok() || reverted.code() == Code::kConflict || reverted.code() == Code::kNotFound) return;
    outcome_.errors.push_back(fmt::format("{}\nThe entry holds up compaction, and loads into a keyed table, until {}",
                                          reverted.In("cannot revert").message(), RevertCommand(outcome_.entry_id)));
  }

  void UnsayLoads() {
    for (FileOutcome& file : outcome_.files) {
      file.state = outcome_.state == ReplaceState::kUnknown ? LoadState::kUnknown : LoadState::kNotLoaded;
      file.rows = 0;
      file.segments.clear();
    }
  }

  const ApiClient& api_;
  LoadOptions options_;
  const std::atomic<bool>& stop_;
  const LineageClient lineage_;
  const std::string name_prefix_ = fmt::format("replace_{}_", IdSource::FromEntropy().ShortId());
  ReplaceOutcome outcome_;
};

}  // namespace

ReplaceOutcome ReplaceWithFiles(const ApiClient& api, const std::vector<LocalFile>& files, LoadOptions options,
                                bool allow_empty, const std::atomic<bool>& stop) {
  return Replacer(api, std::move(options), stop).Run(files, allow_empty);
}

}  // namespace tamp::cli
