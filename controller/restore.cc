#include "controller/restore.h"

#include <algorithm>

#include "common/catalog/checkpoint_file.h"
#include "common/catalog/strays.h"
#include "controller/leader.h"

namespace tamp::controller {
namespace {

constexpr const char* kRestoreAuthor = "Restore";

// A root starts with a short, lossy form of its table's name.
bool MayHold(const std::string& root, const std::string& wanted) {
  return root == wanted || root.starts_with(FileNamePart(wanted));
}

bool Holds(const FoundTable& found, const std::string& wanted) {
  const DefinitionPtr& definition = found.head.publication.table.definition;
  if (found.root == wanted || !definition) return MayHold(found.root, wanted);
  return definition->config.name == wanted || definition->config.raw_name == wanted;
}

Status ReadTable(DeepStore& store, FoundTable& found) {
  TAMP_ASSIGN(found.head, archive::ReadHead(store, found.root));
  const TableState& table = found.head.publication.table;
  TAMP_ASSIGN(const Listing listing, store.List(found.root));
  const StraySegments strays(table);
  found.unnamed_files =
      std::ranges::count_if(listing.files, [&](const auto& file) { return strays.Includes(file.name); });
  found.missing_files = std::ranges::count_if(table.segments, [&](const auto& entry) {
    return !std::ranges::binary_search(listing.files, entry.second.file, {}, &StoredFile::name);
  });
  return {};
}

// A table that shares its schema with one that is here already takes that, if its rows can be read under it.
Result<DefinitionPtr> DefinitionIn(const Leader& leader, const TableState& table) {
  const Schema& own = table.definition->schema;
  const Result<const Schema*> stored = leader.admin.FindSchema(own.name);
  if (!stored.ok() || (*stored)->document == own.document) return table.definition;
  const std::string context = fmt::format("the cluster has another schema named {}", Quoted(own.name));
  TAMP_TRY(CheckCompatible(own, **stored).In(context));
  TAMP_ASSIGN(DefinitionPtr definition, DefineTable(**stored, table.config()).In(context));
  TAMP_TRY(CheckCommit(table, {.operation = Operation::kDefine, .definition = definition}).In(context));
  return definition;
}

}  // namespace

Result<std::vector<FoundTable>> FindTables(DeepStore& store, const std::set<std::string>& known_roots,
                                           const std::vector<std::string>& wanted) {
  const auto any_wanted = [&](const auto& test) { return wanted.empty() || std::ranges::any_of(wanted, test); };
  TAMP_ASSIGN(const std::vector<std::string> roots, archive::ListRoots(store));
  std::vector<FoundTable> tables;
  for (const std::string& root : roots) {
    if (known_roots.contains(root) || !any_wanted([&](const auto& name) { return MayHold(root, name); })) continue;
    FoundTable found{root};
    found.problem = ReadTable(store, found);
    if (any_wanted([&](const auto& name) { return Holds(found, name); })) tables.push_back(std::move(found));
  }
  for (const std::string& name : wanted) {
    if (std::ranges::any_of(tables, [&](const FoundTable& found) { return Holds(found, name); })) continue;
    return NotFound("{} has no table {} that this cluster lacks", Printable(store.Uri("")), Quoted(name));
  }
  std::ranges::sort(tables, std::greater(), [](const FoundTable& each) { return std::tie(each.head.time, each.root); });
  return tables;
}

Result<CheckpointRecord> PrepareRestore(DeepStore& store, const Publication& publication, std::string_view unique_id) {
  TAMP_TRY(archive::ForgetDefinitionsAfter(store, publication.table.root, publication.table.version));
  return WriteCheckpointFile(store, publication, unique_id);
}

Status CheckRestore(const Leader& leader, const TableState& table) {
  if (leader.tables.FindByRoot(table.root) != nullptr) return Conflict("it has been restored meanwhile");
  if (table.dropped) return {};
  if (const TableState* other = leader.tables.Find(table.name())) {
    return Conflict("the cluster has another table of that name, in {}", other->root);
  }
  return DefinitionIn(leader, table).status();
}

Status Restore(Leader& leader, const FoundTable& found, const CheckpointRecord& checkpoint) {
  const TableState& table = found.head.publication.table;
  TAMP_TRY(CheckRestore(leader, table));
  std::vector<Commit> commits;
  if (!table.dropped) {
    TAMP_ASSIGN(const DefinitionPtr definition, DefinitionIn(leader, table));
    TAMP_TRY(leader.admin.PutSchema(definition->schema, false));
    if (definition != table.definition) {
      commits.push_back({.operation = Operation::kDefine, .author = kRestoreAuthor, .definition = definition});
    }
  }
  if (found.unnamed_files > 0 && !table.hold.held && !table.dropped) {
    const std::string reason =
        fmt::format("restored with {} segment file(s) that no version names", found.unnamed_files);
    commits.push_back({.author = kRestoreAuthor, .hold = TableHold{true, reason, leader.term.Now()}});
  }
  // The log begins anew with the next commit.
  if (!found.head.has_delta_log && commits.empty()) commits.push_back({.author = kRestoreAuthor});
  leader.tables.Restore(found.head.publication, checkpoint, std::move(commits));
  LogInfo(About{table.name()}, "restored {} at version {}", table.name(), table.version);
  return {};
}

}  // namespace tamp::controller
