#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/catalog/commit_log.h"
#include "controller/publisher.h"
#include "controller/term.h"

namespace tamp::controller {

// Of the commits that a request makes.
inline constexpr const char* kRestAuthor = "REST";

// Every table's log, published and kept short by checkpoints. A deleted table stays until its files are gone, but has
// no name.
class Tables {
 public:
  Tables(Term& term, std::vector<CommitLog> logs);

  // By name with its type suffix.
  const TableState* Find(std::string_view name) const;
  // A name with no suffix gives both types. NotFound if that leaves none.
  Result<std::vector<const TableState*>> Resolve(std::string_view name, std::optional<TableType> type = {}) const;
  Result<const TableState*> ResolveOne(std::string_view name, std::optional<TableType> type = {}) const;
  // Those that had the name, and whose folders are still kept.
  std::vector<const TableState*> Deleted(std::string_view name, std::optional<TableType> type) const;
  const TableState* FindByRoot(std::string_view root) const;
  std::vector<const TableState*> Named() const;
  std::vector<std::string> Roots() const;

  // Stamps the commit with an id and the time, and applies it. The caller submits what is returned, at once.
  Result<Transaction> Stage(const std::string& root, Commit commit);
  // Stage, and submit.
  Status Append(const std::string& root, Commit commit);
  Status Create(DefinitionPtr definition);
  // Takes in a table whose root and name are free, in one transaction with these commits, which have to follow it.
  void Restore(Publication publication, const CheckpointRecord& checkpoint, std::vector<Commit> commits);

  Publisher& publisher() { return publisher_; }
  const Publisher& publisher() const { return publisher_; }
  // What a new leader would start from. For a root that exists.
  const CheckpointRecord& CheckpointOf(const std::string& root) const { return logs_.at(root).checkpoint(); }

  // Forgets a deleted table that has no file left to keep, and removes its folder.
  void EraseIfSpent(const std::string& root);

 private:
  void Insert(CommitLog log);
  void OnCheckpoint(const std::string& root, const CheckpointRecord& checkpoint);

  Term& term_;
  Publisher publisher_;
  std::map<std::string, CommitLog, std::less<>> logs_;  // By root.
  StringMap roots_by_name_;
};

// Of deleted tables that had this name. With several, the error tells their folders.
Result<const TableState*> OnlyDeleted(std::string_view name, const std::vector<const TableState*>& deleted);

}  // namespace tamp::controller
