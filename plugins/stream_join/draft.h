#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "plugins/stream_join/list_store.h"

namespace tamp::stream_join {

// A store with one attempt's changes laid over it in memory. The store is not changed, so an attempt that fails leaves
// it good, and a record that comes and goes within one attempt costs it nothing.
class Draft {
 public:
  using Visitor = std::function<Status(std::string_view key, const List& list)>;

  // No list of a side is older than `oldest`, and one with none has no list.
  Draft(ListStore& store, const Contents& contents, const BySide<std::optional<int64_t>>& oldest);

  // In ascending order: the times up to `last_time` at which `first`'s side and record key may have a list.
  Result<std::vector<int64_t>> FindTimes(const ListKey& first, int64_t last_time);
  // It lasts until that list is taken.
  Result<const List*> Get(const std::string& key);
  Status Append(const ListKey& key, Element element);
  // For a list that Get has given.
  void SetMatched(const std::string& key, size_t element);

  // The key of the side's oldest list.
  Result<std::optional<std::string>> Oldest(Side side);
  Result<List> Take(const std::string& key);

  ListFormat format() const { return store_.format(); }
  // About the memory that it holds.
  int64_t bytes() const { return bytes_; }
  int64_t CountChanges() const;
  Contents contents() const;
  // A list that is gone is visited as an empty one.
  Status VisitChanges(const Visitor& visit) const;
  Status VisitAll(const Visitor& visit);

 private:
  struct Entry {
    List list;
    Contents stored;  // What the store has under this key.
    bool changed = false;
  };
  struct StoredKeys {
    std::unique_ptr<KeyCursor> cursor;
    std::optional<std::string> next;
  };

  Result<Entry*> Load(const std::string& key);
  Status SkipLoaded(Side side);

  ListStore& store_;
  Contents stored_;
  BySide<std::optional<int64_t>> stored_from_;
  BySide<StoredKeys> stored_keys_;
  std::map<std::string, Entry, std::less<>> entries_;
  std::set<std::string_view> filled_;  // The keys of the entries whose lists are not empty.
  std::set<std::string> added_;        // The index keys of those that the store lacks.
  int64_t bytes_ = 0;
};

}  // namespace tamp::stream_join
