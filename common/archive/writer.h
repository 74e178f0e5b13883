#pragma once

#include <deque>
#include <optional>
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

  // Where the prepared versions stand in the Delta log. With neither of these, they follow its head.
  struct Place {
    bool begins_anew = false;
    std::optional<int64_t> passed_at;  // The log starts at this later version, which an earlier leader wrote.
  };

  Status Prepare();
  Version VersionOf(delta::Entry entry) const;
  Status WritePrepared(DeepStore& store);
  Status SkipPublished(DeepStore& store);
  Result<bool> IsPublished(DeepStore& store, const Version& version) const;
  Result<Place> FindPlace(DeepStore& store) const;
  bool IsOwnEntry(int64_t version, std::string_view actions) const;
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
