#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <random>

#include "plugins/merge_rollup/engine/merge.h"
#include "plugins/merge_rollup/engine/segment_inputs.h"
#include "tests/unit/merge_executor/model.h"

namespace tamp::test {
namespace {

using merge_rollup::Aggregation;
using merge_rollup::MergeSettings;
using merge_rollup::MergeType;
using namespace std::chrono_literals;
using namespace std::string_literals;

// A random table, with rows, settings and limits to match.
class Scenario {
 public:
  explicit Scenario(uint64_t seed) : random_(seed), table_(RandomTable()) {
    for (const FieldSpec& field : table_->schema.fields) {
      pools_.push_back(RandomPool(field));
      if (field.kind == FieldKind::kMetric) aggregations_[field.name] = RandomAggregation(field);
    }
  }

  const DefinitionPtr& table() const { return table_; }
  int64_t Below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }

  Rows RandomRows() {
    Rows rows(Below(Pick({3, 30, 120})));
    for (Row& row : rows) {
      for (const std::vector<Value>& pool : pools_) row.push_back(pool[Below(std::ssize(pool))]);
    }
    return rows;
  }

  MergeSettings RandomSettings() {
    MergeSettings settings{
        .level = "level",
        .type = Pick({MergeType::kConcat, MergeType::kRollup, MergeType::kRollup, MergeType::kDedup}),
        .bucket = Pick<Millis>({6h, 24h, 24h * 7, 24h * 7}),
        .max_rows_per_segment = Pick({7, 50, 1000, 1000}),
        .aggregations = aggregations_};
    if (table_->time_field() != nullptr && Below(3) > 0) settings.round_to = Pick<Millis>({1s, 1h, 7h, 24h, 24h * 3});
    for (const FieldSpec& field : table_->schema.fields) {
      if (field.name.ends_with("_dimension") && Below(6) == 0) settings.erased_columns.push_back(field.name);
    }
    return settings;
  }

  merge_rollup::Limits RandomLimits() {
    constexpr int64_t kPlenty = 1 << 30;
    const auto shelf = [this] { return Pick<int64_t>({0, 20'000, kPlenty}); };
    return {.threads = Pick({1, 2, 5}),
            .waiting_bytes = shelf(),
            .sort_bytes = Pick<int64_t>({20'000, 60'000, 200'000, kPlenty}),
            .row_group_bytes = Pick<int64_t>({4'000, kPlenty}),
            .shelf_bytes = shelf(),
            .passing_bytes = shelf(),
            .shared_text_bytes = Pick<int64_t>({0, 600, 8'000, kPlenty}),
            .least_copied_rows = Pick<int64_t>({1, 20, kPlenty}),
            .max_merged_runs = Pick<size_t>({2, 3, 8}),
            .max_divisions_per_batch = Pick<size_t>({1, 4, 64})};
  }

 private:
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }

  std::string RandomField(const std::string& name, const std::string& type, bool multi_value) {
    const std::string digits = fmt::format(R"(, "precision": {}, "scale": 2)", Pick({3, 30}));
    return fmt::format(R"({{"name": "{}", "dataType": "{}", "singleValueField": {}{}}})", name, type, !multi_value,
                       type == "BIG_DECIMAL" ? digits : "");
  }

  DefinitionPtr RandomTable() {
    const auto name = [this](int number, const char* kind) {
      return fmt::format("{:c}{}_{}", static_cast<char>('a' + Below(26)), number, kind);
    };
    std::vector<std::string> dimensions{R"({"name": "shard", "dataType": "INT"})"};
    std::vector<std::string> sorted;
    for (int i = Pick({0, 1, 2, 3, 7}); i > 0; --i) {
      const std::string type = Pick({"INT", "LONG", "FLOAT", "DOUBLE", "BIG_DECIMAL", "BOOLEAN", "TIMESTAMP", "STRING",
                                     "STRING", "STRING", "BYTES"});
      const std::string column = name(i, "dimension");
      const bool multi_value = type != "BIG_DECIMAL" && Below(4) == 0;
      dimensions.push_back(RandomField(column, type, multi_value));
      if (!multi_value && sorted.empty() && Below(4) == 0) sorted.push_back('"' + column + '"');
    }
    const bool timed = Below(8) > 0;
    std::vector<std::string> metrics;
    for (int i = Pick({0, 1, 2, 4}); i > 0; --i) {
      const char* type = Pick({"INT", "LONG", "FLOAT", "DOUBLE", "BIG_DECIMAL", timed ? "BYTES" : "LONG"});
      metrics.push_back(RandomField(name(i, "metric"), type, false));
    }
    const char* time =
        Pick({R"("LONG", "format": "1:MILLISECONDS:EPOCH")", R"("INT", "format": "EPOCH|MINUTES|5")",
              R"("LONG", "format": "1:NANOSECONDS:EPOCH")", R"("STRING", "format": "1:SECONDS:EPOCH")",
              R"("TIMESTAMP", "format": "TIMESTAMP")", R"("INT", "format": "SIMPLE_DATE_FORMAT|yyyyMMdd")",
              R"("STRING", "format": "SIMPLE_DATE_FORMAT|yyyy-MM-dd HH:mm|Asia/Kolkata")"});
    const char* partitions = R"(, "segmentPartitionConfig": {"columnPartitionMap":
                                   {"shard": {"functionName": "Modulo", "numPartitions": 3}}})";
    return Define(
        fmt::format(R"("dimensionFieldSpecs": [{}], "metricFieldSpecs": [{}],
                       "dateTimeFieldSpecs": [{{"name": "ts", "dataType": {}, "granularity": "1:DAYS"}}])",
                    Join(dimensions, ","), Join(metrics, ","), time),
        fmt::format(R"({{"segmentsConfig": {{"timeColumnName": {}}}, "tableIndexConfig": {{"sortedColumn": [{}]{}}}}})",
                    timed ? "\"ts\"" : "null", Join(sorted, ","), Below(3) == 0 ? partitions : ""));
  }

  Aggregation RandomAggregation(const FieldSpec& field) {
    if (field.type == DataType::kBytes || (table_->time_field() != nullptr && Below(3) == 0)) {
      return Pick({Aggregation::kFirstWithTime, Aggregation::kLastWithTime});
    }
    return Pick({Aggregation::kSum, Aggregation::kSum, Aggregation::kMin, Aggregation::kMax});
  }

  // Rows draw from a few values per column, so that many of them are equal.
  std::vector<Value> RandomPool(const FieldSpec& field) {
    const bool is_key = field.kind == FieldKind::kDimension;
    std::vector<Value> pool(is_key ? Pick({1, 2, 3, 3, 60}) : Pick({2, 8, 60}));
    const bool nullable = field.name != "shard" && Below(2) == 0;
    grid_step_ = Pick<int64_t>({0, 0, 1, 6, 1000});
    grid_steps_ = Pick<int64_t>({200, 60'000, 200'000});
    for (Value& value : pool) {
      if (nullable && Below(4) == 0) continue;
      value = field.multi_value ? List(std::vector<Value>(Below(4))) : RandomValue(field);
      for (Value& item : value.items) item = Below(8) == 0 ? Value() : RandomValue(field);
    }
    return pool;
  }

  Value RandomValue(const FieldSpec& field) {
    constexpr int64_t kDayMs = 86'400'000;
    if (field.kind == FieldKind::kDateTime) return TimeValue(field, 19'737 * kDayMs + Below(3 * kDayMs));
    if (field.name == "shard") return Below(5);
    if (field.type == DataType::kBoolean) return Below(2);
    if (field.type == DataType::kString || field.type == DataType::kBytes) {
      std::string text;
      for (int64_t parts = Below(4); parts > 0; --parts) {
        text += Pick({"a"s, "b"s, "\0"s, "seven77"s, "\u00e9"s, "\uffee"s, "\U0001F600"s, std::string(700, 'x')});
      }
      return text;
    }
    if (field.type == DataType::kFloat || field.type == DataType::kDouble) {
      // Quarters add up exactly, in any order.
      return Below(6) > 0 ? static_cast<double>(Below(41) - 20) / 4
                          : Pick<double>({-0.0, NAN, -NAN, INFINITY, -INFINITY});
    }
    const auto [low, high] = LimitsOf(field);
    if (grid_step_ > 0 && field.type != DataType::kBigDecimal) return Int128{(Below(grid_steps_) - 100) * grid_step_};
    const Int128 small = Below(4);
    return Pick<Int128>({small, small, -small, low + small, high - small, (Int128{random_()} << 30) % high});
  }

  std::mt19937_64 random_;
  DefinitionPtr table_;
  int64_t grid_step_ = 0;  // Unless it is 0, the integers of the pool in the making are its multiples.
  int64_t grid_steps_ = 0;
  std::vector<std::vector<Value>> pools_;
  std::map<std::string, Aggregation, std::less<>> aggregations_;
};

void ExpectSame(TestTable& table, const merge_rollup::MergeResult& result, const std::vector<ModelSegment>& expected,
                size_t input_rows) {
  ASSERT_EQ(result.segments.size(), expected.size());
  int64_t written = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Segment& segment = result.segments[i];
    const Rows rows = table.Read({segment});
    ASSERT_EQ(rows.size(), expected[i].rows.size()) << "segment " << i;
    for (size_t row = 0; row < rows.size(); ++row) {
      ASSERT_EQ(rows[row], expected[i].rows[row].values) << "segment " << i << ", row " << row;
    }
    EXPECT_EQ(segment.rows, std::ssize(rows));
    EXPECT_EQ(segment.time, expected[i].time);
    EXPECT_EQ(segment.partition, expected[i].partition);
    written += segment.rows;
  }
  EXPECT_EQ(result.rows.read, input_rows);
  EXPECT_EQ(result.rows.combined, result.rows.read - written);
}

// A table and its model, which take the same loads and merges.
class ModelledTable {
 public:
  explicit ModelledTable(Scenario& scenario) : scenario_(scenario), table_(scenario.table()) {}

  void Load(int64_t least_batch_rows, int64_t spread) {
    const Rows loaded = scenario_.RandomRows();
    segments_.push_back(table_.Load(loaded, least_batch_rows + scenario_.Below(spread)));
    for (const Row& row : loaded) rows_.push_back(NewRow(*scenario_.table(), row));
  }

  // Expects the two to agree.
  merge_rollup::MergeResult Merge(const MergeSettings& settings, int level) {
    const merge_rollup::MergeJob job{scenario_.table(), settings, TestTable::kRoot, std::to_string(level),
                                     scenario_.RandomLimits()};
    merge_rollup::SegmentInputs inputs(table_.store, TestTable::kRoot, segments_, scenario_.table());
    merge_rollup::MergeResult result = Must(merge_rollup::Merge(job, inputs, table_.context));
    const std::vector<ModelSegment> expected = ModelMerge(*scenario_.table(), settings, rows_);
    ExpectSame(table_, result, expected, rows_.size());
    EXPECT_TRUE(std::filesystem::is_empty(table_.scratch.path()));

    segments_ = result.segments;
    rows_.clear();
    for (const ModelSegment& segment : expected) rows_.insert(rows_.end(), segment.rows.begin(), segment.rows.end());
    return result;
  }

 private:
  Scenario& scenario_;
  TestTable table_;
  std::vector<Segment> segments_;
  std::vector<ModelRow> rows_;
};

// Merges twice, the second time with late rows. Returns the bytes that were spilled.
int64_t CheckScenario(uint64_t seed) {
  Scenario scenario(seed);
  ModelledTable table(scenario);
  int64_t spilled = 0;
  for (int level = 0; level < 2 && !testing::Test::HasFailure(); ++level) {
    for (int64_t files = 1 + scenario.Below(6); files > 0; --files) table.Load(10, 100);
    spilled += table.Merge(scenario.RandomSettings(), level).spilled_bytes;
  }
  return spilled;
}

// Concatenates segments whose rows mostly lie in one bucket. Returns the rows that were copied.
int64_t CheckCopying(uint64_t seed) {
  Scenario scenario(seed);
  ModelledTable table(scenario);
  int64_t copied = 0;
  for (int level = 0; level < 3 && !testing::Test::HasFailure(); ++level) {
    for (int64_t files = scenario.Below(4) + (level == 0 ? 1 : 0); files > 0; --files) table.Load(5, 60);
    const MergeSettings random = scenario.RandomSettings();
    const MergeSettings settings{
        .level = "level", .bucket = random.bucket, .max_rows_per_segment = random.max_rows_per_segment};
    copied += table.Merge(settings, level).copied_rows;
  }
  return copied;
}

TEST(MergeProperty, CopiedRowGroupsAgreeWithTheModel) {
  int scenarios_that_copied = 0;
  for (uint64_t seed = 1; seed <= 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    EXPECT_NO_THROW(scenarios_that_copied += static_cast<int>(CheckCopying(seed) > 0));
  }
  EXPECT_GT(scenarios_that_copied, 20);
}

// TAMP_TEST_SEED picks another first seed, to replay a failure or to look further.
TEST(MergeProperty, AgreesWithARowAtATimeModel) {
  constexpr uint64_t kScenarios = 150;
  const char* chosen = std::getenv("TAMP_TEST_SEED");
  const uint64_t first_seed = chosen == nullptr ? 1 : ParseInteger(chosen).value();
  int64_t spilled = 0;
  for (uint64_t seed = first_seed; seed < first_seed + kScenarios && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("TAMP_TEST_SEED={}", seed));
    EXPECT_NO_THROW(spilled += CheckScenario(seed));
  }
  EXPECT_GT(spilled, 0);
}

}  // namespace
}  // namespace tamp::test
