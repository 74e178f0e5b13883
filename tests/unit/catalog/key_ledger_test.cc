#include "common/model/key_ledger.h"

#include "common/base/json.h"
#include "common/catalog/records.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"

namespace tamp::test {
namespace {

RowIds Ids(const std::vector<int64_t>& ids) { return RowIds::Of(ids); }

class KeyLedgerTest : public testing::Test {
 protected:
  void Define(const std::string& patch) {
    Schema schema = ClicksSchema({"page"});
    Must(Apply(table,
               {.operation = Operation::kDefine, .definition = Must(DefineTable(schema, ClicksConfig({}, patch)))}));
  }

  // Segment a holds rows 0 to 3. Segment b holds 4, which beat 0; 5, a delete that beat 1; and 6, which came late.
  void LoadTwoSegments() {
    Define(R"({"upsertConfig": {}})");
    Must(Apply(table, Load("a", 4, {{0, {.created = 4}}})));
    Must(Apply(table, Load("b", 3, {{0, {.deleted = 1, .superseded = Ids({0, 1, 6}), .deletes = Ids({5})}}})));
  }

  Commit Load(const std::string& name, int64_t rows, KeyChanges keys = {}) const {
    Commit commit{
        .operation = Operation::kLoad, .added = {SegmentOf(name, March(1), March(1), rows)}, .keys = std::move(keys)};
    AssignRowIds(table, commit);
    return commit;
  }

  static Commit Compact(std::vector<std::string> inputs, const RowIds& kept) {
    Commit commit{.operation = Operation::kRewrite,
                  .added = {SegmentOf("c", March(1), March(1), kept.size())},
                  .removed = std::move(inputs)};
    commit.added[0].kept_ids = kept;
    return commit;
  }

  Commit Delete(const std::string& name) const {
    return {.operation = Operation::kDelete, .removed = {name}, .keys = SignalsOfRemoval(table, {name})};
  }

  void ExpectRefused(const Commit& commit, const std::string& why) {
    const std::string before = Encode(table);
    EXPECT_THAT(Apply(table, commit), FailsWith(Code::kInternal, why));
    EXPECT_EQ(Encode(table), before);
  }

  int64_t count() const { return CurrentSet(table).KeyCount(*table.definition); }

  TableState table;
};

TEST_F(KeyLedgerTest, RowsSupersededDuringACompactionStayHiddenInItsOutput) {
  LoadTwoSegments();
  const Commit compaction = Compact({"a", "b"}, Ids({2, 3, 4, 5}));
  Must(Apply(table, Load("d", 1, {{0, {.superseded = Ids({3})}}})));
  const int64_t epoch = table.keys.Of(0).epoch;
  Must(Apply(table, compaction));

  EXPECT_EQ(HiddenPositions(table.segments.at("c"), table.keys), Ids({1, 3}));
  EXPECT_EQ(table.keys.Of(0).superseded, Ids({3}));
  EXPECT_EQ(table.keys.Of(0).epoch, epoch);
  EXPECT_EQ(count(), 3);
  EXPECT_EQ(Must(Decode<TableState>(Encode(table))).keys, table.keys);
}

TEST_F(KeyLedgerTest, RemovingASegmentLowersTheCountAndRevivesNothing) {
  LoadTwoSegments();
  Must(Apply(table, Delete("b")));
  EXPECT_EQ(count(), 2);
  EXPECT_EQ(HiddenPositions(table.segments.at("a"), table.keys), Ids({0, 1}));
  EXPECT_EQ(table.keys.Of(0).epoch, table.version);
  EXPECT_EQ(Load("d", 1).added[0].first_row_id, 7);
}

TEST_F(KeyLedgerTest, SignalsThatDisagreeWithTheRowsAreRefused) {
  LoadTwoSegments();
  ExpectRefused(Load("d", 2, {{0, {.created = 1}}}), "live rows change by 2");
  ExpectRefused(Load("d", 1, {{0, {.created = 1, .superseded = Ids({2})}}}), "live rows change by 0");
  ExpectRefused(Load("d", 1, {{0, {.created = 1, .superseded = Ids({8})}}}), "rows that do not exist");
  ExpectRefused(Load("d", 1, {{0, {.deletes = Ids({2})}}}), "its own valid rows");
  ExpectRefused(Load("d", 1), "live rows change by 1");
  ExpectRefused({.operation = Operation::kDelete, .removed = {"a"}}, "live rows change by -2");
}

TEST_F(KeyLedgerTest, ARewriteCannotLoseALiveRowOrInventOne) {
  LoadTwoSegments();
  ExpectRefused(Compact({"a"}, Ids({2})), "live rows change by -1");
  ExpectRefused(Compact({"a"}, Ids({2, 3, 4})), "did not read");
  Commit without_ids = Compact({"a"}, Ids({2, 3}));
  without_ids.added[0].kept_ids = {};
  ExpectRefused(without_ids, "one id for each row");
}

TEST_F(KeyLedgerTest, ATableWithNoIndexHasAWholeCountOrNone) {
  Define("{}");
  EXPECT_EQ(count(), 0);
  Must(Apply(table, Load("a", 4)));
  EXPECT_EQ(count(), kUntracked);
  Must(Apply(table, {.recount = Recount{.counts = {{0, 3}}}}));
  Must(Apply(table, Compact({"a"}, Ids({0, 1, 2}))));
  EXPECT_EQ(count(), 3);
  Define(
      R"({"tableIndexConfig": {"segmentPartitionConfig": {"columnPartitionMap": {"n": {"functionName": "Modulo", "numPartitions": 2}}}}})");
  EXPECT_EQ(count(), kUntracked);
  Must(Apply(table, Delete("c")));
  EXPECT_EQ(count(), 0);
}

TEST_F(KeyLedgerTest, StateFromBeforeCountingIsUntracked) {
  Define("{}");
  Must(Apply(table, Load("a", 4)));
  Must(Apply(table, {.recount = Recount{.counts = {{0, 4}}}}));
  Json record = Must(ParseJson(Encode(table)));
  record["formatVersion"] = 1;
  record["value"].erase("keys");
  table = Must(Decode<TableState>(DumpJson(record)));
  EXPECT_EQ(count(), kUntracked);
}

TEST_F(KeyLedgerTest, UpsertCannotBeSwitchedOnOrOffOverRows) {
  LoadTwoSegments();
  EXPECT_THAT(CheckKeysKept(table, *ClicksTable({})), FailsWith(Code::kInvalid, "could then show twice"));
  Must(Apply(table, Delete("a")));
  Must(Apply(table, Delete("b")));
  Define("{}");
  Must(Apply(table, Load("d", 2)));
  EXPECT_ANY_THROW(Define(R"({"upsertConfig": {}})"));
}

}  // namespace
}  // namespace tamp::test
