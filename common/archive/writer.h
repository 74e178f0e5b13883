#pragma once

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "common/catalog/commit_log.h"
#include "common/delta/log.h"

namespace tamp::archive {

// Publishes one table's commits, in order. For each it writes the commit itself and any deletion vectors, and then
// the Delta version, which is what counts. Every file follows from the commits, so any number of writers, such as a
// deposed leader's and its successor's, may do the same work at once. For one thread at a time.
class Writer {
 public:
  explicit Writer(Backlog backlog);

  // They have to be durable in the metastore.
  void Add(std::vector<Commit> commits);
  // Blocks until all are published. After an error, the next call goes on from there.
  Status Flush(DeepStore& store);

  bool flushed() const { return log_begun_ && prepared_.empty() && commits_.empty(); }
  // The latest version that is known to be in the Delta log, or -1.
  int64_t published() const { return published_; }
  // After an error it may be ahead of `published`.
  const Publication& publication() const { return publication_; }

 private:
  struct Version {
    int64_t number = 0;
    std::string actions;
    std::vector<std::pair<std::string, std::string>> files;  // What goes before it: paths and bytes.
  };

  Status Prepare();
  Version VersionOf(delta::Entry entry) const;
  Status WritePrepared(DeepStore& store);
  Status SkipPublished(DeepStore& store);
  Result<bool> IsPublished(DeepStore& store, const Version& version) const;
  Result<bool> FollowsHead(DeepStore& store) const;
  Status WriteEntry(DeepStore& store, const Version& version) const;
  void MarkPublished(size_t count);
  std::string PathOf(std::string_view file) const;

  Publication publication_;
  bool log_begun_ = true;
  std::deque<Commit> commits_;
  std::deque<Version> prepared_;
  int64_t published_ = -1;
};

}  // namespace tamp::archive
