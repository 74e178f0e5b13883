#include "plugins/file_ingest/import/generator.h"

#include <unordered_map>
#include <unordered_set>

#include "common/model/retention.h"
#include "plugins/file_ingest/import/config.h"
#include "plugins/file_ingest/import/ledger.h"

namespace tamp::file_ingest {
namespace {

// In company, a file whose rows do not fit in memory is read twice.
constexpr int64_t kLoneFileBytes = int64_t{16} << 20;

struct Importable {
  std::string uri;
  int64_t bytes = 0;
};

// Files with one thing in common, for one warning.
struct Remark {
  size_t files = 0;
  std::string first;

  void Add(const std::string& example) {
    if (files++ == 0) first = example;
  }
};

class ImportPlanner {
 public:
  ImportPlanner(const PlanInput& input, const ImportConfig& config)
      : input_(input),
        config_(config),
        retention_(RetentionPolicyOf(input.table.config(), input.cluster)),
        plan_{.warnings = config.doubts} {
    const auto stored = input.table.plugin_state.find(std::string_view(kImportType));
    if (stored != input.table.plugin_state.end()) ledger_ = &stored->second;
    for (const UnfinishedSubtask& subtask : input.unfinished) {
      for (const std::string& uri : subtask.spec->imports) claims_[uri] = subtask.name;
    }
  }

  Result<Plan> Run() {
    std::vector<std::string> failures;
    for (size_t index = 0; index < config_.sources.size(); ++index) {
      const Status planned = PlanSource(index);
      if (!planned.ok()) failures.push_back(planned.In(kFolderUriKey).message());
    }
    // A folder that cannot be listed holds up no other, and fails the run once they are done.
    if (!failures.empty() && plan_.subtasks.empty()) return Invalid("{}", Join(failures, "; "));
    plan_.warnings.insert(plan_.warnings.end(), failures.begin(), failures.end());
    Warn(changed_, "have changed in size since they were loaded, and are not loaded again");
    Warn(expired_, "hold only rows that are past retention, and are not loaded");
    Warn(refused_, "could not be loaded, and are tried again");
    return std::move(plan_);
  }

 private:
  void Warn(const Remark& remark, std::string_view what) {
    if (remark.files > 0)
      plan_.warnings.push_back(fmt::format("{} file(s) {}, such as {}", remark.files, what, remark.first));
  }

  Status PlanSource(size_t index) {
    const ImportSource& source = config_.sources[index];
    const auto listed = input_.folders->find(source.folder);
    if (listed == input_.folders->end()) return Conflict("it changed while it was being listed: try again");
    TAMP_TRY(listed->second);
    const FolderView& view = *listed->second;
    for (const std::string& table : view.tables) {
      plan_.warnings.push_back(
          fmt::format("{} is a Delta table, whose folder also holds replaced rows, so it is left out", Quoted(table)));
    }
    std::vector<std::string> names;
    names.reserve(view.files.size());
    for (const StoredFile& file : view.files) names.push_back(file.name);
    TAMP_ASSIGN(const std::vector<bool> admitted, source.Admits(view.path, names));
    std::vector<Importable> fresh;
    std::vector<Importable> retried;
    for (size_t i = 0; i < names.size(); ++i) {
      Importable file{UriOfPath(fmt::format("{}/{}", view.path, names[i])), view.files[i].bytes};
      if (!admitted[i]) {
        plan_.skipped.push_back({std::move(file.uri), "NOT_MATCHED", "by the file name patterns"});
      } else if (seen_.insert(file.uri).second) {
        Sort(std::move(file), fresh, retried);
      }
    }
    // Apart, so that if they are still bad their subtask fails and is parked, and new files do not hide them.
    Pack(index, view, fresh);
    Pack(index, view, retried);
    return {};
  }

  void Sort(Importable file, std::vector<Importable>& fresh, std::vector<Importable>& retried) {
    const auto pass_over = [&](const char* reason, std::string detail) {
      plan_.skipped.push_back({std::move(file.uri), reason, std::move(detail)});
    };
    if (const auto claim = claims_.find(file.uri); claim != claims_.end())
      return pass_over(kClaimed, fmt::format("by {}", claim->second));
    const std::optional<std::string> stored = ledger_ == nullptr ? std::nullopt : Lookup(*ledger_, file.uri);
    const LedgerEntry entry = ReadEntry(stored.value_or(""));
    if (stored && entry.fate == LedgerEntry::Fate::kLoaded) {
      if (entry.bytes == file.bytes) return pass_over("ALREADY_LOADED", "its size is the same");
      changed_.Add(file.uri);
      return pass_over("CHANGED_SINCE_LOAD", fmt::format("it had {} bytes, and now has {}", entry.bytes, file.bytes));
    }
    if (file.bytes == 0) return pass_over("EMPTY", "it is loaded once it has bytes");
    if (entry.fate == LedgerEntry::Fate::kExpired && entry.bytes == file.bytes && IsStillExpired(entry)) {
      expired_.Add(file.uri);
      return pass_over("PAST_RETENTION", "its newest row is of " + FormatIso(entry.newest));
    }
    const bool was_refused = entry.fate == LedgerEntry::Fate::kRefused;
    if (was_refused) refused_.Add(entry.cause);
    (was_refused ? retried : fresh).push_back(std::move(file));
  }

  bool IsStillExpired(const LedgerEntry& entry) const {
    return retention_ && IsPastRetention({.time = TimeRange{entry.newest, entry.newest}}, *retention_, input_.now);
  }

  void Pack(size_t source, const FolderView& view, std::vector<Importable>& files) {
    // Rounded, so that runs which get nowhere can be told by their equal configs.
    const Instant planned_at = FloorTo(input_.now, std::chrono::minutes(1));
    int64_t room = -1;  // Of the last subtask.
    for (Importable& file : files) {
      const bool lone = file.bytes >= kLoneFileBytes;
      if (lone || file.bytes > room || std::ssize(plan_.subtasks.back().imports) == config_.max_files) {
        room = -1;
        if (std::ssize(plan_.subtasks) == config_.max_subtasks) {
          plan_.skipped.push_back(
              {std::move(file.uri), kLaterRun, fmt::format("tableMaxNumTasks is {}", config_.max_subtasks)});
          continue;
        }
        plan_.subtasks.push_back({.configs = {{kSourceIndexKey, std::to_string(source)},
                                              {kFolderUriKey, config_.sources[source].folder.uri},
                                              {kFolderPathKey, UriOfPath(view.path)},
                                              {kFolderAddressKey, UriOfPath(view.address)},
                                              {kPlannedAtKey, std::to_string(EpochMs(planned_at))},
                                              {"input.data.file.uri", file.uri}}});
        room = lone ? 0 : config_.max_bytes;
      }
      room -= file.bytes;
      SubtaskSpec& subtask = plan_.subtasks.back();
      subtask.imports.push_back(std::move(file.uri));
      subtask.configs["numFiles"] = std::to_string(subtask.imports.size());
    }
  }

  const PlanInput& input_;
  const ImportConfig& config_;
  const std::optional<RetentionPolicy> retention_;
  Plan plan_;
  const StringMap* ledger_ = nullptr;
  std::unordered_map<std::string_view, std::string_view> claims_;
  std::unordered_set<std::string> seen_;  // Folders may overlap.
  Remark changed_;
  Remark expired_;
  Remark refused_;
};

}  // namespace

Result<Plan> PlanImport(const PlanInput& input) {
  TAMP_ASSIGN(const ImportConfig config, ParseImportConfig(*input.table.definition, input.task_config));
  // A table may list the type only so that it can be run ad hoc.
  if (config.sources.empty() && input.by_name)
    return Invalid("{} is required, here or in ingestionConfig.batchIngestionConfig.batchConfigMaps", kFolderUriKey);
  if (input.folders == nullptr) return Plan{.warnings = config.doubts};
  return ImportPlanner(input, config).Run();
}

}  // namespace tamp::file_ingest
