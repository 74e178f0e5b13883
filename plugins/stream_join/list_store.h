#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plugins/stream_join/list_format.h"

namespace tamp::stream_join {

// Which attempt's changes a store has last taken, and where they end in the changelog.
struct StoreMark {
  std::string attempt;
  int64_t end_offset = 0;
};

// A store's keys in order, as they were when it was made. It must not outlive the store.
class KeyCursor {
 public:
  virtual ~KeyCursor() = default;
  // Nothing after the last.
  virtual Result<std::optional<std::string>> Next() = 0;
};

// One partition's waiting lists, in RocksDB. It is a cache: a crash leaves an earlier whole state, or an error.
// PLAIN lists lie in the default column family, and HEADERS lists in a second. A PLAIN store that is opened as HEADERS
// gains the second, and each old list moves there when it is next read or written. For one thread at a time.
class ListStore {
 public:
  // Makes it if it is absent. Invalid for a HEADERS store that is wanted as PLAIN.
  static Result<std::unique_ptr<ListStore>> Open(const std::filesystem::path& folder, ListFormat wanted,
                                                 int64_t memory_bytes);
  virtual ~ListStore() = default;

  // Of what was really opened.
  virtual ListFormat format() const = 0;

  // A list that is absent is empty, and putting an empty one deletes it.
  virtual Result<List> Get(std::string_view key) = 0;
  virtual Status Put(std::string_view key, const List& list) = 0;
  // Adds the times, from `first`'s to `last_time`, at which that side and record key have a list.
  virtual Status FindTimes(const ListKey& first, int64_t last_time, std::vector<int64_t>& times) = 0;
  virtual Result<std::unique_ptr<KeyCursor>> KeysFrom(std::string_view key) = 0;

  // Nothing for a new store, and for one whose changes were cut short: the first Put takes the mark away.
  virtual Result<std::optional<StoreMark>> ReadMark() = 0;
  // Sets the mark, and writes everything out. Whatever follows the last call may be lost.
  virtual Status Save(const StoreMark& mark) = 0;
  // Whether RocksDB has given an error, or a list was damaged.
  virtual bool failed() const = 0;
};

// The same for any two lists of one side and record key but for its last eight bytes, which are their time.
std::string IndexKey(const ListKey& key);

}  // namespace tamp::stream_join
