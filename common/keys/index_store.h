#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/plugin/executor.h"

namespace tamp::keys {

class IndexDb;
class IndexFolder;

// What it took to bring some partitions of an index up to an order.
struct CatchUpCost {
  int64_t rebuilt_partitions = 0;
  int64_t rows_read = 0;
};

struct IndexSettings {
  std::string folder;
  int64_t memory_bytes = 0;  // For all the indexes together.
  std::chrono::seconds keep_unused = std::chrono::days(3);
  int64_t stale_allowance = 100'000;  // So many stale entries in a partition are never worth a rebuild.
  std::function<void(const WorkOrder&, const CatchUpCost&)> on_catch_up = [](auto&&...) {};
};

// The one partition that an attempt reads and changes, or nothing if it may touch any.
using Lane = std::optional<int32_t>;

// A place in an index's folder that no other lane uses.
std::filesystem::path LaneFolder(const std::filesystem::path& index_folder, std::string_view name, Lane lane);

// An index whose lane one attempt has to itself. Attempts in other lanes use it meanwhile.
struct HeldIndex {
  IndexFolder& folder;
  IndexDb& db;
  const IndexSettings& settings;
  Lane lane;
};

// A minion's key indexes: one for each set of segments that it has lately loaded into. They are a cache, which may be
// deleted or damaged at any time. Safe from any thread.
class IndexStore {
 public:
  explicit IndexStore(IndexSettings settings);
  ~IndexStore();

  // Waits until no other attempt holds that lane of the order's index, and runs `work` with it. If the index fails, it
  // is thrown away and `work` runs again from its start.
  Status Use(const WorkOrder& order, const ExecutionContext& context, const std::function<Status(HeldIndex)>& work,
             Lane lane = {});

  // Deletes the indexes that have gone unused for too long, and those of another format.
  void DeleteUnused();

 private:
  class Shelf;
  std::unique_ptr<Shelf> shelf_;
};

// `Use` on the context's store or, if it has none, on one in the scratch folder.
Status WithIndex(const WorkOrder& order, const ExecutionContext& context, const std::function<Status(HeldIndex)>& work,
                 Lane lane = {});

}  // namespace tamp::keys
