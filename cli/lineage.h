#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/api_client.h"
#include "cli/retry.h"

namespace tamp::cli {

// Calls the lineage routes of one table, and tries again while the controller is unavailable. A call whose reply was
// lost counts as the success that it was.
class LineageClient {
 public:
  // `table` has its suffix.
  LineageClient(const ApiClient& api, std::string table, Patience patience)
      : api_(api), table_(std::move(table)), patience_(patience) {}

  // Oldest first, each with its `id` added.
  Result<Json> Entries() const;
  // IN_PROGRESS, COMPLETED or REVERTED; empty for an entry that the table does not have.
  Result<std::string> StateOf(const std::string& id) const;
  Result<std::vector<std::string>> CurrentSegments() const;

  // `to` holds at least one name, and only names that have never been used. Gives the entry's id.
  Result<std::string> Start(const std::vector<std::string>& from, const std::vector<std::string>& to) const;
  Status End(const std::string& id) const;
  Status Revert(const std::string& id, bool even_in_progress) const;

 private:
  // `route` is the rest of the path, and `query` is empty or starts with '&'.
  std::string Path(std::string_view route, std::string_view query = "") const;

  const ApiClient& api_;
  std::string table_;
  Patience patience_;
};

}  // namespace tamp::cli
