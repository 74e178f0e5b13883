#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <set>

#include "tests/unit/key_index/fixture.h"

namespace tamp::test {
namespace {

constexpr int kPartitions = 3;

enum class Mode : uint8_t { kFull, kPartial, kDropsLate, kMarksLate, kDedup };

struct Row {
  int key = 0;
  std::optional<int> value;
  bool is_delete = false;
  int sum = 0;
  int serial = 0;

  // As it is stored. The last column says whether it came out of order.
  std::string Text(bool late) const {
    return fmt::format("{},{},{},{},{},{}", key, value ? std::to_string(*value) : "null", is_delete, sum, serial, late);
  }
};

DefinitionPtr TableFor(Mode mode, int ttl) {
  constexpr std::array kSettings{R"("mode": "FULL")",
                                 R"("mode": "PARTIAL", "partialUpsertStrategies": {"n": "INCREMENT"})",
                                 R"("dropOutOfOrderRecord": true)", R"("outOfOrderRecordColumn": "late")"};
  const std::string keys = mode == Mode::kDedup ? R"("dedupConfig": {})"
                                                : fmt::format(R"("upsertConfig": {{"comparisonColumns": ["v"],
      "deleteRecordColumn": "d", "deletedKeysTTL": {}, {}}})",
                                                              ttl, kSettings.at(static_cast<size_t>(mode)));
  return KeyedTable({"k:INT", "v:INT", "d:BOOLEAN", "n:INT", "serial:INT", "late:BOOLEAN"},
                    fmt::format(R"({{{}, "tableIndexConfig": {{"segmentPartitionConfig": {{"columnPartitionMap": {{
      "k": {{"functionName": "Modulo", "numPartitions": {}}}}}}}}}}})",
                                keys, kPartitions));
}

struct Model {
  // Gives the rows that are stored, by partition.
  std::map<int, Lines> Load(const std::vector<Row>& rows) {
    std::map<int, Lines> stored;
    std::set<int> touched;
    for (Row row : rows) {
      const int partition = row.key % kPartitions;
      touched.insert(partition);
      const auto old = valid.find(row.key);
      const bool wins = old == valid.end() || (mode != Mode::kDedup && row.value >= old->second.value);
      if (!wins && (mode == Mode::kDedup || mode == Mode::kDropsLate)) continue;
      if (wins && mode == Mode::kPartial && old != valid.end() && !old->second.is_delete && !row.is_delete) {
        row.sum += old->second.sum;
      }
      if (wins) valid[row.key] = row;
      largest[partition] = std::max(largest[partition], row.value);
      stored[partition].push_back(row.Text(!wins && mode == Mode::kMarksLate));
    }
    std::erase_if(valid, [&](const auto& entry) {
      const Row& row = entry.second;
      const int partition = row.key % kPartitions;
      return ttl > 0 && touched.contains(partition) && row.is_delete && row.value &&
             *row.value < *largest[partition] - ttl;
    });
    return stored;
  }

  Lines LiveRows() const {
    Lines rows;
    for (const auto& [key, row] : valid) {
      if (!row.is_delete) rows.push_back(row.Text(false));
    }
    std::ranges::sort(rows);
    return rows;
  }

  Mode mode = Mode::kFull;
  int ttl = 0;
  std::map<int, Row> valid;
  std::map<int, std::optional<int>> largest;
};

// TAMP_TEST_SEED picks another, to replay a failure or to look further.
int FirstSeed() {
  const char* chosen = std::getenv("TAMP_TEST_SEED");
  return chosen == nullptr ? 0 : static_cast<int>(ParseInteger(chosen).value());
}

class LoadPropertyTest : public testing::TestWithParam<int> {
 protected:
  int Below(int end) { return static_cast<int>(random_() % end); }
  Worker& AnyWorker() { return workers_.at(Below(4) == 0 ? 1 : 0); }

  std::vector<Row> RandomRows() {
    std::vector<Row> rows(1 + Below(Below(3) == 0 ? 2 : 24));
    for (Row& row : rows) {
      row = {Below(30), serial_ / 12 - Below(12), model_.mode != Mode::kDedup && Below(3) == 0, Below(9), ++serial_};
      if (Below(8) == 0) row.value.reset();
    }
    return rows;
  }

  WorkOrder Order(const std::vector<Row>& rows) {
    std::string csv = "k,v,d,n,serial,late\n";
    for (const Row& row : rows) csv += row.Text(model_.mode == Mode::kMarksLate && Below(2) == 0) + "\n";
    WorkOrder order = table_.Order(csv);
    order.configs["recordReader.prop.nullStringValue"] = "null";
    // The small one makes chunks of about four rows.
    table_.memory_bytes = Below(2) == 0 ? 6000 : 64 << 20;
    return order;
  }

  void Load() {
    const std::vector<Row> rows = RandomRows();
    const WorkOrder order = Order(rows);
    const Proposal proposal = Must(table_.Attempt(order, &AnyWorker()));
    table_.Accept(order, proposal);
    std::map<int, Lines> stored;
    int64_t count = 0;
    for (const Segment& segment : proposal.added) {
      stored[*segment.partition] = table_.StoredRows(segment);
      count += segment.rows;
    }
    EXPECT_EQ(stored, model_.Load(rows));
    EXPECT_EQ(proposal.rows.read, rows.size());
    EXPECT_EQ(proposal.rows.dropped, proposal.rows.read - count);
  }

  // It runs now or much later, and may be cancelled on its way. Either way it is refused.
  void AttemptInVain() {
    old_orders_.push_back(Order(RandomRows()));
    const size_t chosen = Below(3) == 0 ? Below(static_cast<int>(old_orders_.size())) : old_orders_.size() - 1;
    int reports_left = Below(12);
    table_.on_report = [&](std::string_view /*stage*/) { table_.cancelled = table_.cancelled || reports_left-- == 0; };
    const Result<Proposal> result = table_.Attempt(old_orders_[chosen], &AnyWorker());
    EXPECT_TRUE(result.ok() || result.status().code() == Code::kCancelled) << result.status().message();
    old_orders_.erase(old_orders_.begin() + static_cast<int64_t>(chosen));
    table_.on_report = [](std::string_view /*stage*/) {};
    table_.cancelled = false;
  }

  void RemoveOrCompact(bool remove) {
    const SegmentMap& segments = table_.state.segments;
    if (segments.empty()) return;
    const Segment segment = std::next(segments.begin(), Below(static_cast<int>(segments.size())))->second;
    if (!remove) return table_.Compact(segment);
    const Lines rows = table_.StoredRows(segment);
    std::erase_if(model_.valid, [&](const auto& entry) { return std::ranges::count(rows, entry.second.Text(false)); });
    model_.largest.erase(segment.partition.value_or(0));
    table_.Remove(segment);
  }

  void Harm(Worker& worker) {
    const int harm = Below(4);
    if (harm == 0) worker.Wipe();
    if (harm == 1) worker.Damage(Below(2) == 0 ? ".sst" : "");
    if (harm == 2 || Below(2) == 0) worker.Restart();
  }

  void Step() {
    const int choice = Below(20);
    if (choice < 9) return Load();
    if (choice < 12) return AttemptInVain();
    if (choice < 17) return RemoveOrCompact(choice < 14);
    if (choice < 19) return Harm(AnyWorker());
    model_.ttl = Below(3) * 4;
    table_.Redefine(TableFor(model_.mode, model_.ttl));
  }

  int64_t StoredDeletes() const {
    int64_t deletes = 0;
    for (const auto& [id, partition] : table_.state.keys.partitions) deletes += partition.deletes.size();
    return deletes;
  }

  int seed_ = FirstSeed() + GetParam();
  std::mt19937 random_{static_cast<uint32_t>(seed_)};
  Model model_{.mode = static_cast<Mode>(seed_ % 5), .ttl = seed_ % 2 * 3};
  LoadedTable table_{TableFor(model_.mode, model_.ttl)};
  std::array<Worker, 2> workers_{Worker(/*stale_allowance=*/5), Worker()};
  std::vector<WorkOrder> old_orders_;
  int serial_ = 0;
};

TEST_P(LoadPropertyTest, RowsAndCountsAreThoseOfAMapAfterEveryStep) {
  for (int step = 0; step < 50 && !HasFailure(); ++step) {
    SCOPED_TRACE(fmt::format("TAMP_TEST_SEED={}, step {}", seed_, step));
    ASSERT_NO_THROW(Step());
    const Lines expected = model_.LiveRows();
    EXPECT_EQ(table_.LiveRows(), expected);
    EXPECT_EQ(table_.KeyCount(), expected.size());
    EXPECT_EQ(StoredDeletes(), model_.valid.size() - expected.size());
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, LoadPropertyTest, testing::Range(0, 10));

}  // namespace
}  // namespace tamp::test
