#include <random>

#include "plugins/minor_compaction/plugin.h"
#include "plugins/upsert_compaction/plugin.h"
#include "tests/support/tables.h"
#include "tests/unit/upsert_compaction/tables.h"

namespace tamp::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// The row with this id has the same number as its key, and as its minute of 1 March.
Row RowWithId(int64_t id) {
  const Value note = id % 7 == 0 ? Value() : Value(fmt::format("note {}", id % 5));
  return {id, note, 0, EpochMs(March(1, 0, static_cast<int>(id)))};
}

Rows RowsWithIds(const std::vector<int64_t>& ids) {
  Rows rows;
  for (const int64_t id : ids) rows.push_back(RowWithId(id));
  return rows;
}

std::vector<int64_t> Members(const RowIds& ids) { return ids.Between(0, INT64_MAX); }

class UpsertRewrite : public testing::Test {
 protected:
  Segment Load(int64_t count, size_t group_rows = 1000) {
    Segment segment = table_.Load(RowsWithIds(Members(RowIds::Range(next_id_, count))), group_rows);
    segment.first_row_id = std::exchange(next_id_, next_id_ + count);
    segment.partition = 3;
    segment.partition_scheme = "scheme";
    return segment;
  }

  void Supersede(const std::vector<int64_t>& ids) { keys_.superseded |= RowIds::Of(ids); }

  Result<Proposal> Run(const TaskPlugin& plugin, std::vector<Segment> inputs, StringMap configs) {
    return plugin.Execute({.attempt_id = fmt::format("try{}", attempts_++),
                           .table_root = TestTable::kRoot,
                           .definition = table_.definition,
                           .inputs = std::move(inputs),
                           .configs = std::move(configs),
                           .keys = {.partitions = {{3, keys_}}}},
                          table_.context);
  }
  Result<Proposal> Compact(const Segment& input, StringMap configs = {}) {
    return Run(*upsert_compaction::MakeCompactionPlugin(), {input}, std::move(configs));
  }
  Result<Proposal> Merge(std::vector<Segment> inputs, StringMap configs = {}) {
    return Run(*upsert_compaction::MakeMergePlugin(), std::move(inputs), std::move(configs));
  }

  std::string& BytesOf(const Segment& segment) {
    return table_.store.files.at(fmt::format("{}/{}", TestTable::kRoot, segment.file));
  }

  TestTable table_{Orders()};
  PartitionKeys keys_;

 private:
  int64_t next_id_ = 0;
  int attempts_ = 0;
};

TEST_F(UpsertRewrite, OfOneSegmentKeepsItsCreationTimeAndTimeRange) {
  Segment input = Load(5);
  input.time = {March(1), March(2)};
  input.created = March(3);
  Supersede({0, 3});
  const Proposal proposal = Must(Compact(input));
  ASSERT_THAT(proposal.added, SizeIs(1));
  const Segment& output = proposal.added[0];
  EXPECT_EQ(table_.Read({output}), RowsWithIds({1, 2, 4}));
  EXPECT_THAT(Members(output.ids()), ElementsAre(1, 2, 4));
  EXPECT_EQ(output.time, input.time);
  EXPECT_EQ(output.created, input.created);
  EXPECT_THAT(proposal.removed, ElementsAre(input.name));
  EXPECT_EQ(proposal.rows.read, 5);
  EXPECT_EQ(proposal.rows.dropped, 2);
  EXPECT_FALSE(proposal.changes_rows || proposal.changes_keys);
}

TEST_F(UpsertRewrite, OfSeveralTakesTheTimesOfItsRowsAndTheNewestCreationTime) {
  std::vector inputs{Load(3), Load(2), Load(3)};
  inputs[1].created = March(5);
  Supersede({0, 3, 4, 7});
  const Proposal proposal = Must(Merge(inputs));
  ASSERT_THAT(proposal.added, SizeIs(1));
  const Segment& output = proposal.added[0];
  EXPECT_EQ(table_.Read({output}), RowsWithIds({1, 2, 5, 6}));
  EXPECT_EQ(output.file, "compacted__events__3__try0__0.parquet");
  EXPECT_EQ(output.time, (TimeRange{March(1, 0, 1), March(1, 0, 6)}));
  EXPECT_EQ(output.created, March(5));
  EXPECT_EQ(output.partition, 3);
  EXPECT_EQ(output.partition_scheme, "scheme");
  EXPECT_THAT(proposal.removed, SizeIs(3));
}

TEST_F(UpsertRewrite, CarriesOverTheMostMinorRewrites) {
  std::vector inputs{Load(2), Load(2), Load(2)};
  inputs[1].minor_rewrites = 3;
  EXPECT_EQ(Must(Merge(inputs)).added.at(0).minor_rewrites, 3);
}

TEST_F(UpsertRewrite, ByAMinorCompactionCountsAsOneMoreAndKeepsWinningDeletes) {
  std::vector inputs{Load(2), Load(2)};
  inputs[0].minor_rewrites = 3;
  Supersede({1});
  keys_.deletes.Add(2);
  const Proposal proposal = Must(Run(*minor_compaction::MakePlugin(), inputs, {}));
  EXPECT_EQ(table_.Read(proposal.added), RowsWithIds({0, 2, 3}));
  EXPECT_THAT(Members(proposal.added.at(0).ids()), ElementsAre(0, 2, 3));
  EXPECT_EQ(proposal.added.at(0).minor_rewrites, 4);
  EXPECT_FALSE(proposal.changes_rows);
}

TEST_F(UpsertRewrite, JoinsAFileWithNoPartitionToTheFirstPartitionOfAStream) {
  std::vector inputs{Load(2), Load(2)};
  inputs[0].partition.reset();
  inputs[1].partition = 0;
  EXPECT_EQ(table_.Read(Must(Merge(inputs)).added), RowsWithIds({0, 1, 2, 3}));
}

TEST_F(UpsertRewrite, KeepsWinningDeletesUnlessToldToDropThem) {
  const Segment input = Load(3);
  keys_.deletes.Add(1);
  EXPECT_EQ(table_.Read(Must(Compact(input)).added), RowsWithIds({0, 1, 2}));
  EXPECT_EQ(table_.Read(Must(Compact(input, {{"validDocIdsType", "in_memory_with_delete"}})).added),
            RowsWithIds({0, 2}));
}

TEST_F(UpsertRewrite, WithNoSurvivorOnlyRemoves) {
  const Segment input = Load(2);
  Supersede({0, 1});
  const Proposal proposal = Must(Compact(input));
  EXPECT_THAT(proposal.added, IsEmpty());
  EXPECT_THAT(proposal.removed, ElementsAre(input.name));
  EXPECT_EQ(proposal.rows.dropped, 2);
  EXPECT_THAT(table_.store.files, SizeIs(1));
}

TEST_F(UpsertRewrite, ChangesRowsWhereANewColumnIsFilledIn) {
  const Segment input = Load(2);
  table_.definition = Orders("", "", R"({"name": "tier", "dataType": "INT", "defaultNullValue": 4})");
  const Proposal proposal = Must(Compact(input));
  EXPECT_TRUE(proposal.changes_rows);
  EXPECT_EQ(table_.Read(proposal.added).at(1).at(3), Value(4));
}

TEST_F(UpsertRewrite, OfADamagedInputNamesItAndLeavesNoOutput) {
  const std::vector inputs{Load(2), Load(2), Load(2)};
  BytesOf(inputs[2])[20] ^= 1;
  table_.context.threads = 1;
  int writes = 0;
  table_.store.after_write = [&] { return ++writes, Status(); };
  EXPECT_THAT(Merge(inputs, {{"maxNumRecordsPerSegment", "1"}}), FailsWith(Code::kCorrupt, inputs[2].file));
  EXPECT_GT(writes, 0);
  EXPECT_THAT(table_.store.files, SizeIs(3));
}

TEST_F(UpsertRewrite, MayIgnoreAChecksumButNeverARowCount) {
  Segment input = Load(3);
  ++input.checksum;
  EXPECT_THAT(Compact(input), FailsWith(Code::kCorrupt, "checksum"));
  const StringMap tolerant{{"ignoreCrcMismatch", "true"}};
  const Proposal proposal = Must(Compact(input, tolerant));
  EXPECT_EQ(table_.Read(proposal.added), RowsWithIds({0, 1, 2}));
  EXPECT_THAT(proposal.warnings, ElementsAre(HasSubstr(input.file)));
  --input.rows;
  EXPECT_THAT(Compact(input, tolerant), FailsWith(Code::kCorrupt, "it has 3 rows"));
}

TEST_F(UpsertRewrite, RefusesInputsWhoseIdsDoNotAscend) {
  const Segment first = Load(2);
  EXPECT_THAT(Merge({Load(2), first}), FailsWith(Code::kInternal, first.name));
}

TEST_F(UpsertRewrite, SharesALargeSegmentBetweenThreadsWithoutLosingOrRepeatingARow) {
  // The third row group lies across the bound between two parts, and the fourth begins after it.
  const Segment input = Load(290'000, 90'000);
  const std::vector<int64_t> kept{5, 180'000, 249'999, 250'000, 269'999, 270'000, 289'999};
  keys_.superseded = input.ids() - RowIds::Of(kept);
  EXPECT_EQ(table_.Read(Must(Compact(input)).added), RowsWithIds(kept));
}

TEST_F(UpsertRewrite, AgainAndAgainKeepsEachRowAtTheRankOfItsId) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::mt19937 random(seed);
    table_.context.threads = 1 + static_cast<int>(seed % 4);
    table_.context.memory_bytes = seed % 3 == 0 ? 1 : int64_t{1} << 30;
    std::vector<Segment> segments;
    RowIds valid;
    for (int round = 0; round < 4; ++round) {
      for (int i = 0; i < 2; ++i) {
        segments.push_back(Load(1 + static_cast<int64_t>(random() % 200), 10 + random() % 50));
        valid |= segments.back().ids();
      }
      for (const int64_t id : Members(valid)) {
        if (random() % 4 == 0 || id / 60 % 7 == round) keys_.superseded.Add(id);
      }
      valid -= keys_.superseded;
      segments = Must(Merge(segments, {{"maxNumRecordsPerSegment", std::to_string(20 + random() % 300)}})).added;
      for (const Segment& segment : segments) ASSERT_EQ(table_.Read({segment}), RowsWithIds(Members(segment.ids())));
      ASSERT_EQ(table_.Read(segments), RowsWithIds(Members(valid)));
    }
  }
}

}  // namespace
}  // namespace tamp::test
