#include "common/model/table_state.h"

#include "common/catalog/records.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"

namespace tamp::test {
namespace {

class ApplyTest : public testing::Test {
 protected:
  ApplyTest() { Must(Apply(table, {.operation = Operation::kDefine, .definition = ClicksTable({})})); }

  Commit Load(const std::string& name, std::optional<int32_t> partition = {}) {
    Commit commit{.operation = Operation::kLoad, .added = {SegmentOf(name, March(1), March(1))}};
    commit.added[0].partition = partition;
    AssignRowIds(table, commit);
    return commit;
  }

  static Commit Rewrite(std::vector<std::string> inputs, const std::string& output) {
    return {.operation = Operation::kRewrite,
            .added = {SegmentOf(output, March(1), March(1))},
            .removed = std::move(inputs)};
  }

  void ExpectRefused(const Commit& commit, const std::string& why) {
    const std::string before = Encode(table);
    EXPECT_THAT(Apply(table, commit), FailsWith(Code::kConflict, why));
    EXPECT_EQ(Encode(table), before);
  }

  TableState table;
};

TEST_F(ApplyTest, LoadsTakeAscendingRowIdsWithinTheirPartition) {
  Must(Apply(table, Load("a", 0)));
  Must(Apply(table, Load("b", 1)));
  Must(Apply(table, Rewrite({"a"}, "m")));
  Must(Apply(table, Load("c", 0)));
  EXPECT_EQ(table.segments.at("b").first_row_id, 0);
  EXPECT_EQ(table.segments.at("c").first_row_id, 10);
  EXPECT_EQ(table.segments.at("m").first_row_id, std::nullopt);
  EXPECT_EQ(table.version, 4);
}

TEST_F(ApplyTest, RowIdsAreNeverGivenTwice) {
  const Commit stale = Load("a");
  Must(Apply(table, Load("b")));
  ExpectRefused(stale, "must start at id 10");
}

TEST_F(ApplyTest, CommitOnInputsThatAreGoneIsRefused) {
  Must(Apply(table, Load("a")));
  Must(Apply(table, Load("b")));
  ExpectRefused(Rewrite({"a", "a"}, "twice"), "segment a");
  Must(Apply(table, Rewrite({"a"}, "first")));
  ExpectRefused(Rewrite({"b", "a"}, "late"), "segment a is no longer");
}

TEST_F(ApplyTest, OnlyRemovedSegmentsAreCondemnedAndNoneComesBack) {
  Must(Apply(table, Load("a")));
  ExpectRefused({.condemned = {"a"}}, "not a removed one");
  Must(Apply(table, {.operation = Operation::kDelete, .removed = {"a"}}));
  ExpectRefused({.purged = {"a"}}, "not condemned");
  Must(Apply(table, {.condemned = {"a"}}));
  EXPECT_EQ(table.condemned, (StringMap{{"a", "a.parquet"}}));
  ExpectRefused(Load("a"), "has been used");
  Must(Apply(table, {.purged = {"a"}}));
  EXPECT_TRUE(table.condemned.empty());
}

TEST_F(ApplyTest, IdempotencyKeyLoadsOnce) {
  Commit first = Load("a");
  first.idempotency_key = "k";
  Must(Apply(table, first));
  Commit again = Load("b");
  again.idempotency_key = "k";
  ExpectRefused(again, "loaded already");
  EXPECT_EQ(table.FindReceipt("k")->rows, 10);
}

TEST_F(ApplyTest, DeletedTableTakesNoRows) {
  Must(Apply(table, {.operation = Operation::kDrop}));
  ExpectRefused(Load("a"), "deleted");
}

}  // namespace
}  // namespace tamp::test
