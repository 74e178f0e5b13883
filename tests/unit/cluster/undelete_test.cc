#include "common/catalog/layout.h"
#include "tests/cluster/orders.h"
#include "tests/unit/cluster/undeleting.h"

namespace tamp::test {
namespace {

using controller::RemovedSegment;
using controller::UndeleteResult;
using std::chrono::hours;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr controller::UndeleteLimits kOneByOne{.segments_per_load = 1};

auto LeftFor(const std::string& reason) { return Field(&RemovedSegment::reason, reason); }

class UndeleteTest : public OrdersTest {
 protected:
  Result<UndeleteResult> Undelete(std::string_view table, const controller::UndeleteLimits& limits = {},
                                  bool dry_run = false) {
    return AwaitUndelete(simulation, StartUndelete(leader(), table, March(10), limits, dry_run));
  }

  void Delete(const std::vector<std::string>& segments) { Must(leader().admin.DeleteSegments(orders(), segments, {})); }
  void Drop(const TableState& table) { Must(leader().admin.DeleteTables({&table}, {}, true)); }

  // Gives the path of its file.
  std::string PutAndDelete(const Orders& rows) {
    const std::string name = Put(rows).at(0);
    std::string path = layout::Child(orders().root, orders().segments.at(name).file);
    Delete({name});
    return path;
  }
};

TEST_F(UndeleteTest, SegmentsComeBackAsTheyWereAndMergeWithNewerOnes) {
  const std::string name = Load({{March(5, 1), "home", 2}});
  const Segment before = table().segments.at(name);
  Must(leader().admin.DeleteSegments(table(), {name}, {}));
  Load({{March(5, 2), "home", 3}});

  EXPECT_EQ(Must(Undelete("clicks", {}, /*dry_run=*/true)).rows, 1);
  EXPECT_FALSE(table().segments.contains(name));
  EXPECT_EQ(Must(Undelete("clicks")).rows, 1);
  EXPECT_EQ(table().segments.at(name).file, before.file);
  EXPECT_THAT(Must(Undelete("clicks")).segments, IsEmpty());
  MergeAll();
  EXPECT_THAT(StoredRows(), ElementsAre(Row{March(5), "home", 5}));
}

TEST_F(UndeleteTest, RowsLoseToEqualAndNewerOnesAndAreNeverMerged) {
  Create(R"({"upsertConfig": {"mode": "PARTIAL", "partialUpsertStrategies": {"amount": "INCREMENT"}}})");
  PutAndDelete({{0, 5, 1}, {3, 5, 1}, {6, 5, 1}, {9, 5, 1}, {12, {}, 1}, {15, 5, 1}, {18, 5, 1, true}});
  Put({{0, 6, 10}, {3, 5, 10}, {6, 4, 10}, {9, {}, 10}, {12, {}, 10}, {18, 4, 10}});

  EXPECT_EQ(Must(Undelete(kOrders)).rows, 3);
  EXPECT_EQ(Visible(), (Orders{{0, 6, 10}, {3, 5, 10}, {6, 5, 1}, {9, 5, 1}, {12, {}, 10}, {15, 5, 1}}));
  EXPECT_EQ(count(), 6);
}

TEST_F(UndeleteTest, DeleteKeepsOutOlderRowsOfLaterLoadsThoughItIsPastItsTtl) {
  Create(R"({"upsertConfig": {"deletedKeysTTL": 10}})");
  PutAndDelete({{0, 1}});
  PutAndDelete({{0, 2, 0, true}});
  Put({{3, 100}});

  Must(Undelete(kOrders, kOneByOne));
  EXPECT_EQ(Visible(), (Orders{{3, 100}}));
  EXPECT_EQ(orders().keys.Of(0).deletes.size(), 1);
  Put({{3, 101}});
  EXPECT_EQ(orders().keys.Of(0).deletes.size(), 0);
}

TEST_F(UndeleteTest, RowsStandAsTheyDidThoughTheDeleteColumnHasChanged) {
  Create();
  PutAndDelete({{0, 1}, {0, 2, 0, true}, {3, 1}});
  Must(leader().admin.UpdateTable(OrdersTable(R"({"upsertConfig": {"deleteRecordColumn": null}})"), true));
  Must(Undelete(kOrders));
  EXPECT_EQ(Visible(), (Orders{{3, 1}}));
}

TEST_F(UndeleteTest, TableThatIsNoLongerAnUpsertTableGetsOnlyTheLiveRows) {
  Create();
  PutAndDelete({{0, 1}, {0, 2}, {3, 1, 0, true}});
  Must(leader().admin.UpdateTable(OrdersTable(R"({"upsertConfig": null, "task": null})"), true));
  Must(Undelete(kOrders));
  Settle();
  EXPECT_EQ(Visible(), (Orders{{0, 2}}));
  EXPECT_EQ(count(), 1);
}

TEST_F(UndeleteTest, FilesThatAreGoneOrDamagedDoNotHoldUpTheOthers) {
  Create();
  Must(deep_store->Delete(PutAndDelete({{0, 1}})));
  const std::string damaged = PutAndDelete({{3, 1}});
  const std::string bytes = Must(deep_store->Read(damaged));
  Must(deep_store->Replace(damaged, "X" + bytes.substr(1)));
  PutAndDelete({{6, 1}});

  EXPECT_THAT(Must(Undelete(kOrders)).segments,
              UnorderedElementsAre(LeftFor("FILE_GONE"), LeftFor("FILE_DAMAGED"), LeftFor("")));
  EXPECT_EQ(Visible(), (Orders{{6, 1}}));
  Must(deep_store->Replace(damaged, bytes));
  Must(Undelete(kOrders));
  EXPECT_EQ(Visible(), (Orders{{3, 1}, {6, 1}}));
}

TEST_F(UndeleteTest, LoadThatFailsStopsThoseWhoseRowsWouldWinItsTies) {
  Create();
  PutAndDelete({{0, 1, 10}});
  PutAndDelete({{0, 1, 20}});
  minions.front().after_work = [left = 3](Result<Proposal>& result) mutable {
    if (left-- > 0) result = IoError("the disk is full");
  };
  EXPECT_THAT(Undelete(kOrders, kOneByOne), FailsWith(Code::kInternal, "the disk is full"));
  EXPECT_THAT(Visible(), IsEmpty());
  Must(Undelete(kOrders, kOneByOne));
  EXPECT_EQ(Visible(), (Orders{{0, 1, 20}}));
}

TEST_F(UndeleteTest, MinionThatMissesRowsCannotCommit) {
  Create();
  PutAndDelete({{0, 1}});
  minions.front().after_work = [](Result<Proposal>& result) { result = Proposal(); };
  EXPECT_THAT(Undelete(kOrders), FailsWith(Code::kInternal, "hold 1 valid rows, but the minion read 0"));
}

TEST_F(UndeleteTest, FileOutlastsItsPeriodWhileALoadWaitsForIt) {
  Create(R"({"segmentsConfig": {"deletedSegmentsRetentionPeriod": "1s"}})");
  const std::string file = PutAndDelete({{0, 1}});
  simulation.RunFor(Millis(100));
  minions.front().frozen = true;
  const PendingUndelete undelete = StartUndelete(leader(), kOrders, March(10));
  Settle();
  leader().retention.Run({orders().root});
  Settle();
  minions.front().frozen = false;
  Must(AwaitUndelete(simulation, undelete));
  EXPECT_EQ(Visible(), (Orders{{0, 1}}));

  simulation.Jump(hours(1));
  leader().retention.Run({orders().root});
  simulation.RunUntil([&] { return !Exists(file); });
}

TEST_F(UndeleteTest, DeletedUpsertTableComesBackWithItsSchemaAndTakesWrites) {
  Create();
  Put({{0, 1}, {1, 1}, {2, 1}});
  Put({{0, 2}, {1, 2, 0, true}});
  Drop(orders());
  Settle();

  EXPECT_TRUE(Must(Undelete("orders", {}, /*dry_run=*/true)).table_restored);
  EXPECT_EQ(leader().tables.Find(kOrders), nullptr);
  EXPECT_EQ(Must(Undelete("orders")).rows, 2);
  EXPECT_THAT(leader().admin.FindSchema("orders"), IsOk());
  Put({{0, 1}, {1, 1}, {2, 2}});
  EXPECT_EQ(Visible(), (Orders{{0, 2}, {2, 2}}));
  EXPECT_EQ(count(), 2);
}

TEST_F(UndeleteTest, DeletedTableWaitsForItsNameAndForASchemaThatFits) {
  Load({{March(5), "home", 2}});
  Drop(table());
  Must(leader().tables.Create(ClicksTable({})));
  EXPECT_THAT(Must(Undelete("clicks")).warnings, ElementsAre(testing::HasSubstr("an earlier table of this name")));
  Drop(table());

  Schema other = OrdersTable()->schema;
  other.name = "clicks";
  Must(leader().admin.PutSchema(other, true));
  EXPECT_THAT(Undelete("clicks"), FailsWith(Code::kConflict, "no longer fits"));
  Must(leader().admin.DeleteSchema("clicks"));
  EXPECT_EQ(Must(Undelete("clicks")).rows, 1);
  EXPECT_EQ(table().segments.size(), 1);
}

}  // namespace
}  // namespace tamp::test
