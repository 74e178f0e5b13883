#include <algorithm>
#include <random>

#include "tests/unit/stream_ingest/fixture.h"

namespace tamp::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::SizeIs;

constexpr const char* kContinues = R"({"ingestionConfig": {"continueOnError": true}})";
constexpr const char* kLargest = "9223372036854775807";

void AddNumbers(FakeLog& log, int first, int end) {
  for (int n = first; n < end; ++n) log.Add({fmt::format(R"({{"n": {}}})", n)});
}

DefinitionPtr Numbers(const StringMap& settings = {}, std::string_view config = "{}") {
  return StreamTable({"n:LONG"}, settings, config);
}

// It sums n for each k, and has a delete column.
DefinitionPtr Sums(bool continues, const StringMap& settings = {}) {
  return StreamTable({"k:INT", "n:LONG", "gone:BOOLEAN", "ts:LONG:EPOCH"}, settings,
                     fmt::format(R"({{"ingestionConfig": {{"continueOnError": {}}}, "upsertConfig": {{"mode": "PARTIAL",
                       "deleteRecordColumn": "gone", "partialUpsertStrategies": {{"n": "INCREMENT"}}}}}})",
                                 continues));
}

std::string Update(int64_t k, std::string_view n, int64_t ms = 0) {
  return fmt::format(R"({{"k": {}, "n": {}, "ts": {}}})", k, n, 1'000'000'000'000 + ms);
}

TEST(StreamExecutorTest, ProposesOneSegmentForItsRangeAndNoMore) {
  StreamedTable table(StreamTable({"ts:LONG:EPOCH"}));
  for (const int ms : {5, 1, 9, 20}) table.log.Add({fmt::format(R"({{"ts": {}}})", kRecordTime + ms)});
  const Proposal proposal = table.Read(3);
  const Segment& segment = proposal.added.at(0);
  EXPECT_EQ(segment.file, "t__3__0__a1.parquet");
  EXPECT_EQ(segment.partition, 3);
  EXPECT_EQ(segment.partition_scheme, "stream");
  EXPECT_EQ(segment.time, (TimeRange{FromEpochMs(kRecordTime + 1), FromEpochMs(kRecordTime + 9)}));
  EXPECT_EQ(proposal.result.at("nextOffset"), "3");
  EXPECT_EQ(table.position.last_record.value_or(RecordMark()).offset, 2);
}

TEST(StreamExecutorTest, StopsAtTheFlushSize) {
  StreamedTable by_rows(Numbers({{"realtime.segment.flush.threshold.rows", "10"}}));
  StreamedTable by_bytes(Numbers({{"realtime.segment.flush.threshold.segment.size", "80"}}));
  for (StreamedTable* table : {&by_rows, &by_bytes}) {
    AddNumbers(table->log, 0, 100);
    EXPECT_EQ(table->Read().added.at(0).rows, 10);
    EXPECT_EQ(table->position.next_offset, 10);
  }
}

TEST(StreamExecutorTest, WindingDownKeepsWhatWasReadAndCancellingKeepsNothing) {
  StreamedTable table(Numbers());
  table.log.records_per_poll = 1'000'000;
  AddNumbers(table.log, 0, 20'000);
  table.log.on_record = [&](int64_t offset) { table.cancelled = offset >= 18'000; };
  table.memory_bytes = 1 << 20;
  EXPECT_THAT(table.Attempt(), FailsWith(Code::kCancelled, ""));
  EXPECT_EQ(table.Files(), 0);

  table.cancelled = false;
  table.log.on_record = [&](int64_t offset) { table.winding_down = offset >= 10; };
  table.Read();
  EXPECT_EQ(table.position.next_offset, 12);
  EXPECT_THAT(table.LiveRows(), SizeIs(table.position.next_offset));
}

TEST(StreamExecutorTest, PassesGapsAndMarkers) {
  StreamedTable table(Numbers());
  AddNumbers(table.log, 0, 2);
  table.log.offsets.end += 30;
  table.Read();
  table.log.offsets.end += 30;
  EXPECT_THAT(table.Read().added, IsEmpty());
  EXPECT_EQ(table.position.next_offset, 62);
  table.log.records.erase(1);  // The last record that was read is compacted away.
  AddNumbers(table.log, 2, 3);
  table.Read();
  EXPECT_THAT(table.LiveRows(), ElementsAre("0", "1", "2"));
}

TEST(StreamExecutorTest, AnOutageIsProposedWithWhatWasRead) {
  StreamedTable table(Numbers({{"stream.kafka.fetch.timeout.millis", "1"}}));
  AddNumbers(table.log, 0, 20);
  table.log.fails_from = 12;
  const Outage frozen = table.Read().outage.value_or(Outage{.whole_cluster = true});
  EXPECT_FALSE(frozen.whole_cluster);
  EXPECT_EQ(table.position.next_offset, 12);

  table.log.poll_error = table.log.probe_error = Unavailable("no broker answers");
  const Outage down = table.Read().outage.value_or(Outage());
  EXPECT_TRUE(down.whole_cluster);
  EXPECT_EQ(down.address, "fake.invalid:9092");
  EXPECT_THAT(table.LiveRows(), SizeIs(12));
}

TEST(StreamExecutorTest, AMissingTopicOrARefusalIsNoOutage) {
  StreamedTable table(Numbers({{"stream.kafka.fetch.timeout.millis", "1"}}));
  AddNumbers(table.log, 0, 20);
  table.log.fails_from = 12;
  table.log.poll_error = NotFound("the topic is gone");
  EXPECT_FALSE(table.Read().outage);
  EXPECT_THAT(table.Attempt(), FailsWith(Code::kNotFound, "partition 3 of events: the topic is gone"));
  table.log.poll_error = {};
  table.log.describe_error = Invalid("wrong password");
  EXPECT_THAT(table.Attempt(), FailsWith(Code::kInvalid, "wrong password"));
}

TEST(StreamExecutorTest, LostOffsetsHaltOrAreSkipped) {
  for (const bool skips : {false, true}) {
    StreamedTable table(Numbers({{"onLostOffsets", skips ? "skip" : "halt"}}));
    AddNumbers(table.log, 0, 200);
    table.Read(90);
    table.log.Expire(90);
    table.Read(100);
    EXPECT_FALSE(table.position.lost);
    table.log.Expire(150);
    table.Read();
    EXPECT_EQ(table.position.lost, (OffsetRange{100, 150}));
    EXPECT_EQ(table.position.next_offset, skips ? 200 : 100);
    EXPECT_THAT(table.LiveRows(), SizeIs(skips ? 150 : 100));
    EXPECT_THAT(table.HaltDetail(HaltCause::kOffsetsLost), HasSubstr(skips ? "no such" : "offsets 100-149 were lost"));
  }
}

TEST(StreamExecutorTest, AReplacedTopicHaltsOrIsReadFromItsStart) {
  for (const bool skips : {false, true}) {
    for (const int count : {0, 20, 99, 150}) {
      SCOPED_TRACE(count);
      StreamedTable table(Numbers({{"onLostOffsets", skips ? "skip" : "halt"}}));
      AddNumbers(table.log, 0, 100);
      table.Read();
      table.log = {};
      AddNumbers(table.log, 1000, 1000 + count);
      EXPECT_EQ(table.Read().progress[0].restarted, skips);
      EXPECT_EQ(table.position.next_offset, skips ? count : 100);
      EXPECT_EQ(table.position.last_record.value_or(RecordMark{-1}).offset, table.position.next_offset - 1);
      EXPECT_THAT(table.LiveRows(), SizeIs(skips ? 100 + count : 100));
      EXPECT_THAT(table.HaltDetail(HaltCause::kTopicReplaced), HasSubstr(skips ? "no such" : "offset 100 on is lost"));
    }
  }
}

TEST(StreamExecutorTest, AnOutdatedViewOfTheEndChangesNothing) {
  StreamedTable table(Numbers());
  AddNumbers(table.log, 0, 10);
  table.Read(5);
  const StreamPosition before = table.position;
  table.Read(2);
  EXPECT_EQ(table.position, before);
}

TEST(StreamExecutorTest, ABadRecordHaltsAfterAllBeforeIt) {
  StreamedTable table(Numbers());
  table.log.AddValues({R"({"n": 1})", R"({"n": "x"})", "{", R"({"n": 2, "late": 1})"});
  EXPECT_THAT(table.Read().progress[0].unknown_fields, IsEmpty());
  EXPECT_THAT(table.HaltDetail(HaltCause::kBadRecord), AllOf(HasSubstr("offset 1"), HasSubstr("'x' is not a number")));
  EXPECT_EQ(table.position.next_offset, 1);
  EXPECT_EQ(table.position.last_record.value_or(RecordMark{-1}).offset, 0);
  EXPECT_THAT(table.LiveRows(), ElementsAre("1"));
}

TEST(StreamExecutorTest, ADeadLetterKeepsTheWholeRecord) {
  StreamedTable table(Numbers({}, kContinues));
  table.log.Add({"\n", "\xff", {{"a", "1"}, {"b", std::nullopt}}});
  table.log.Add({R"({"n": 1})"});
  table.log.Add({R"({"n": ")" + std::string(5 << 20, '1') + "\"}"});
  EXPECT_EQ(table.Read().progress[0].dead_letter_file, "_tamp/dead-letters/events__3__0__a1.jsonl");
  EXPECT_THAT(table.LiveRows(), ElementsAre("1"));
  EXPECT_THAT(table.DeadLetters(),
              ElementsAre(R"({"formatVersion":1,"topic":"events","partition":3,"offset":0,"timestamp":1772323200000,)"
                          R"("keyHex":"ff","headers":[{"name":"a","value":"1"},{"name":"b","value":null}],)"
                          R"("value":"\n","cause":"the value is empty"})",
                          HasSubstr("memory limit")));
}

TEST(StreamExecutorTest, UnknownFieldsAreCountedOrHaltOrAreIgnored) {
  const Lines values{R"({"n": 1})", R"({"n": 2, "x": 1, "x": 2})", R"({"x": 1, "y": {}})"};
  StreamedTable warns(Numbers());
  StreamedTable halts(Numbers({{"onUnknownField", "halt"}}, kContinues));
  StreamedTable ignores(Numbers({{"onUnknownField", "ignore"}}));
  for (StreamedTable* table : {&warns, &halts, &ignores}) table->log.AddValues(values);
  EXPECT_THAT(warns.Read().progress[0].unknown_fields, ElementsAre(Pair("x", 2), Pair("y", 1)));
  EXPECT_THAT(ignores.Read().progress[0].unknown_fields, IsEmpty());
  EXPECT_THAT(ignores.LiveRows(), SizeIs(3));
  halts.Read();
  EXPECT_THAT(halts.HaltDetail(HaltCause::kUnknownField), AllOf(HasSubstr("offset 1"), HasSubstr("'x'")));

  for (int n = 0; n < 100; ++n) warns.log.Add({fmt::format(R"({{"field{}": 1}})", n)});
  EXPECT_THAT(warns.Read().progress[0].unknown_fields, SizeIs(20));
}

TEST(StreamExecutorTest, ARowThatTheKeyIndexRefusesIsABadRecord) {
  for (const bool continues : {false, true}) {
    StreamedTable table(Sums(continues));
    table.log.AddValues({Update(1, "1"), Update(1, kLargest), Update(1, "2")});
    table.Read();
    EXPECT_THAT(table.LiveRows(), ElementsAre(HasSubstr(continues ? "1,3," : "1,1,")));
    EXPECT_EQ(table.position.next_offset, continues ? 3 : 1);
    EXPECT_THAT(continues ? table.DeadLetters().at(0) : table.HaltDetail(HaltCause::kBadRecord),
                HasSubstr("INCREMENT"));
    EXPECT_EQ(table.Files(), continues ? 2 : 1);
  }
}

TEST(StreamExecutorTest, ANullValueDeletesWhateverRowItsKeyHasAndBlocksNoNewerOne) {
  StreamedTable table(Sums(false, {{"onNullValue", "delete"}}));
  table.log.AddValues({Update(1, "5", 10), Update(2, "5", 2'000'000'000'000), Update(3, "5", 10)});
  table.Read();
  for (const char* key : {"1", R"({"K": 2})", "3", "3", "4"}) table.log.Add({std::nullopt, key});
  EXPECT_EQ(table.Read().added.at(0).rows, 3);
  EXPECT_THAT(table.LiveRows(), IsEmpty());
  table.log.AddValues({Update(1, "7", 10), Update(3, "7", 9), Update(4, "7")});
  table.Read();
  EXPECT_THAT(table.LiveRows(), ElementsAre(HasSubstr("1,7,"), HasSubstr("4,7,")));
  EXPECT_EQ(CurrentSet(table.state).KeyCount(*table.state.definition), 2);
}

TEST(StreamExecutorTest, ANullValueNeedsEveryColumnOfItsKey) {
  StreamedTable table(StreamTable({"k:STRING", "k2:INT", "gone:BOOLEAN", "ts:LONG:EPOCH"}, {{"onNullValue", "delete"}},
                                  R"({"upsertConfig": {"mode": "FULL", "deleteRecordColumn": "gone"},
                                      "ingestionConfig": {"continueOnError": true}})"));
  table.log.AddValues({R"({"k": "a", "k2": 1, "ts": "2026-01-01"})", R"({"k": "a", "k2": 2, "ts": "2026-01-01"})"});
  for (const char* key : {R"({"k2": 1, "k": "a"})", R"({"k": "a"})", "a"}) table.log.Add({std::nullopt, key});
  table.log.Add({});
  table.Read();
  EXPECT_THAT(table.LiveRows(), ElementsAre(HasSubstr(R"("a",2,)")));
  EXPECT_THAT(table.DeadLetters(),
              ElementsAre(HasSubstr("field 'k2'"), HasSubstr("field 'k'"), HasSubstr("nor a key")));
}

FakeLog RandomLog(std::mt19937& random) {
  const Lines amounts{"1", "-2", "3", "\"4\"", "5.0", "null", "true", "0.5", kLargest};
  FakeLog log{.records_per_poll = static_cast<int>(1 + random() % 50)};
  for (int i = 0; i < 200; ++i) {
    const int k = static_cast<int>(random() % 12);
    const auto kind = random() % 20;
    if (kind == 0) {
      log.offsets.end += static_cast<int64_t>(random() % 9);
    } else if (kind == 1) {
      log.Add({"{broken"});
    } else if (kind == 2) {
      log.Add({std::nullopt, std::to_string(k)});
    } else {
      log.Add({Update(k, amounts[random() % amounts.size()], i + static_cast<int>(random() % 30))});
    }
  }
  return log;
}

TEST(StreamExecutorTest, AnyCuttingOfALogGivesTheSameRows) {
  const Lines columns{"k:INT", "n:LONG", "ts:LONG:EPOCH"};
  const std::vector<DefinitionPtr> tables{
      StreamTable(columns, {}, kContinues), Sums(true, {{"onNullValue", "delete"}}),
      StreamTable(columns, {},
                  R"({"dedupConfig": {"dedupEnabled": true}, "ingestionConfig": {"continueOnError": true}})")};
  for (unsigned seed = 0; seed < 9; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::mt19937 random(seed);
    StreamedTable whole(tables[seed % tables.size()]);
    StreamedTable cut(whole.state.definition);
    whole.log = cut.log = RandomLog(random);
    whole.Read();
    for (int64_t end = 0; end < cut.log.offsets.end;) {
      end = std::min(end + static_cast<int64_t>(random() % 40), cut.log.offsets.end);
      cut.Read(end);
      ASSERT_EQ(cut.position.next_offset, end);
    }
    EXPECT_THAT(whole.LiveRows(), testing::Not(IsEmpty()));
    EXPECT_EQ(cut.LiveRows(), whole.LiveRows());
    EXPECT_EQ(cut.DeadLetters(), whole.DeadLetters());
    EXPECT_EQ(cut.position, whole.position);
  }
}

}  // namespace
}  // namespace tamp::test
