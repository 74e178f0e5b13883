#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "common/plugin/executor.h"

namespace tamp::distinct_values {

// The tuples that a minion has lately had acknowledged: an exact LRU for each table. Safe from any thread.
class SeenCache final : public LocalState {
 public:
  // What a tuple takes besides its own bytes.
  static constexpr int64_t kEntryBytes = 128;

  struct Limits {
    int64_t tuples = 0;  // Of the table.
    int64_t bytes = 0;   // Of all tables. Beyond it, the least recently used tuple of any table goes.
  };

  // A hit counts as a use.
  bool Contains(const std::string& table, std::string_view tuple);
  // These two return how many tuples they evicted.
  int64_t Add(const std::string& table, std::string tuple, const Limits& limits);
  int64_t Shrink(const std::string& table, const Limits& limits);

 private:
  struct Entry {
    std::string tuple;
    int64_t used_at = 0;
  };
  struct Table {
    std::list<Entry> entries;  // The least recently used first. There is always one.
    std::unordered_map<std::string_view, std::list<Entry>::iterator> places;
  };
  using Tables = std::map<std::string, Table>;

  bool Touch(Table& table, std::string_view tuple);
  int64_t EvictBeyond(const std::string& table, const Limits& limits);
  void EvictOldest(Tables::iterator table);

  std::mutex mutex_;
  Tables tables_;
  int64_t bytes_ = 0;
  int64_t uses_ = 0;
};

}  // namespace tamp::distinct_values
