#include "plugins/key_count/plugin.h"
#include "plugins/merge_rollup/config.h"
#include "plugins/merge_rollup/plugin.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"

namespace tamp::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

DefinitionPtr KeyedBy(const std::vector<std::string>& key, const std::string& patch = "{}") {
  return Must(DefineTable(ClicksSchema(key), ClicksConfig({}, patch)));
}

class KeyPlanningTest : public testing::Test {
 protected:
  Plan Generate(const TaskPlugin& plugin, bool by_name = false) {
    return Must(plugin.Generate({table_, {}, unfinished_, ClusterConfig(), March(9), by_name}));
  }

  std::vector<std::string> SetsToCount(bool by_name = false) {
    std::vector<std::string> sets;
    for (const SubtaskSpec& subtask : Generate(*plugin_, by_name).subtasks) sets.push_back(subtask.reads_set);
    return sets;
  }

  Replacement& AddSet(const std::string& id, ReplacementState state) {
    return table_.replacements[id] = {.state = state, .whole_table = true, .segments = table_.segments, .keys = {id}};
  }

  void CountAt(int64_t version) {
    table_.keys.counted = true;
    table_.keys.audit = KeyAudit{.version = version};
  }

  std::shared_ptr<const TaskPlugin> plugin_ = key_count::MakePlugin();
  TableState table_{.definition = KeyedBy({"page"}), .segments = {{"a", SegmentOf("a", March(1), March(1))}}};
  std::vector<UnfinishedSubtask> unfinished_;
};

TEST_F(KeyPlanningTest, OnlyAKeyedTableIsCounted) {
  EXPECT_TRUE(plugin_->AppliesTo(*table_.definition));
  EXPECT_THAT(plugin_->Validate(*table_.definition, {}), IsOk());
  table_.definition = KeyedBy({});
  EXPECT_FALSE(plugin_->AppliesTo(*table_.definition));
  EXPECT_EQ(plugin_->Due(table_), Cadence::kNever);
  EXPECT_THAT(plugin_->Validate(*table_.definition, {}), FailsWith(Code::kInvalid, "primaryKeyColumns"));
  EXPECT_THAT(SetsToCount(/*by_name=*/true), IsEmpty());
}

TEST_F(KeyPlanningTest, AnUnknownCountIsDueAndIsPlannedOnce) {
  EXPECT_EQ(plugin_->Due(table_), Cadence::kWhenIdle);
  const Plan plan = Generate(*plugin_);
  ASSERT_EQ(plan.subtasks.size(), 1);
  EXPECT_EQ(plan.subtasks[0].reads_set, kFirstSet);
  EXPECT_THAT(plan.subtasks[0].segments, IsEmpty());

  unfinished_.push_back({"s", key_count::kTaskType, plan.subtasks.data()});
  EXPECT_THAT(SetsToCount(/*by_name=*/true), IsEmpty());
  EXPECT_THAT(Generate(*plugin_).warnings, ElementsAre(HasSubstr("being counted")));
}

TEST_F(KeyPlanningTest, AnEmptyTableNeedsNoCount) {
  table_.segments.clear();
  EXPECT_EQ(plugin_->Due(table_), Cadence::kNever);
  EXPECT_THAT(SetsToCount(/*by_name=*/true), IsEmpty());
  EXPECT_THAT(Generate(*plugin_).warnings, testing::IsEmpty());
}

TEST_F(KeyPlanningTest, AKnownCountIsAuditedAfterAChangeOrByName) {
  table_.keys.changed_at = 5;
  CountAt(5);
  EXPECT_THAT(SetsToCount(), IsEmpty());
  EXPECT_THAT(Generate(*plugin_).warnings, ElementsAre(HasSubstr("version 5")));
  EXPECT_THAT(SetsToCount(/*by_name=*/true), ElementsAre(kFirstSet));
  table_.keys.changed_at = 6;
  EXPECT_THAT(SetsToCount(), ElementsAre(kFirstSet));
  table_.keys.audit.reset();
  EXPECT_THAT(SetsToCount(), ElementsAre(kFirstSet));
  EXPECT_EQ(plugin_->Due(table_), Cadence::kNever);
}

TEST_F(KeyPlanningTest, StagedAndBackupSetsAreCountedButNotAudited) {
  CountAt(5);
  AddSet("counted", ReplacementState::kCompleted).keys.counted = true;
  AddSet("empty", ReplacementState::kInProgress).segments.clear();
  AddSet("partial", ReplacementState::kInProgress).whole_table = false;
  AddSet("reverted", ReplacementState::kReverted);
  EXPECT_EQ(plugin_->Due(table_), Cadence::kNever);
  EXPECT_THAT(SetsToCount(/*by_name=*/true), ElementsAre(kFirstSet));

  AddSet("backup", ReplacementState::kCompleted);
  AddSet("future", ReplacementState::kInProgress);
  EXPECT_EQ(plugin_->Due(table_), Cadence::kWhenIdle);
  EXPECT_THAT(SetsToCount(), ElementsAre("backup", "future"));
}

TEST_F(KeyPlanningTest, UpsertAndDedupTablesAreNotMerged) {
  const auto merge = merge_rollup::MakePlugin();
  const std::atomic<bool> cancelled = false;
  const auto store = Must(OpenDeepStore("unused"));
  for (const std::string kind : {"upsert", "dedup"}) {
    table_.definition = KeyedBy({"page"}, fmt::format(R"({{"tableType": "REALTIME", "{}Config": {{}}}})", kind));
    EXPECT_THAT(merge->Validate(*table_.definition, {}), FailsWith(Code::kInvalid, kind + " table"));
    EXPECT_THAT(Generate(*merge).skipped, ElementsAre(testing::Field(&Skip::detail, HasSubstr(kind + " table"))));
    EXPECT_THAT(merge->Execute({.definition = table_.definition}, {.store = *store, .cancelled = cancelled}).status(),
                FailsWith(Code::kInvalid, kind + " table"));
  }
}

TEST_F(KeyPlanningTest, AMergeChangesKeysOnlyThroughAKeyOrPartitionColumn) {
  using merge_rollup::MergeSettings;
  using merge_rollup::MergeType;
  const auto changing = [](const DefinitionPtr& table) {
    const std::map<std::string, MergeSettings> merges{{"concat", {}},
                                                      {"dedup", {.type = MergeType::kDedup}},
                                                      {"erase", {.erased_columns = {"page"}}},
                                                      {"rollup", {.type = MergeType::kRollup}},
                                                      {"round", {.round_to = Millis(1000)}}};
    std::vector<std::string> names;
    for (const auto& [name, settings] : merges) {
      if (merge_rollup::MayChangeKeys(*table, settings)) names.push_back(name);
    }
    return names;
  };
  const std::string by_n = R"({"tableIndexConfig": {"segmentPartitionConfig": {
      "columnPartitionMap": {"n": {"functionName": "Modulo", "numPartitions": 2}}}}})";
  EXPECT_THAT(changing(KeyedBy({"page"})), ElementsAre("erase"));
  EXPECT_THAT(changing(KeyedBy({"n"})), ElementsAre("rollup"));
  EXPECT_THAT(changing(KeyedBy({"ts"})), ElementsAre("round"));
  EXPECT_THAT(changing(KeyedBy({"ts"}, by_n)), ElementsAre("rollup", "round"));
  EXPECT_THAT(changing(KeyedBy({}, by_n)), IsEmpty());
}

}  // namespace
}  // namespace tamp::test
