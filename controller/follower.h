#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/catalog/record_store.h"
#include "common/metastore/watcher.h"
#include "common/model/table_state.h"

namespace tamp::controller {

// A standby's copy of every table, which it keeps by applying each commit as the leader did. It only reads.
class Follower {
 public:
  Follower(EventLoop& loop, Stores stores);

  // Those that are not deleted, a moment behind the leader.
  std::vector<const TableState*> Named() const;

 private:
  using Versions = std::map<std::string, int64_t>;  // By root.
  struct News {
    std::optional<TableState> reloaded;  // Where the commits that follow the copy have been trimmed.
    std::vector<Commit> commits;
  };
  using View = std::map<std::string, News>;  // Every table, by root.

  static Result<News> ReadNews(const Stores& stores, const std::string& root, int64_t known, int64_t head);
  static Result<View> Read(const Stores& stores, const Versions& known, const Watch& watch);
  Watcher<View>::Read PrepareRead() const;
  void OnView(View view);
  void OnError(const Status& error);

  Stores stores_;
  std::map<std::string, TableState> tables_;  // By root.
  int failures_ = 0;                          // In a row.
  Watcher<View> watcher_;
};

}  // namespace tamp::controller
