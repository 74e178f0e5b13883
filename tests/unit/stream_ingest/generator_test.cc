#include "plugins/stream_ingest/plugin.h"
#include "tests/unit/stream_ingest/fixture.h"

namespace tamp::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class StreamGeneratorTest : public testing::Test {
 protected:
  StreamGeneratorTest() {
    table.definition = StreamTable({"n:LONG"}, {{"realtime.segment.flush.threshold.rows", "1000"}});
    table.streams.positions["events"][2] = {.next_offset = 100, .last_record = RecordMark{99, 7}, .committed_at = now};
    views["events"][2] = {{0, 150}};
  }

  std::vector<SubtaskSpec> Subtasks(bool by_name = false) const {
    return Must(stream_ingest::MakePlugin()->Generate({table, {}, unfinished, {}, now, by_name, &views})).subtasks;
  }

  Lines Ranges(bool by_name = false) const {
    Lines ranges;
    for (const SubtaskSpec& spec : Subtasks(by_name)) {
      ranges.push_back(fmt::format("{}..{}", spec.reads.at(0).offsets.first, spec.reads.at(0).offsets.end));
    }
    return ranges;
  }

  Instant now = FromEpochMs(kRecordTime);
  TableState table;
  StreamViews views;
  std::vector<UnfinishedSubtask> unfinished;
};

TEST_F(StreamGeneratorTest, WaitsForTheCommitInterval) {
  now += Millis(9999);
  EXPECT_THAT(Ranges(), IsEmpty());
  now += Millis(1);
  EXPECT_THAT(Ranges(), ElementsAre("100..150"));
  const SubtaskSpec spec = Subtasks().at(0);
  EXPECT_EQ(spec.partition, 2);
  EXPECT_EQ(spec.reads[0].last_record, (RecordMark{99, 7}));
}

TEST_F(StreamGeneratorTest, DoesNotWaitWhenAskedOrHurriedOrFull) {
  EXPECT_THAT(Ranges(/*by_name=*/true), ElementsAre("100..150"));
  views["events"][2] = {{0, 150}, true};
  EXPECT_THAT(Ranges(), ElementsAre("100..150"));
  views["events"][2] = {{0, 1099}};
  EXPECT_THAT(Ranges(), IsEmpty());
  views["events"][2] = {{0, 1100}};
  EXPECT_THAT(Ranges(), ElementsAre("100..1100"));
}

TEST_F(StreamGeneratorTest, GoesOnAtOnceOnlyAfterASubtaskThatStoppedShort) {
  table.plugin_state[stream_ingest::kTaskType] = Subtasks(/*by_name=*/true).at(0).plugin_state;
  views["events"][2] = {{0, 160}};
  table.streams.positions["events"][2].next_offset = 149;
  EXPECT_THAT(Ranges(), ElementsAre("149..160"));
  table.streams.positions["events"][2].next_offset = 150;
  EXPECT_THAT(Ranges(), IsEmpty());
}

TEST_F(StreamGeneratorTest, LeavesAloneWhatIsReadOrBeingRead) {
  const SubtaskSpec running = Subtasks(/*by_name=*/true).at(0);
  unfinished.push_back({"running", stream_ingest::kTaskType, &running});
  EXPECT_THAT(Ranges(/*by_name=*/true), IsEmpty());
  unfinished.clear();
  views["events"][2] = {{0, 100}, true};
  EXPECT_THAT(Ranges(/*by_name=*/true), IsEmpty());
}

TEST_F(StreamGeneratorTest, SendsAReaderToALogThatEndsBeforeThePosition) {
  views["events"][2] = {{0, 20}};
  EXPECT_THAT(Ranges(), ElementsAre("100..100"));
}

TEST_F(StreamGeneratorTest, GivesEachStreamPartitionsOfItsOwn) {
  TableDefinition two = *table.definition;
  two.config.streams.insert(two.config.streams.begin(), {.source = {.topic = "other"}});
  table.definition = std::make_shared<TableDefinition>(two);
  EXPECT_EQ(Subtasks(/*by_name=*/true).at(0).partition, 10'002);
}

TEST(StreamPluginTest, RefusesWhatItCouldNotFill) {
  const auto validate = [](const DefinitionPtr& table) { return stream_ingest::MakePlugin()->Validate(*table, {}); };
  EXPECT_THAT(validate(StreamTable({"__key:BYTES", "__header$a:INT", "__metadata$offset:STRING"})), IsOk());
  EXPECT_THAT(validate(MakeTable({"n:LONG"})), FailsWith(Code::kInvalid, "no streamConfigs"));
  EXPECT_THAT(validate(StreamTable({"n:LONG"}, {{"ssl.nonsense", "1"}})), FailsWith(Code::kInvalid, "ssl.nonsense"));
  for (const char* column :
       {"__key:STRING[]", "__metadata$offset:INT", "__metadata$partition:BOOLEAN", "__metadata$recordTimestamp:INT",
        "__metadata$topic:STRING", "__metadata$offset:LONG:EPOCH"}) {
    EXPECT_THAT(validate(StreamTable({column})), FailsWith(Code::kInvalid, Split(column, ':')[0])) << column;
  }
}

}  // namespace
}  // namespace tamp::test
