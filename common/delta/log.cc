#include "common/delta/log.h"

#include <set>

#include "common/base/json.h"
#include "common/delta/actions.h"
#include "common/delta/layout.h"
#include "common/delta/schema.h"
#include "common/delta/vector_file.h"

namespace tamp::delta {
namespace {

using Names = std::set<std::string>;

// The names that readers' histories know.
std::string_view DeltaOperation(const Commit& commit, int64_t version) {
  if (version == 0) return "CREATE TABLE";
  if (commit.operation == Operation::kLoad) return "WRITE";
  if (commit.operation == Operation::kRewrite && !commit.changes_rows) return "OPTIMIZE";
  if (commit.operation == Operation::kExpire) return "DELETE";
  return OperationName(commit.operation);
}

Json CommitInfo(const Commit& commit, int64_t version) {
  Json info{{"txnId", commit.id},
            {"timestamp", EpochMs(commit.time)},
            {"operation", DeltaOperation(commit, version)},
            {"operationParameters", Json::object()},
            {"engineInfo", "Tamp"}};
  if (!commit.task_type.empty()) info["operationParameters"]["taskType"] = commit.task_type;
  return {{"commitInfo", std::move(info)}};
}

void AddAllNames(const TableState& table, Names& names) {
  for (const auto& [name, segment] : table.segments) names.insert(names.end(), name);
}

// Those that it names, and those with rows that it supersedes.
Names SegmentsTouched(const TableState& table, const Commit& commit) {
  Names names(commit.removed.begin(), commit.removed.end());
  for (const Segment& segment : commit.added) names.insert(segment.name);
  if (commit.operation != Operation::kLoad || commit.keys.empty()) return names;
  for (const auto& [name, segment] : table.segments) {
    const auto change = commit.keys.find(segment.partition.value_or(0));
    if (change != commit.keys.end() && segment.ids().CountShared(change->second.superseded) > 0) names.insert(name);
  }
  return names;
}

// Compares some of the table's segments, as they are now, with what the log last said of them.
class EntryBuilder {
 public:
  EntryBuilder(Publication& publication, const Commit& commit) : publication_(publication), commit_(commit) {}

  void Remember(const Names& names) {
    for (const std::string& name : names) {
      const auto found = publication_.table.segments.find(name);
      if (found != publication_.table.segments.end()) {
        before_.emplace(found->second.file, Listed(publication_.delta, found->second));
      }
    }
  }

  // With `restate`, a segment that has not changed is listed again, with the statistics that now hold.
  // `defined_before` is null where the log begins.
  Entry Build(const Names& names, const DefinitionPtr& defined_before, bool restate) {
    entry_.version = publication_.table.version;
    for (const std::string& name : names) {
      const auto found = publication_.table.segments.find(name);
      if (found != publication_.table.segments.end()) Compare(found->second, restate);
    }
    for (const auto& [file, listed] : before_) {
      ++entry_.segments_removed;
      Remove(listed);
    }
    SettleVectorFiles();
    entry_.actions = Header(defined_before) + file_actions_;
    return std::move(entry_);
  }

 private:
  void Compare(const Segment& segment, bool restate) {
    const int64_t live = StandingOf(segment, publication_.table.keys).live;
    const auto earlier = before_.extract(segment.file);
    // A current segment's hidden rows only grow, so an equal number means the same rows.
    if (earlier && earlier.mapped().live_rows() == live) {
      if (restate && live > 0) Write(AddAction(publication_, segment, false));
      return;
    }
    if (earlier) {
      Remove(earlier.mapped());
    } else {
      ++entry_.segments_added;
    }
    if (live == 0) {
      publication_.delta.vectors[segment.file] = {.version = entry_.version, .rows = segment.rows};
      return;
    }
    if (live < segment.rows) {
      publication_.delta.vectors[segment.file] =
          AppendVector(HiddenPositions(segment, publication_.table.keys), entry_.version, entry_.vectors);
    }
    entry_.live_rows_gained += live;
    Write(AddAction(publication_, segment, commit_.changes_rows));
  }

  void Remove(const ListedFile& listed) {
    publication_.delta.vectors.erase(listed.file);
    if (listed.live_rows() == 0) return;
    if (listed.vector) released_.insert(listed.vector->version);
    entry_.live_rows_gained -= listed.live_rows();
    Write(RemoveAction(publication_.table.root, listed, commit_.time, commit_.changes_rows));
  }

  void SettleVectorFiles() {
    DeltaState& delta = publication_.delta;
    for (const std::string& file : commit_.condemned_files) {
      if (const auto version = VersionOfVectorFile(publication_.table.root, file)) delta.spent.erase(*version);
    }
    if (released_.empty()) return;
    for (const auto& [file, vector] : delta.vectors) {
      if (vector.bytes > 0) released_.erase(vector.version);
    }
    for (const int64_t version : released_) delta.spent[version] = entry_.version;
  }

  std::string Header(const DefinitionPtr& before) {
    const DefinitionPtr& now = publication_.table.definition;
    DeltaState& delta = publication_.delta;
    const bool declares = !delta.declares_vectors && (publication_.table.config().upsert || !entry_.vectors.empty());
    delta.declares_vectors |= declares;
    std::string lines = Line(CommitInfo(commit_, entry_.version));
    if (declares || !before) lines += Line(ProtocolAction(delta));
    if (declares || !before || (before != now && SchemaString(before->schema) != SchemaString(now->schema))) {
      lines += Line(MetadataAction(publication_));
    }
    return lines;
  }

  static std::string Line(const Json& action) { return DumpJson(action) + "\n"; }
  void Write(const Json& action) { file_actions_ += Line(action); }

  Publication& publication_;
  const Commit& commit_;
  std::map<std::string, ListedFile> before_;  // By file, since an uploaded name may come again.
  std::set<int64_t> released_;                // Vector files that may have lost their last use.
  std::string file_actions_;
  Entry entry_;
};

}  // namespace

Result<Entry> Advance(Publication& publication, const Commit& commit) {
  TableState& table = publication.table;
  const DefinitionPtr before = table.definition;
  // A bound of another type would be misread, and could exclude a row that matches.
  const bool restate = before && commit.definition && !KeepsColumns(before->schema, commit.definition->schema);
  using enum Operation;
  const bool whole =
      restate || commit.operation == kSwitch || commit.operation == kRevert || commit.operation == kUndelete;

  Names names = SegmentsTouched(table, commit);
  if (whole) AddAllNames(table, names);
  EntryBuilder builder(publication, commit);
  builder.Remember(names);
  TAMP_TRY(Apply(table, commit));
  if (whole) AddAllNames(table, names);
  return builder.Build(names, before, restate);
}

Entry Begin(Publication& publication) {
  Commit opening{.id = TableId(publication.table.root), .operation = Operation::kDefine, .changes_rows = true};
  for (const auto& [name, segment] : publication.table.segments) opening.time = std::max(opening.time, segment.created);
  Names names;
  AddAllNames(publication.table, names);
  return EntryBuilder(publication, opening).Build(names, nullptr, false);
}

std::optional<std::string> CommitIdIn(std::string_view actions) {
  const Result<Json> first = ParseJsonObject(actions.substr(0, actions.find('\n')));
  const Json::json_pointer id("/commitInfo/txnId");
  return first.ok() && first->contains(id) ? ScalarText(first->at(id)) : std::nullopt;
}

bool SameCommit(std::string_view actions, std::string_view other) {
  const std::optional<std::string> id = CommitIdIn(actions);
  return id && id == CommitIdIn(other);
}

}  // namespace tamp::delta
