#include <random>
#include <set>

#include "common/columnar/segment_writer.h"
#include "common/keys/recount.h"
#include "plugins/key_count/plugin.h"
#include "tests/support/files.h"
#include "tests/unit/columnar/tables.h"

namespace tamp::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

std::string PartitionedByN(int partitions) {
  return fmt::format(R"({{"tableIndexConfig": {{"segmentPartitionConfig": {{
      "columnPartitionMap": {{"n": {{"functionName": "Modulo", "numPartitions": {}}}}}}}}}}})",
                     partitions);
}

class CountingTest : public testing::Test {
 protected:
  CountingTest() { Define({"id"}); }

  void Define(const Lines& key, const std::string& config = "{}", bool indexed = false) {
    TableDefinition table = *MakeTable({"id:STRING", "n:INT", "other:STRING", "tags:STRING[]"}, config);
    table.schema.primary_key = key;
    table.config.dedup = indexed;
    order_.definition = std::make_shared<TableDefinition>(std::move(table));
  }

  Segment Write(const std::string& csv, std::optional<int32_t> partition = std::nullopt) {
    const std::string name = fmt::format("s{}", files_++);
    const auto reader = Must(OpenInputFile({FileOf(csv), "in.csv"}, order_.definition));
    const auto writer = Must(SegmentWriter::Open(Must(store_->Create("root/" + name)), order_.definition->schema, {}));
    while (const BatchPtr batch = Must(reader->Next())) Must(writer->Write(batch));
    const FileDigest digest = Must(writer->Finish());
    return {.name = name,
            .file = name,
            .rows = writer->rows(),
            .bytes = digest.bytes,
            .checksum = digest.checksum,
            .partition = partition,
            .partition_scheme = order_.definition->config.PartitionScheme()};
  }

  Segment& Add(const std::string& csv, std::optional<int32_t> partition = std::nullopt) {
    return order_.inputs.emplace_back(Write(csv, partition));
  }

  Result<Proposal> Count() { return key_count::MakePlugin()->Execute(order_, context_); }

  std::map<int32_t, int64_t> Counts() {
    const Proposal proposal = Must(Count());
    std::map<int32_t, int64_t> counts;
    for (const auto& [id, partition] : proposal.tally->partitions) counts[id] = partition.counted;
    return counts;
  }

  Proposal Recounted(Proposal proposal) {
    Must(keys::RecountRewrite(order_, context_, proposal));
    return proposal;
  }

  TempDir folder_;
  TempDir scratch_;
  std::shared_ptr<DeepStore> store_ = Must(OpenDeepStore(folder_.path().string()));
  std::atomic<bool> cancelled_ = false;
  ExecutionContext context_{.store = *store_, .scratch_dir = scratch_.path(), .threads = 2, .cancelled = cancelled_};
  WorkOrder order_{.table_root = "root"};
  int files_ = 0;
};

TEST_F(CountingTest, AKeyCountsOnceAndANullIsNoKey) {
  Add("id,n\na,1\nb,2\na,3\n,4\n");
  Add("id,n\nb,5\nc,6\n,7\n");
  const Proposal proposal = Must(Count());
  EXPECT_EQ(proposal.result,
            (StringMap{{"keyCount", "3"}, {"drift", "0"}, {"keysInSeveralPartitions", "0"}, {"rowsWithoutKey", "2"}}));
  EXPECT_EQ(proposal.tally->partitions.at(0).counted, 3);
  EXPECT_EQ(proposal.tally->partitions.at(0).recorded, kUntracked);
  EXPECT_THAT(proposal.warnings, IsEmpty());
  EXPECT_FALSE(proposal.changes_rows);
}

TEST_F(CountingTest, ThePartsOfAKeyDoNotRunTogether) {
  Add("id,other,tags\nab,c,x;y\na,bc,xy\nab,c,y;x\nab,,x;y\na,b,x;y;z\n");
  Define({"id", "other"});
  EXPECT_THAT(Counts(), ElementsAre(Pair(0, 3)));
  Define({"tags"});
  EXPECT_THAT(Counts(), ElementsAre(Pair(0, 4)));
}

TEST_F(CountingTest, SupersededRowsAndDeletesAreNotLive) {
  Define({"id"}, "{}", /*indexed=*/true);
  Add("id\na\nb\nc\n").first_row_id = 10;
  Add("id\nd\ne\n").kept_ids = RowIds::Of(std::vector<int64_t>{14, 20});
  order_.keys.partitions[0] = {.superseded = RowIds::Range(11, 1), .deletes = RowIds::Range(20, 1)};
  EXPECT_THAT(Counts(), ElementsAre(Pair(0, 3)));
}

TEST_F(CountingTest, DriftAddsUpOverPartitionsEitherWay) {
  Define({"id"}, PartitionedByN(3));
  Add("id,n\na,0\nb,0\n", 0);
  Add("id,n\nc,1\n", 1);
  order_.keys = {.counted = true, .partitions = {{0, {.count = 1}}, {2, {.count = 2}}}};
  const Proposal proposal = Must(Count());
  EXPECT_EQ(proposal.result.at("drift"), "4");
  EXPECT_EQ(proposal.tally->partitions.at(1).recorded, 0);
  EXPECT_EQ(proposal.tally->partitions.at(2).recorded, 2);
  EXPECT_EQ(proposal.tally->partitions.at(2).counted, 0);
  EXPECT_THAT(proposal.warnings, ElementsAre(HasSubstr("off by 4")));
}

TEST_F(CountingTest, SegmentsOfAnOldSchemeArePartitionedRowByRow) {
  Add("id,n\na,1\nb,2\n");
  Define({"id"}, PartitionedByN(2));
  Add("id,n\na,0\nc,2\nb,4\n", 0);
  Define({"id"}, PartitionedByN(3));
  Add("id,n\na,2\n", 2);
  EXPECT_THAT(Counts(), ElementsAre(Pair(0, 1), Pair(1, 2), Pair(2, 3)));
  const Proposal proposal = Must(Count());
  EXPECT_EQ(proposal.tally->split_keys, 2);
  EXPECT_THAT(proposal.warnings, ElementsAre(HasSubstr("2 key(s) are in more than one partition")));

  Define({"id"});
  EXPECT_THAT(Counts(), ElementsAre(Pair(0, 3)));
}

TEST_F(CountingTest, AgreesWithAMapWhenItHasToSpill) {
  constexpr uint64_t kSeed = 7;
  SCOPED_TRACE(testing::Message() << "seed " << kSeed);
  std::mt19937_64 random(kSeed);
  std::map<uint64_t, std::set<int32_t>> partitions_by_key;
  for (int segment = 0; segment < 4; ++segment) {
    std::string csv = "id,n\n";
    for (int row = 0; row < 20'000; ++row) {
      const uint64_t key = row % 4 == 0 ? 0 : random() % 50'000;
      const auto n = static_cast<int32_t>(random() % 1000);
      csv += fmt::format("k{},{}\n", key, n);
      partitions_by_key[key].insert(n % 5);
    }
    Add(csv);
  }
  std::map<int32_t, int64_t> expected;
  int64_t split_keys = 0;
  for (const auto& [key, partitions] : partitions_by_key) {
    for (const int32_t partition : partitions) ++expected[partition];
    split_keys += partitions.size() > 1 ? 1 : 0;
  }
  Define({"id"}, PartitionedByN(5));
  context_.memory_bytes = 1 << 20;

  EXPECT_EQ(Counts(), expected);
  EXPECT_EQ(Must(Count()).tally->split_keys, split_keys);
  context_.scratch_dir += "/gone";
  EXPECT_THAT(Count().status(), FailsWith(Code::kIo, "scratch file"));
}

TEST_F(CountingTest, ACountReportsItsProgressAndCanBeCancelled) {
  Add("id\na\nb\n");
  Lines reports;
  context_.report = [&](std::string_view stage, int64_t done, int64_t total) {
    reports.push_back(fmt::format("{} {}/{}", stage, done, total));
    cancelled_ = true;
  };
  EXPECT_THAT(Count().status(), FailsWith(Code::kCancelled, "cancelled"));
  EXPECT_THAT(reports, ElementsAre("reading keys 2/2"));
}

TEST_F(CountingTest, ARecountSeesAKeyThatARewriteLost) {
  const std::vector<std::string> removed{Add("id\na\nb\n").name, Add("id\nb\nc\n").name};
  Add("id\nuntouched\n");
  const Proposal faithful = Recounted({.added = {Write("id\na\nb\n"), Write("id\nc\nb\n")}, .removed = removed});
  EXPECT_EQ(faithful.input_keys, 3);
  EXPECT_EQ(faithful.output_keys, 3);
  const Proposal corrupted = Recounted({.added = {Write("id\na\nb\nb\nb\n")}, .removed = removed});
  EXPECT_EQ(corrupted.input_keys, 3);
  EXPECT_EQ(corrupted.output_keys, 2);
}

TEST_F(CountingTest, ARecountOfAnIndexedTableReadsOnlyTheLiveOutput) {
  Define({"id"}, "{}", /*indexed=*/true);
  order_.inputs = {{.name = "never opened"}};
  order_.keys.partitions[0].deletes = RowIds::Range(7, 1);
  Segment output = Write("id\na\ngone\nb\n");
  output.kept_ids = RowIds::Of(std::vector<int64_t>{2, 7, 9});
  const Proposal proposal = Recounted({.added = {output}, .removed = {"never opened"}});
  EXPECT_EQ(proposal.output_keys, 2);
  EXPECT_EQ(proposal.input_keys, std::nullopt);
  EXPECT_EQ(Recounted({.removed = {"never opened"}}).output_keys, 0);
}

TEST_F(CountingTest, OnlyARewriteThatKeepsKeysIsRecounted) {
  const Segment segment = Add("id\na\n");
  EXPECT_EQ(Recounted({.added = {segment}}).output_keys, std::nullopt);
  EXPECT_EQ(Recounted({.added = {segment}, .removed = {segment.name}, .changes_keys = true}).output_keys, std::nullopt);
  Define({});
  EXPECT_EQ(Recounted({.added = {segment}, .removed = {segment.name}}).output_keys, std::nullopt);
}

TEST_F(CountingTest, ARecountThatFindsDamageDeletesTheOutputAlone) {
  Proposal proposal{.added = {Write("id\na\n"), Write("id\nb\n")}, .removed = {Add("id\na\nb\n").name}};
  ++proposal.added[1].checksum;
  EXPECT_THAT(keys::RecountRewrite(order_, context_, proposal), FailsWith(Code::kCorrupt, "checksum"));
  for (const Segment& output : proposal.added) EXPECT_FALSE(store_->Open(order_.PathOf(output.file)).ok());
  EXPECT_THAT(Counts(), ElementsAre(Pair(0, 2)));
}

TEST_F(CountingTest, AnIndexedStreamTableGoesByItsTopicsPartitions) {
  Define({"id"}, "{}", true);
  Add("id,n\na,1\nb,1\n");
  Add("id,n\nc,1\n", 0);
  Add("id,n\nc,1\nd,1\n", 2);
  EXPECT_THAT(Counts(), ElementsAre(Pair(0, 3), Pair(2, 2)));
  EXPECT_EQ(Must(Count()).tally->split_keys, 1);
}

TEST_F(CountingTest, AnotherStreamTableIgnoresItsTopicsPartitions) {
  Add("id,n\na,0\nb,1\n", 1).partition_scheme = "stream";
  Add("id,n\nb,1\nc,1\n", 2).partition_scheme = "stream";
  EXPECT_THAT(Counts(), ElementsAre(Pair(0, 3)));
  Define({"id"}, PartitionedByN(2));
  EXPECT_THAT(Counts(), ElementsAre(Pair(0, 1), Pair(1, 2)));
}

}  // namespace
}  // namespace tamp::test
