#include <future>

#include "tests/unit/key_index/fixture.h"

namespace tamp::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

// It sums the column n, so a row that is applied twice or missed shows.
DefinitionPtr Sums(std::string_view more = "", const std::string& n_column = "n:INT") {
  return KeyedTable({"k:INT", "v:LONG", n_column}, fmt::format(R"({{"upsertConfig": {{"mode": "PARTIAL",
      "comparisonColumns": ["v"], "partialUpsertStrategies": {{"n": "INCREMENT"}}}} {}}})",
                                                               more));
}

std::string Ones(int keys) {
  std::string csv = "k,v,n\n";
  for (int key = 0; key < keys; ++key) csv += fmt::format("{},1,1\n", key);
  return csv;
}

int64_t FoldersIn(const fs::path& path) { return std::distance(fs::directory_iterator(path), {}); }

class KeyIndexTest : public testing::Test {
 protected:
  void ExpectEverySum(int keys, int sum) {
    EXPECT_THAT(table_.LiveRows(),
                testing::AllOf(testing::SizeIs(keys), testing::Each(testing::EndsWith(fmt::format(",1,{}", sum)))));
    EXPECT_EQ(table_.KeyCount(), keys);
  }

  LoadedTable table_{Sums()};
  Worker worker_;
};

TEST_F(KeyIndexTest, AWarmIndexReadsNoSegmentEvenAfterARestartOrACompaction) {
  table_.Load(Ones(10), &worker_);
  table_.Load(Ones(10), &worker_);
  worker_.Restart();
  for (const auto& [name, segment] : SegmentMap(table_.state.segments)) table_.Compact(segment);
  table_.Load(Ones(10), &worker_);
  EXPECT_THAT(worker_.TakeCost(), FieldsAre(0, 0));
  ExpectEverySum(10, 3);
}

TEST_F(KeyIndexTest, AnIndexReadsOnlyTheValidRowsThatItMissed) {
  table_.Load(Ones(10), &worker_);
  table_.Load(Ones(3), nullptr);
  table_.Load(Ones(3), nullptr);
  table_.Load("k,v,n\n2,1,1\n9,1,1\n", &worker_);
  EXPECT_THAT(worker_.TakeCost(), FieldsAre(0, 3));
  EXPECT_THAT(table_.LiveRows(), testing::IsSupersetOf({"2,1,4", "9,1,2"}));
}

TEST_F(KeyIndexTest, AnIndexThatIsTooFarBehindIsRebuilt) {
  table_.Load(Ones(5), &worker_);
  table_.Load(Ones(5), &worker_);
  for (size_t i = 0; i < PartitionKeys::kMaxLoadMarks; ++i) table_.Load(Ones(5), nullptr);
  table_.Load(Ones(5), &worker_);
  EXPECT_THAT(worker_.TakeCost(), FieldsAre(1, 5));
  ExpectEverySum(5, PartitionKeys::kMaxLoadMarks + 3);
}

TEST_F(KeyIndexTest, AnIndexOfMostlyStaleEntriesIsRebuilt) {
  table_.Load(Ones(2000), &worker_);
  const Segment large = table_.state.segments.begin()->second;
  table_.Load(Ones(2), &worker_);
  table_.Remove(large);
  table_.Load(Ones(2), &worker_);
  table_.Load(Ones(2), &worker_);
  EXPECT_THAT(worker_.TakeCost(), FieldsAre(1, 2));
  ExpectEverySum(2, 4);
}

TEST_F(KeyIndexTest, AChangeOfTheCarriedColumnsRebuildsIt) {
  table_.Load("k,v,n\n1,1,2147483647\n", &worker_);
  table_.Redefine(Sums("", "n:LONG"));
  table_.Load("k,v,n\n1,1,1\n", &worker_);
  EXPECT_THAT(worker_.TakeCost(), FieldsAre(1, 1));
  EXPECT_THAT(table_.LiveRows(), ElementsAre("1,1,2147483648"));
}

TEST_F(KeyIndexTest, OnlyThePartitionsOfTheFileAreRebuilt) {
  table_.Redefine(Sums(R"(, "tableIndexConfig": {"segmentPartitionConfig": {"columnPartitionMap": {
      "k": {"functionName": "Modulo", "numPartitions": 4}}}})"));
  table_.Load(Ones(20), nullptr);
  table_.Load(Ones(1), &worker_);
  EXPECT_THAT(worker_.TakeCost(), FieldsAre(1, 5));
}

TEST_F(KeyIndexTest, AnAttemptThatIsNotCommittedLeavesNoTrace) {
  table_.Load(Ones(4), &worker_);
  Must(table_.Attempt(table_.Order(Ones(9)), &worker_));
  table_.Load(Ones(4), &worker_);
  EXPECT_THAT(worker_.TakeCost(), FieldsAre(0, 0));
  ExpectEverySum(4, 2);
}

TEST_F(KeyIndexTest, AnIndexWipedHalfwayThroughAFileIsRebuiltInTheSameAttempt) {
  table_.memory_bytes = 1 << 20;
  table_.Load(Ones(3000), &worker_);
  int reports = 0;
  table_.on_report = [&](std::string_view /*stage*/) {
    if (++reports == 2) worker_.Wipe();
  };
  table_.Load(Ones(3000), &worker_);
  EXPECT_THAT(worker_.TakeCost(), FieldsAre(1, 3000));
  ExpectEverySum(3000, 2);
}

TEST_F(KeyIndexTest, ADamagedIndexIsRebuiltInTheSameAttempt) {
  table_.Load(Ones(50), &worker_);
  int loads = 1;
  for (const char* extension : {".sst", ""}) {
    table_.Load(Ones(50), &worker_);
    worker_.Restart();
    worker_.Damage(extension);
    table_.Load(Ones(50), &worker_);
    EXPECT_THAT(worker_.TakeCost(), FieldsAre(1, 50));
    ExpectEverySum(50, loads += 2);
  }
}

TEST_F(KeyIndexTest, AnAttemptWaitsForTheIndexUntilItIsCancelled) {
  const WorkOrder second = table_.Order(Ones(1));
  std::future<Result<Proposal>> waiting;
  table_.on_report = [&](std::string_view /*stage*/) {
    if (waiting.valid()) return;
    waiting = std::async(std::launch::async, [&] { return table_.Attempt(second, &worker_); });
    EXPECT_EQ(waiting.wait_for(std::chrono::milliseconds(100)), std::future_status::timeout);
    table_.cancelled = true;
    waiting.wait();
    table_.cancelled = false;
  };
  table_.Load(Ones(2), &worker_);
  EXPECT_THAT(waiting.get(), FailsWith(Code::kCancelled, "cancelled"));
  ExpectEverySum(2, 1);
}

TEST_F(KeyIndexTest, AnAttemptOnAllPartitionsWaitsForEveryLaneAndIsNotOvertaken) {
  const WorkOrder order = table_.Order(Ones(1));
  const TempDir scratch;
  const auto store = Must(OpenDeepStore(scratch.path().string()));
  // A cancelled attempt runs only if it need not wait.
  const auto use = [&](keys::Lane lane, bool waits, const std::function<void()>& work) {
    const std::atomic<bool> cancelled = !waits;
    const ExecutionContext context{.store = *store, .scratch_dir = scratch.path(), .cancelled = cancelled};
    const auto run = [&](keys::HeldIndex /*index*/) {
      work();
      return Status();
    };
    return worker_.indexes().Use(order, context, run, lane).ok();
  };
  const auto is_free = [&](keys::Lane lane) { return use(lane, /*waits=*/false, [] {}); };

  std::future<bool> whole;
  EXPECT_TRUE(use(0, /*waits=*/true, [&] {
    EXPECT_TRUE(is_free(1));
    EXPECT_FALSE(is_free(0));
    EXPECT_FALSE(is_free(std::nullopt));
    whole = std::async(std::launch::async, use, std::nullopt, /*waits=*/true, [&] { EXPECT_FALSE(is_free(1)); });
    while (is_free(1)) std::this_thread::yield();
  }));
  EXPECT_TRUE(whole.get());
  EXPECT_TRUE(is_free(1));
}

TEST_F(KeyIndexTest, ManyTablesTakeTurnsAndStayWarm) {
  std::deque<LoadedTable> tables;
  for (int i = 0; i < 8; ++i) tables.emplace_back(Sums(), fmt::format("root{}", i)).Load(Ones(1), &worker_);
  for (LoadedTable& table : tables) {
    table.Load(Ones(1), &worker_);
    EXPECT_THAT(table.LiveRows(), ElementsAre("0,1,2"));
  }
  EXPECT_THAT(worker_.TakeCost(), FieldsAre(0, 0));
}

TEST_F(KeyIndexTest, IndexesOfOlderSetsOfOtherFormatsAndOfIdleTablesAreDeleted) {
  table_.Load(Ones(1), &worker_);
  WorkOrder replacing = table_.Order(Ones(1));
  replacing.keys = {.set = "next"};
  Must(table_.Attempt(replacing, &worker_));
  ASSERT_EQ(FoldersIn(worker_.folder()), 1);
  const fs::path index = *fs::directory_iterator(worker_.folder());

  fs::create_directory(worker_.folder() / "v0-other");
  worker_.indexes().DeleteUnused();
  EXPECT_EQ(FoldersIn(worker_.folder()), 1);
  fs::last_write_time(index, fs::last_write_time(index) - std::chrono::days(4));
  worker_.indexes().DeleteUnused();
  EXPECT_EQ(FoldersIn(worker_.folder()), 0);
}

TEST_F(KeyIndexTest, AnOverflowFailsTheLoadOrIsLeftOut) {
  const std::string csv = "k,v,n\n1,1,2147483647\n\n1,2,1\n1,1,-7\n";
  EXPECT_THAT(table_.Attempt(table_.Order(csv), &worker_),
              FailsWith(Code::kInvalid, "in.csv: line 4, column 'n': INCREMENT"));
  table_.Redefine(Sums(R"(, "ingestionConfig": {"continueOnError": true})"));
  const Proposal proposal = table_.Load("k,v,n\n,1,1\n" + csv.substr(6), &worker_);
  EXPECT_THAT(proposal.rows, FieldsAre(4, 0, 2));
  EXPECT_THAT(proposal.warnings, ElementsAre(HasSubstr("line 2, column 'k'"), HasSubstr("line 5, column 'n'")));
  EXPECT_THAT(table_.LiveRows(), ElementsAre("1,1,2147483640"));
}

TEST_F(KeyIndexTest, SmallRowsThatMeetLargeEntriesAreResolvedInParts) {
  LoadedTable table(KeyedTable({"k:INT", "v:INT", "s:STRING"},
                               R"({"upsertConfig": {"mode": "PARTIAL", "comparisonColumns": ["v"]}})"));
  std::string large = "k,v,s\n";
  std::string small = "k,v\n";
  Lines expected;
  for (int key = 10; key < 50; ++key) {
    const std::string text(9000, key % 2 == 0 ? 'a' : 'b');
    large += fmt::format("{},1,{}\n", key, text);
    small += fmt::format("{},2\n", key);
    expected.push_back(fmt::format(R"({},2,"{}")", key, text));
  }
  table.memory_bytes = 512 << 10;
  table.Load(large, nullptr);
  table.Load(small, &worker_);
  EXPECT_EQ(table.LiveRows(), expected);
}

}  // namespace
}  // namespace tamp::test
