#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tests/cluster/fixture.h"

namespace tamp::test {

// A row of the table `orders`, whose key is `id` and which has three partitions by it.
struct Order {
  int64_t id = 0;
  std::optional<int64_t> version;  // The comparison column.
  int64_t amount = 0;
  bool gone = false;
  int64_t serial = 0;  // Tells the row from all others.
  Instant time = March(10);

  auto operator<=>(const Order&) const = default;
};
void PrintTo(const Order& order, std::ostream* out);
using Orders = std::vector<Order>;

inline constexpr const char* kOrders = "orders_REALTIME";
inline constexpr const char* kCompaction = "UpsertCompactionTask";
inline constexpr const char* kCompactMerge = "UpsertCompactMergeTask";
inline constexpr const char* kKeyCount = "KeyCountTask";
inline constexpr int kOrderPartitions = 3;

// Every row that the file holds, whatever its standing.
Orders ReadOrders(DeepStore& store, const TableState& table, const Segment& segment);

class OrdersTest : public ClusterTest {
 protected:
  // A FULL upsert table with both compaction tasks, under a JSON merge patch.
  static DefinitionPtr OrdersTable(const std::string& patch = "{}");
  void Create(const std::string& patch = "{}") { Must(leader().tables.Create(OrdersTable(patch))); }
  const TableState& orders() { return *Must(leader().tables.ResolveOne(kOrders)); }
  int64_t count() { return CurrentSet(orders()).KeyCount(*orders().definition); }

  PendingLoad StartPut(const Orders& rows, const std::string& key = "");
  std::vector<std::string> Put(const Orders& rows) { return Must(Await(StartPut(rows))).segments; }
  // The task's name; empty if there was no work.
  std::string Start(const std::string& task_type, const std::optional<std::string>& minion_tag = {});
  void RunTask(const std::string& task_type);

  Orders RowsIn(const TableState& table, const Segment& segment) { return ReadOrders(*deep_store, table, segment); }
  // What a reader of the stores sees, sorted.
  Orders Visible();
};

}  // namespace tamp::test
