#include "controller/undelete.h"

#include <algorithm>

#include "common/archive/parallel.h"
#include "common/catalog/layout.h"
#include "common/model/undeletion.h"
#include "common/plugin/undelete_work.h"
#include "controller/leader.h"

namespace tamp::controller {
namespace {

// Those of that name with segments that were removed since then.
std::vector<const TableState*> DeletedTables(const Tables& tables, std::string_view name, std::optional<TableType> type,
                                             Instant since) {
  std::vector<const TableState*> deleted = tables.Deleted(name, type);
  std::erase_if(deleted, [&](const TableState* table) { return RemovedSince(*table, since).empty(); });
  return deleted;
}

Result<const TableState*> FindTable(const Tables& tables, std::string_view name, std::optional<TableType> type,
                                    Instant since) {
  if (const TableState* table = tables.FindByRoot(name)) return table;
  if (tables.Resolve(name, type).ok()) return tables.ResolveOne(name, type);
  const std::vector<const TableState*> deleted = DeletedTables(tables, name, type, since);
  if (!deleted.empty()) return OnlyDeleted(name, deleted);
  return NotFound("table {} does not exist, and none that was deleted since {} has files left", Quoted(name),
                  FormatIso(since));
}

// The commit that defines a deleted table again, under the schema that now has its name if there is one.
Result<Commit> RevivalOf(const Leader& leader, const TableState& table) {
  if (leader.tables.Find(table.name()) != nullptr) return Conflict("table {} exists again", Quoted(table.name()));
  Commit commit{.operation = Operation::kDefine, .author = kRestAuthor, .definition = table.definition};
  const Schema& own = table.definition->schema;
  const Result<const Schema*> schema = leader.admin.FindSchema(own.name);
  if (!schema.ok()) return commit;
  const Status fits = [&]() -> Status {
    TAMP_TRY(CheckCompatible(own, **schema));
    TAMP_ASSIGN(commit.definition, leader.admin.Define(table.config(), /*check_tasks=*/false));
    if (!OutdatesRemoved(*table.definition, *commit.definition)) return {};
    return Invalid("its time column or keys differ");
  }();
  if (fits.ok()) return commit;
  return Conflict("the schema {} no longer fits the deleted table, so correct or delete it first: {}", Quoted(own.name),
                  fits.message());
}

Status Revive(Leader& leader, const TableState& table, Commit revival) {
  TAMP_TRY(leader.admin.PutSchema(revival.definition->schema, /*force=*/false));
  LogInfo(About{table.name()}, "undeleting table {}", table.name());
  return leader.tables.Append(table.root, std::move(revival));
}

UndeletePlan PlanFor(const Leader& leader, const TableState& table, const UndeleteSurvey& survey,
                     const UndeleteLimits& limits) {
  std::set<std::string> being_loaded;
  for (const Subtask* subtask : leader.queue.Unfinished(table.root)) {
    being_loaded.insert(subtask->spec.undeletes.begin(), subtask->spec.undeletes.end());
  }
  UndeletePlan plan =
      PlanUndelete({table, survey.since, survey.files, being_loaded, leader.term.config, leader.term.Now()}, limits);
  if (table.dropped) return plan;
  for (const TableState* earlier : DeletedTables(leader.tables, table.name(), std::nullopt, survey.since)) {
    plan.warnings.push_back(fmt::format(
        "an earlier table of this name, in the folder {}, was deleted, and cannot come back while this one exists",
        earlier->root));
  }
  return plan;
}

// Gathers the result as the loads end, and replies after the last.
class Recovery {
 public:
  Recovery(const TableState& table, const UndeletePlan& plan, const DeepStore& store, UndeleteReply reply)
      : result_{.table = table.name(), .table_restored = table.dropped, .warnings = plan.warnings},
        reply_(std::move(reply)) {
    const auto add = [&](const Skip& entry) {
      const RetiredSegment& retired = table.retired.at(entry.segment);
      const Segment& segment = retired.segment;
      segments_[entry.segment] = {segment.name,        store.Uri(layout::Child(table.root, segment.file)),
                                  LiveRowsOf(retired), retired.removed_at,
                                  entry.reason,        entry.detail};
      damage_keys_[DamageKey(segment)] = entry.segment;
    };
    for (const auto* groups : {&plan.commits, &plan.loads}) {
      for (const std::vector<std::string>& group : *groups) {
        for (const std::string& key : group) add({key});
      }
    }
    for (const Skip& skip : plan.skipped) add(skip);
  }

  void CountWhole(const std::vector<std::vector<std::string>>& groups) {
    for (const std::vector<std::string>& group : groups) {
      for (const std::string& key : group) result_.rows += segments_.at(key).rows;
    }
  }

  void CountLoad(const Result<LoadResult>& load) {
    if (error_.ok()) error_ = load.status();
    if (!load.ok()) return;
    result_.rows += load->rows;
    for (const auto& [key, damage] : load->left_unread) {
      RemovedSegment& segment = segments_.at(damage_keys_.at(key));
      segment.reason = kFileDamaged;
      segment.detail = damage;
    }
  }

  void Reply() {
    if (!error_.ok()) {
      return reply_(error_.In(fmt::format("the undelete stopped after {} row(s), and can be repeated", result_.rows)));
    }
    for (auto& [key, segment] : segments_) result_.segments.push_back(std::move(segment));
    std::ranges::sort(result_.segments, {}, [](const RemovedSegment& each) { return std::tie(each.name, each.uri); });
    reply_(result_);
  }

 private:
  UndeleteResult result_;
  std::map<std::string, RemovedSegment> segments_;  // By key.
  StringMap damage_keys_;                           // To that key.
  Status error_;
  UndeleteReply reply_;
};

Status MoveBack(Leader& leader, const TableState& table, const UndeletePlan& plan) {
  for (const std::vector<std::string>& keys : plan.commits) {
    LogInfo(About{table.name()}, "undeleting {} segment(s) of {}", keys.size(), table.name());
    TAMP_TRY(leader.tables.Append(
        table.root,
        {.operation = Operation::kUndelete, .author = kRestAuthor, .changes_rows = true, .undeleted = keys}));
  }
  return {};
}

void LoadAndReply(Leader& leader, const TableState& table, const UndeletePlan& plan,
                  const std::shared_ptr<Recovery>& recovery) {
  if (plan.loads.empty()) return leader.journal.WhenDurable([recovery] { recovery->Reply(); });
  LogInfo(About{table.name()}, "undeleting segments of {} in {} load(s)", table.name(), plan.loads.size());
  const auto left = std::make_shared<size_t>(plan.loads.size());
  for (const std::vector<std::string>& keys : plan.loads) {
    leader.uploads.Reload(table, keys, [recovery, left](const Result<LoadResult>& load) {
      recovery->CountLoad(load);
      if (--*left == 0) recovery->Reply();
    });
  }
}

}  // namespace

Result<UndeleteSurvey> SurveyRemoved(const Leader& leader, std::string_view table, Instant since,
                                     std::optional<TableType> type) {
  TAMP_ASSIGN(const TableState* found, FindTable(leader.tables, table, type, since));
  UndeleteSurvey survey{found->root, since};
  for (const std::string& key : RemovedSince(*found, since)) survey.files[found->retired.at(key).segment.file];
  return survey;
}

Status LookUpFiles(DeepStore& store, UndeleteSurvey& survey) {
  std::vector<FileSizes::value_type*> files;
  files.reserve(survey.files.size());
  for (auto& file : survey.files) files.push_back(&file);
  return archive::CallSideBySide(files.size(), [&](size_t i) {
    const Result<StoredFile> found = store.Stat(layout::Child(survey.table_root, files[i]->first));
    if (found.ok()) files[i]->second = found->bytes;
    return found.status().code() == Code::kNotFound ? Status() : found.status();
  });
}

Status Undelete(Leader& leader, const UndeleteSurvey& survey, bool dry_run, UndeleteReply reply,
                const UndeleteLimits& limits) {
  const TableState* table = leader.tables.FindByRoot(survey.table_root);
  if (table == nullptr || (table->dropped && table->retired.empty())) return NotFound("the table's files are gone");
  const UndeletePlan plan = PlanFor(leader, *table, survey, limits);
  const auto recovery = std::make_shared<Recovery>(*table, plan, *leader.term.stores.deep, std::move(reply));
  if (table->dropped) {
    // It comes back even if its segments cannot yet, as only then can its retention be corrected.
    TAMP_ASSIGN(Commit revival, RevivalOf(leader, *table));
    if (!dry_run) TAMP_TRY(Revive(leader, *table, std::move(revival)));
  } else {
    TAMP_TRY(CheckWorthwhile(*table, plan));
  }
  recovery->CountWhole(plan.commits);
  if (dry_run) {
    recovery->CountWhole(plan.loads);
    leader.journal.WhenDurable([recovery] { recovery->Reply(); });
    return {};
  }
  TAMP_TRY(MoveBack(leader, *table, plan));
  LoadAndReply(leader, *table, plan, recovery);
  return {};
}

}  // namespace tamp::controller
