#include "plugins/distinct_values/seen_cache.h"

#include <algorithm>

namespace tamp::distinct_values {

bool SeenCache::Contains(const std::string& table, std::string_view tuple) {
  const std::scoped_lock lock(mutex_);
  const auto found = tables_.find(table);
  return found != tables_.end() && Touch(found->second, tuple);
}

int64_t SeenCache::Add(const std::string& table, std::string tuple, const Limits& limits) {
  const std::scoped_lock lock(mutex_);
  if (Table& own = tables_[table]; !Touch(own, tuple)) {
    bytes_ += std::ssize(tuple) + kEntryBytes;
    const auto entry = own.entries.insert(own.entries.end(), {std::move(tuple), ++uses_});
    own.places.emplace(entry->tuple, entry);
  }
  return EvictBeyond(table, limits);
}

int64_t SeenCache::Shrink(const std::string& table, const Limits& limits) {
  const std::scoped_lock lock(mutex_);
  return EvictBeyond(table, limits);
}

bool SeenCache::Touch(Table& table, std::string_view tuple) {
  const auto place = table.places.find(tuple);
  if (place == table.places.end()) return false;
  place->second->used_at = ++uses_;
  table.entries.splice(table.entries.end(), table.entries, place->second);
  return true;
}

int64_t SeenCache::EvictBeyond(const std::string& table, const Limits& limits) {
  const auto oldest_use = [](const auto& entry) { return entry.second.entries.front().used_at; };
  for (int64_t evicted = 0;; ++evicted) {
    if (const auto own = tables_.find(table); own != tables_.end() && std::ssize(own->second.entries) > limits.tuples) {
      EvictOldest(own);
    } else if (bytes_ > limits.bytes) {
      EvictOldest(std::ranges::min_element(tables_, {}, oldest_use));
    } else {
      return evicted;
    }
  }
}

void SeenCache::EvictOldest(Tables::iterator table) {
  auto& [entries, places] = table->second;
  bytes_ -= std::ssize(entries.front().tuple) + kEntryBytes;
  places.erase(entries.front().tuple);
  entries.pop_front();
  if (entries.empty()) tables_.erase(table);
}

}  // namespace tamp::distinct_values
