#include "tests/unit/undelete/fixture.h"

namespace tamp::test {
namespace {

class UndeleteApplyTest : public RemovalTest {
 protected:
  static Commit Undelete(const Keys& keys) { return {.operation = Operation::kUndelete, .undeleted = keys}; }
  static Commit Reload(const Keys& keys) { return {.operation = Operation::kLoad, .undeleted = keys}; }

  void ExpectRefused(const Commit& commit, const std::string& why) {
    const std::string before = Encode(table);
    EXPECT_THAT(Apply(table, commit), FailsWith(Code::kConflict, why));
    EXPECT_EQ(Encode(table), before);
  }
};

TEST_F(UndeleteApplyTest, SegmentsComeBackOnceAndWithFreshIdsIfTheyHadAny) {
  Load("a");
  Load("b");
  Load("c");
  Segment compacted = SegmentOf("compacted", March(9), March(9));
  compacted.kept_ids = RowIds::Range(10, 10);
  Segment merged = SegmentOf("merged", March(9), March(9));
  merged.merge_level = "day";
  merged.statistics = SharedText("[]");
  Append({.operation = Operation::kRewrite, .added = {compacted, merged}, .removed = {"b", "c"}});
  Delete({"a", "compacted", "merged"});

  ExpectRefused(Undelete({"a", "a"}), "no longer among the removed");
  ExpectRefused(Undelete({"a", "b"}), "b can no longer be undeleted");
  Append(Undelete({"a", "compacted", "merged"}));
  Load("d");
  EXPECT_EQ(table.segments.at("a").ids(), RowIds::Range(30, 10));
  EXPECT_EQ(table.segments.at("compacted").ids(), RowIds::Range(40, 10));
  EXPECT_EQ(table.segments.at("d").ids(), RowIds::Range(50, 10));
  merged.arrived_in = table.version - 1;
  EXPECT_EQ(table.segments.at("merged"), merged);
  ExpectRefused(Undelete({"a"}), "no longer among the removed");
}

TEST_F(UndeleteApplyTest, CondemnedSegmentStaysAway) {
  Load("a");
  Delete({"a"});
  Append({.condemned = {"a"}});
  ExpectRefused(Undelete({"a"}), "no longer among the removed");
}

TEST_F(UndeleteApplyTest, KeyCountBecomesUnknown) {
  Define("{}", {"page"});
  Load("a");
  Load("b");
  Delete({"a"});
  Append({.recount = Recount{.counts = {{0, 10}}}});
  Append(Undelete({"a"}));
  EXPECT_EQ(CurrentSet(table).KeyCount(*table.definition), kUntracked);
}

TEST_F(UndeleteApplyTest, UpsertSegmentComesBackOnlyThroughALoadWhichReplacesIt) {
  Define(kUpsert, {"page"});
  Load("a");
  Append({.operation = Operation::kDelete,
          .removed = {"a"},
          .keep_removed_for = std::chrono::days(30),
          .keys = SignalsOfRemoval(table, {"a"})});
  ExpectRefused(Undelete({"a"}), "only through a load");

  now = March(11);
  Append(Reload({"a"}));
  const RetiredSegment& retired = table.retired.at("a");
  const Millis rest_of_period = std::chrono::days(29);
  EXPECT_EQ(retired, (RetiredSegment{retired.segment, Operation::kLoad, March(11), rest_of_period, table.version}));
  ExpectRefused(Reload({"a"}), "can no longer be undeleted");
}

TEST_F(UndeleteApplyTest, KeyIndexCountsFileAndStreamSegmentsOfPartitionZeroTogether) {
  Define(kUpsert, {"page"});
  Commit load{.operation = Operation::kLoad,
              .added = {SegmentOf("file", now, now), SegmentOf("stream", now, now)},
              .keys = {{0, {.created = 20}}}};
  load.added[1].partition = 0;
  AssignRowIds(table, load);
  Append(load);
  EXPECT_EQ(table.segments.at("stream").first_row_id, 10);
}

TEST_F(UndeleteApplyTest, UploadRejoinsItsOwnSegmentsButNotALaterUploads) {
  const std::string first = Upload("day__0", "day");
  const std::string second = Upload("day__1", "day");
  Delete({"day__0"});
  Append(Undelete({first}));

  Delete({"day__0", "day__1"});
  now = March(11);
  const std::string later = Upload("day", "day");
  ExpectRefused(Undelete({second}), "can no longer be undeleted");
  Delete({"day"});
  ExpectRefused(Undelete({second}), "can no longer be undeleted");
  Append(Undelete({later}));
}

TEST_F(UndeleteApplyTest, UpsertUploadWaitsWhileALaterOneHasItsName) {
  Define(kUpsert, {"page"});
  const std::string first = Upload("day", "day");
  Delete({"day"});
  now = March(11);
  const std::string later = Upload("day", "day");
  ExpectRefused(Reload({first}), "in use again");
  Delete({"day"});
  ExpectRefused(Reload({later, first}), "in use again");
  Append(Reload({first}));
}

TEST_F(UndeleteApplyTest, ReplacementOutdatesTheTimesThatItSpans) {
  for (const int day : {2, 3, 4, 6}) Load(std::to_string(day), day);
  Delete({"2", "4", "6"});
  Stage("new", {"3"}, 5);
  Switch("new");
  Append({.forgotten = {"new"}});
  ExpectRefused(Undelete({"4"}), "can no longer be undeleted");
  Append(Undelete({"2", "6"}));
}

TEST_F(UndeleteApplyTest, KeyedTableNeverMixesTheSegmentsOfTwoVersions) {
  Define("{}", {"page"});
  Load("old", 1);
  Delete({"old"});
  Stage("abandoned", {}, 5);
  Append({.operation = Operation::kRevert, .set = "abandoned"});
  EXPECT_THAT(CheckCommit(table, Undelete({"old"})), IsOk());

  Stage("new", {}, 5);
  Switch("new");
  ExpectRefused(Undelete({"old"}), "can no longer be undeleted");
  const std::string key = table.segments.at("new").file;
  Delete({"new"});
  EXPECT_THAT(CheckCommit(table, Undelete({key})), IsOk());
  Append({.operation = Operation::kRevert, .set = "new"});
  ExpectRefused(Undelete({key}), "can no longer be undeleted");
}

TEST_F(UndeleteApplyTest, OtherTimeColumnOrNewKeysOutdateWhatWasRemoved) {
  Load("a");
  Delete({"a"});
  Define(R"({"segmentsConfig": {"timeColumnName": null}})");
  ExpectRefused(Undelete({"a"}), "can no longer be undeleted");

  Load("b");
  Delete({"b"});
  Define("{}", {"page"});
  EXPECT_THAT(CheckCommit(table, Undelete({"b"})), IsOk());
  Define(kUpsert, {"page"});
  ExpectRefused(Reload({"b"}), "can no longer be undeleted");
}

TEST_F(UndeleteApplyTest, TopicThatGrowsWhileAnUpsertTableIsEmptyOutdatesWhatWasRemoved) {
  Define(kUpsert, {"page"});
  Append({.positions = {{"topic", {{0, {}}, {1, {}}}}}});
  Load("a");
  Delete({"a"});
  Append({.positions = {{"topic", {{1, {.next_offset = 5}}}}}});
  EXPECT_THAT(CheckCommit(table, Reload({"a"})), IsOk());
  Append({.positions = {{"topic", {{2, {}}}}}});
  ExpectRefused(Reload({"a"}), "can no longer be undeleted");
}

TEST_F(UndeleteApplyTest, DeletedTableIsDefinedAgainBeforeItsCurrentSegmentsComeBack) {
  Load("a");
  Stage("staged", {}, 1);
  const std::string staged = table.replacements.at("staged").segments.at("staged").file;
  Append({.operation = Operation::kDrop, .removed = {"a"}});
  ExpectRefused(Undelete({"a"}), "was deleted");
  Define();
  ExpectRefused(Undelete({staged}), "can no longer be undeleted");
  Append(Undelete({"a"}));
  EXPECT_TRUE(table.segments.contains("a"));
}

}  // namespace
}  // namespace tamp::test
