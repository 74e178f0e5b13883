#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <ostream>
#include <string>
#include <vector>

#include "common/plugin/executor.h"
#include "tests/support/files.h"
#include "tests/support/results.h"

namespace tamp::test {

using Int128 = __int128_t;

// One cell, in a form too simple to be wrong. Booleans, timestamps (microseconds) and unscaled decimals are integers.
struct Value {
  enum class Kind : uint8_t { kNull, kInteger, kReal, kText, kList };

  Value() = default;
  Value(std::nullptr_t) {}
  Value(int value) : Value(Int128{value}) {}
  Value(int64_t value) : Value(Int128{value}) {}
  Value(Int128 value) : kind(Kind::kInteger), integer(value) {}
  Value(double value) : kind(Kind::kReal), real(value) {}
  Value(const char* value) : Value(std::string(value)) {}
  Value(std::string value) : kind(Kind::kText), text(std::move(value)) {}

  bool null() const { return kind == Kind::kNull; }
  // NaN equals NaN, and -0.0 differs from 0.0.
  bool operator==(const Value& other) const;

  Kind kind = Kind::kNull;
  Int128 integer = 0;
  double real = 0;
  std::string text;
  std::vector<Value> items;
};
Value List(std::vector<Value> items);
void PrintTo(const Value& value, std::ostream* out);

// Dimensions, metrics, then date-times, as a segment orders them.
using Row = std::vector<Value>;
using Rows = std::vector<Row>;

class MemoryStore final : public DeepStore {
 public:
  std::string Uri(std::string_view path) const override { return "memory/" + std::string(path); }
  Result<std::shared_ptr<FileReader>> Open(std::string_view path) override;
  Result<std::unique_ptr<FileWriter>> Create(std::string_view path) override;
  Status Delete(std::string_view path) override;
  Status Replace(std::string_view /*path*/, std::string_view /*bytes*/) override {
    return Internal("a merge replaces no file");
  }
  Result<StoredFile> Stat(std::string_view /*path*/) override { return Internal("a merge asks after no file"); }
  Result<Listing> List(std::string_view /*folder*/) override { return Internal("a merge lists no folder"); }
  Status DeleteFolder(std::string_view /*path*/) override { return Internal("a merge deletes no folder"); }

  std::mutex mutex;
  std::map<std::string, std::string, std::less<>> files;
  // Called once a file has appeared. Its error is what the writer is told.
  std::function<Status()> after_write = [] { return Status(); };
};

// `fields` are the members of a schema, and `config` is a JSON merge patch to a config whose time column is ts.
DefinitionPtr Define(std::string_view fields, std::string_view config = "{}");

// A table's files, and the means to merge them.
class TestTable {
 public:
  static constexpr const char* kRoot = "tables/events";

  explicit TestTable(DefinitionPtr table) : definition(std::move(table)) {}

  // Writes a segment under the current definition, with a row group for every `group_rows` rows.
  Segment Load(const Rows& rows, size_t group_rows = 1000);
  // `configs` are a subtask's. The level is "day", with buckets of a day, unless they say otherwise.
  Result<Proposal> Merge(const std::vector<Segment>& inputs, StringMap configs);
  Rows Read(const std::vector<Segment>& segments, const std::vector<std::string>& hidden_columns = {});
  std::vector<std::string> StoredColumns(const Segment& segment);

  DefinitionPtr definition;
  MemoryStore store;
  TempDir scratch;
  std::atomic<bool> cancelled = false;
  ExecutionContext context{.store = store, .scratch_dir = scratch.path(), .threads = 2, .cancelled = cancelled};

 private:
  int names_ = 0;
};

}  // namespace tamp::test
