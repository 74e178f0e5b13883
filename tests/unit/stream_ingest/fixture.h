#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "common/model/table_state.h"
#include "common/plugin/executor.h"
#include "common/stream/stream.h"
#include "plugins/stream_ingest/executor.h"
#include "tests/support/files.h"
#include "tests/unit/columnar/tables.h"

namespace tamp::test {

inline constexpr int64_t kRecordTime = 1'772'323'200'000;

struct FakeRecord {
  std::optional<std::string> value;
  std::optional<std::string> key;
  std::vector<std::pair<std::string, std::optional<std::string>>> headers;
};

// One partition of a topic, and the cluster that has it.
struct FakeLog {
  void Add(FakeRecord record) { records[offsets.end++] = std::move(record); }
  void AddValues(const Lines& values);
  void Expire(int64_t before);

  std::map<int64_t, FakeRecord> records;  // Other offsets are markers, or were compacted away.
  OffsetRange offsets;
  int records_per_poll = 7;
  std::function<void(int64_t offset)> on_record = [](int64_t /*offset*/) {};

  int64_t fails_from = INT64_MAX;  // From this offset on a poll gives `poll_error` or, if that is OK, nothing.
  Status poll_error;
  Status probe_error;
  Status describe_error;
};

// As MakeTable, for a table that reads the topic `events` with these settings. Its key is the columns k and k2.
DefinitionPtr StreamTable(const Lines& columns, const StringMap& settings = {}, std::string_view config = "{}");

// A table that the plugin fills from a FakeLog, and whose commits go through `Apply`.
class StreamedTable {
 public:
  explicit StreamedTable(const DefinitionPtr& definition);

  // These read from the position to `end`, by default the log's.
  Result<Proposal> Attempt(std::optional<int64_t> end = {});
  Proposal Read(std::optional<int64_t> end = {});

  // The steps of a read of any partition. Only Execute is safe from several threads.
  WorkOrder Order(const StreamRead& read);
  Result<Proposal> Execute(const WorkOrder& order, FakeLog& from);
  void Accept(const std::string& id, const Proposal& proposal);
  void Upload(std::string_view csv);

  std::filesystem::path index_folder() const { return work_.path() / "key-index"; }
  Lines LiveRows();  // In the order in which they were stored.
  Lines DeadLetters();
  int Files() const;
  std::string HaltDetail(HaltCause cause) const;

  FakeLog log;
  TableState state{.root = "root"};
  StreamPosition position;
  stream_ingest::Registries registries;
  int64_t memory_bytes = 64 << 20;
  std::atomic<bool> cancelled = false;
  std::atomic<bool> winding_down = false;
  std::atomic<int64_t> rows_indexed_again = 0;

 private:
  TempDir folder_;
  TempDir work_;
  std::shared_ptr<DeepStore> store_;
  std::shared_ptr<keys::IndexStore> indexes_;
  int attempts_ = 0;
  Lines segments_;
  Lines dead_letter_files_;
};

}  // namespace tamp::test
