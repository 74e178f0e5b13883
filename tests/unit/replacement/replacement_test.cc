#include "common/model/replacement.h"

#include "common/base/json.h"
#include "controller/replacement_plan.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"

namespace tamp::test {
namespace {

using controller::CheckOutlives;
using controller::EntriesInTheWay;
using controller::PlanLineageExpiry;
using controller::SegmentsTaken;
using testing::ElementsAre;
using testing::IsEmpty;
using Names = std::vector<std::string>;

template <typename Map>
Names KeysOf(const Map& map) {
  Names names;
  names.reserve(map.size());
  for (const auto& [name, value] : map) names.push_back(name);
  return names;
}

Commit Stage(std::string id, Names from, Names to) {
  return {.operation = Operation::kStage,
          .set = std::move(id),
          .replace_from = std::move(from),
          .replace_to = std::move(to)};
}

Commit Switch(std::string id, Names kept) {
  return {.operation = Operation::kSwitch, .set = std::move(id), .replace_to = std::move(kept)};
}

Commit Revert(std::string id) { return {.operation = Operation::kRevert, .set = std::move(id)}; }

Commit Rewrite(Names inputs, const std::string& output) {
  return {
      .operation = Operation::kRewrite, .added = {SegmentOf(output, March(1), March(1))}, .removed = std::move(inputs)};
}

// The table starts with the segments a and b.
class ReplacementTest : public testing::Test {
 protected:
  explicit ReplacementTest(DefinitionPtr definition = ClicksTable({})) {
    Do({.operation = Operation::kDefine, .definition = std::move(definition)});
    Do(Upload("a"));
    Do(Upload("b"));
  }

  // In an upsert table each of its rows is a new key.
  Commit Upload(const std::string& name, int64_t rows = 10, const std::string& suffix = "") {
    Commit commit{.operation = Operation::kLoad, .added = {SegmentOf(name + suffix, March(1), March(1), rows)}};
    commit.added[0].uploaded_as = commit.uploaded_as = name;
    commit.added[0].created = now;
    commit.set = ReplacementAwaiting(table, name);
    if (table.config().indexes_keys()) commit.keys[0].created = rows;
    AssignRowIds(table, commit);
    return commit;
  }

  void Do(Commit commit) {
    commit.time = now;
    Must(Apply(table, commit));
  }

  void Replace(const std::string& id, Names from, const std::string& name, int64_t rows = 10) {
    Do(Stage(id, std::move(from), {name}));
    Do(Upload(name, rows));
    Do(Switch(id, {name}));
  }

  void ExpectRefused(const Commit& commit, Code code, const std::string& why) {
    const std::string before = Encode(table);
    EXPECT_THAT(Apply(table, commit), FailsWith(code, why));
    EXPECT_EQ(Encode(table), before);
  }

  Names Current() const { return KeysOf(table.segments); }

  TableState table;
  Instant now = March(1);
};

TEST_F(ReplacementTest, StagedSegmentsShowOnlyBetweenTheSwitchAndARevert) {
  Do(Stage("e", {"a"}, {"x", "y"}));
  Do(Upload("x"));
  ExpectRefused(Switch("e", {"x", "y"}), Code::kConflict, "'y' has not been uploaded");
  Do(Upload("y"));
  Do(Upload("c"));
  EXPECT_THAT(Current(), ElementsAre("a", "b", "c"));
  Do(Switch("e", {"x", "y"}));
  EXPECT_THAT(Current(), ElementsAre("b", "c", "x", "y"));
  EXPECT_THAT(table.retired, IsEmpty());
  Do(Revert("e"));
  EXPECT_THAT(Current(), ElementsAre("a", "b", "c"));
  EXPECT_THAT(KeysOf(table.retired), ElementsAre("x.parquet", "y.parquet"));
  ExpectRefused(Revert("e"), Code::kConflict, "reverted already");
}

TEST_F(ReplacementTest, ASwitchRetiresTheUploadsThatItLeavesOut) {
  Do(Stage("e", {"a"}, {"x", "y"}));
  Do(Upload("x"));
  Do(Upload("y"));
  ExpectRefused(Switch("e", {"z"}), Code::kInvalid, "not part of");
  Do(Switch("e", {"y"}));
  EXPECT_THAT(Current(), ElementsAre("b", "y"));
  EXPECT_THAT(KeysOf(table.retired), ElementsAre("x.parquet"));
}

TEST_F(ReplacementTest, StagingRefusesWhatIsMissingOrTaken) {
  ExpectRefused(Stage("e", {}, {}), Code::kInvalid, "both empty");
  ExpectRefused(Stage("e", {"c"}, {}), Code::kConflict, "'c' is not in the table");
  ExpectRefused(Stage("e", {"a", "a"}, {}), Code::kInvalid, "twice");
  ExpectRefused(Stage("e", {}, {"b"}), Code::kConflict, "'b' is in use");
  ExpectRefused(Stage("e", {}, {"../x"}), Code::kInvalid, "cannot name a segment");
  Do(Stage("e", {"a"}, {"x"}));
  ExpectRefused(Stage("f", {"a"}, {"y"}), Code::kConflict, "being replaced");
  ExpectRefused(Stage("f", {"b"}, {"x"}), Code::kConflict, "'x' is in use");
  ExpectRefused(Rewrite({"a", "b"}, "m"), Code::kConflict, "being replaced");
  ExpectRefused({.operation = Operation::kDelete, .removed = {"a"}}, Code::kConflict, "being replaced");
}

TEST_F(ReplacementTest, ABackupKeepsItsNamesUntilItIsForgotten) {
  Replace("e", {"a"}, "x");
  ExpectRefused(Upload("a"), Code::kConflict, "belongs to lineage entry e");
  Do({.forgotten = {"e"}});
  EXPECT_THAT(KeysOf(table.retired), ElementsAre("a.parquet"));
  ExpectRefused(Revert("e"), Code::kNotFound, "no lineage entry");
  Do(Upload("a"));
}

TEST_F(ReplacementTest, AnUploadThatOutlastsItsEntryNeverJoinsTheTable) {
  Do(Stage("e", {"a"}, {"x"}));
  const Commit begun_in_time = Upload("x");
  Do(Revert("e"));
  ExpectRefused(begun_in_time, Code::kConflict, "no longer in progress");
  ExpectRefused(Upload("x"), Code::kConflict, "which was reverted");
}

TEST_F(ReplacementTest, ARevertNeverLeavesRowsOfBothVersions) {
  Replace("e", {"a"}, "x");
  Replace("f", {"b"}, "y");
  Do(Rewrite({"x"}, "m"));
  ExpectRefused(Revert("e"), Code::kConflict, "x has since been merged");
  Do(Upload("y", 10, "__1"));
  ExpectRefused(Revert("f"), Code::kConflict, "a later upload");
}

TEST_F(ReplacementTest, EachUploadPutsOffTheRevertOfAStagedEntry) {
  Do(Stage("e", {"a"}, {"x", "y"}));
  EXPECT_THAT(PlanLineageExpiry(table, {}, March(2)).reverted, IsEmpty());
  EXPECT_THAT(PlanLineageExpiry(table, {}, March(2, 0, 1)).reverted, ElementsAre("e"));
  now = March(1, 12);
  Do(Upload("x"));
  EXPECT_THAT(PlanLineageExpiry(table, {}, March(2, 12)).reverted, IsEmpty());
  EXPECT_THAT(PlanLineageExpiry(table, {}, March(3)).reverted, ElementsAre("e"));
  EXPECT_THAT(PlanLineageExpiry(table, {"e"}, March(3)).reverted, IsEmpty());
}

TEST_F(ReplacementTest, EntriesAreForgottenByTheTimeSinceTheirLastStep) {
  Do(Stage("switched", {"a"}, {}));
  Do(Stage("undone", {"b"}, {}));
  now = March(5);
  Do(Switch("switched", {}));
  Do(Revert("undone"));
  EXPECT_THAT(PlanLineageExpiry(table, {}, March(5, 4)).forgotten, IsEmpty());
  EXPECT_THAT(PlanLineageExpiry(table, {}, March(6)).forgotten, ElementsAre("switched"));
  EXPECT_THAT(PlanLineageExpiry(table, {}, March(6, 1)).forgotten, ElementsAre("switched", "undone"));
}

TEST_F(ReplacementTest, OnlyEntriesThatShareANameAreInTheWay) {
  Do(Stage("e", {"a"}, {"x"}));
  Do(Stage("f", {"b"}, {"y"}));
  EXPECT_THAT(EntriesInTheWay(table, Stage("g", {}, {"z"})), IsEmpty());
  EXPECT_THAT(EntriesInTheWay(table, Stage("g", {"a"}, {"z"})), ElementsAre("e"));
  EXPECT_THAT(EntriesInTheWay(table, Stage("g", {}, {"y"})), ElementsAre("f"));
}

TEST_F(ReplacementTest, ARevertEndsOnlyTheSubtasksOfItsEntry) {
  Do(Stage("e", {"a"}, {"x"}));
  EXPECT_THAT(SegmentsTaken(table, Revert("e")), IsEmpty());
  EXPECT_THAT(CheckOutlives({.named = NamedUpload{"x", "e"}}, table, Revert("e")),
              FailsWith(Code::kConflict, "reverted"));
  EXPECT_THAT(CheckOutlives({.named = NamedUpload{"c"}}, table, Revert("e")), IsOk());
  EXPECT_THAT(CheckOutlives({}, table, Stage("f", {"b"}, {})), IsOk());
  Do(Upload("x"));
  Do(Switch("e", {"x"}));
  EXPECT_THAT(SegmentsTaken(table, Revert("e")), ElementsAre("x"));
}

class UpsertReplacementTest : public ReplacementTest {
 protected:
  UpsertReplacementTest() : ReplacementTest(Definition()) {}

  static DefinitionPtr Definition() {
    Schema schema = ClicksSchema();
    Json document = Must(ParseJson(schema.document));
    document["primaryKeyColumns"] = Json::array({"page"});
    return Must(DefineTable(Must(ParseSchema(document)),
                            ClicksConfig({}, R"({"task": null, "upsertConfig": {"mode": "FULL"}})")));
  }

  int64_t Keys(std::string_view set = "") const {
    const std::optional<SetView> view = FindSet(table, set);
    return view ? view->KeyCount(*table.definition) : kUntracked;
  }
};

TEST_F(UpsertReplacementTest, EachSetHasRowIdsAndACountOfItsOwn) {
  ExpectRefused(Stage("e", {"a"}, {"x"}), Code::kConflict, "replaced whole");
  Do(Stage("e", {"a", "b"}, {"x", "y"}));
  ExpectRefused(Upload("c"), Code::kConflict, "is being replaced");
  Do(Upload("x", 3));
  Do(Upload("y", 4));
  EXPECT_EQ(Keys(), 20);
  EXPECT_EQ(Keys("e"), 7);
  ExpectRefused(Switch("e", {"y"}), Code::kConflict, "cannot leave out");
  Do(Switch("e", {"x", "y"}));
  EXPECT_EQ(table.segments.at("x").first_row_id, 0);
  EXPECT_EQ(Keys(), 7);
  EXPECT_EQ(Keys(kFirstSet), 20);
  Do(Revert("e"));
  Do(Upload("c", 1));
  EXPECT_EQ(table.segments.at("c").first_row_id, 20);
  EXPECT_EQ(Keys(), 21);
}

TEST_F(UpsertReplacementTest, RevertsGoNewestFirstAndNeverLoseALoad) {
  Replace("e", {"a", "b"}, "x", 3);
  Do(Upload("c", 1));
  Replace("f", {"x", "c"}, "y", 5);
  ExpectRefused(Revert("e"), Code::kConflict, "replaced again, by lineage entry f");
  Do(Revert("f"));
  EXPECT_EQ(Keys(), 4);
  ExpectRefused(Revert("e"), Code::kConflict, "a revert would lose them");
}

TEST_F(UpsertReplacementTest, SubtasksEndWithTheSetThatTheyWorkOn) {
  EXPECT_THAT(CheckOutlives({}, table, Stage("e", {"a", "b"}, {})), FailsWith(Code::kConflict, "is being replaced"));
  Replace("e", {"a", "b"}, "x");
  const Subtask counts_backup{.spec = {.reads_set = kFirstSet}};
  const Subtask counts_current{.spec = {.reads_set = "e"}};
  EXPECT_THAT(CheckOutlives(counts_backup, table, Revert("e")), IsOk());
  EXPECT_THAT(CheckOutlives(counts_backup, table, {.forgotten = {"e"}}), FailsWith(Code::kConflict, "no longer kept"));
  EXPECT_THAT(CheckOutlives(counts_current, table, Revert("e")), FailsWith(Code::kConflict, "no longer kept"));
  EXPECT_THAT(CheckOutlives(counts_current, table, {.forgotten = {"e"}}), IsOk());
}

}  // namespace
}  // namespace tamp::test
