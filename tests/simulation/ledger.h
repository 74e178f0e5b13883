#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "tests/cluster/orders.h"

namespace tamp::test {

// One file that a client sends until it is acknowledged. No other holds its page or its keys.
struct Upload {
  std::string key;
  Rows clicks;  // It has one of these two.
  Orders orders;
  bool acknowledged = false;
};

// All that was ever sent to the cluster, and so what its tables have to hold. The checks throw.
class Ledger {
 public:
  // The keys of the topic lie below this, and those of uploads from it on.
  static constexpr int64_t kFirstUploadedKey = 3000;

  void CheckClicks(const Rows& stored) const;
  void CheckOrders(const Orders& visible, const std::map<int32_t, StreamPosition>& positions) const;

  std::vector<Upload> uploads;
  std::array<Orders, kOrderPartitions> topic;  // Versions rise with offsets.
};

// Ends the run unless `holds`.
template <typename... Args>
void Require(bool holds, fmt::format_string<Args...> what, Args&&... args) {
  if (!holds) throw std::runtime_error(fmt::format(what, std::forward<Args>(args)...));
}

}  // namespace tamp::test
