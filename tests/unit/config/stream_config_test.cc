#include "common/model/table_config.h"
#include "tests/unit/config/documents.h"

namespace tamp::test {
namespace {

using std::chrono::seconds;

Json Settings(std::string_view patch = "{}") {
  return Patched(R"({"streamType": "kafka", "stream.kafka.topic.name": "clicks", "stream.kafka.broker.list": "b:2",
    "stream.kafka.decoder.class.name": "org.apache.pinot.plugin.inputformat.json.JSONMessageDecoder"})",
                 patch);
}

Result<TableConfig> Parse(const std::vector<Json>& maps, std::string_view patch = "{}") {
  Json document = ConfigDocument(R"({"tableType": "REALTIME"})");
  document["ingestionConfig"]["streamIngestionConfig"]["streamConfigMaps"] = maps;
  document.merge_patch(Must(ParseJson(patch)));
  return ParseTableConfig(document);
}

StreamConfig Stream(std::string_view patch) { return Must(Parse({Settings(patch)})).streams.at(0); }

TEST(StreamConfig, EitherLocationButNotBoth) {
  const std::string old_place = DumpJson({{"tableIndexConfig", {{"streamConfigs", Settings()}}}});
  EXPECT_EQ(Must(Parse({}, old_place)).streams.at(0).source, Stream("{}").source);
  EXPECT_THAT(Parse({Settings()}, old_place), FailsWith(Code::kInvalid, "cannot both be set"));
}

TEST(StreamConfig, SpellingsOfOneBrokerListNameOneCluster) {
  EXPECT_EQ(Stream(R"({"stream.kafka.broker.list": "B:9092, PLAINTEXT://a:1,b:9092,[::1]:5"})").source.cluster.address,
            "[::1]:5,a:1,b:9092");
}

TEST(StreamConfig, ClientSettingsAreCollectedWithOrWithoutTheirPrefix) {
  const StreamCluster cluster = Stream(R"({"security.protocol": "SSL", "stream.kafka.consumer.prop.client.id": "x",
    "stream.kafka.consumer.prop.auto.offset.reset": "smallest", "stream.kafka.consumer.type": "lowlevel",
    "stream.kafka.consumer.prop.isolation.level": "READ_COMMITTED"})")
                                    .source.cluster;
  EXPECT_EQ(cluster.properties, (StringMap{{"security.protocol", "SSL"}, {"client.id", "x"}}));
  EXPECT_TRUE(cluster.read_committed);
}

TEST(StreamConfig, TheFirstThresholdToBeReachedCommits) {
  EXPECT_EQ(Stream(R"({"realtime.segment.flush.threshold.time": "6h"})").commit_interval, seconds(10));
  EXPECT_EQ(Stream(R"({"realtime.segment.flush.threshold.time": 2000})").commit_interval, seconds(2));
  EXPECT_EQ(Stream(R"({"stream.commit.interval": "1m"})").commit_interval, seconds(60));
  EXPECT_EQ(Stream(R"({"realtime.segment.flush.threshold.size": "70"})").flush_rows, 70);
  EXPECT_EQ(Stream(R"({"realtime.segment.flush.threshold.rows": "0"})").flush_bytes, 200 << 20);
  EXPECT_EQ(Stream(R"({"realtime.segment.flush.threshold.rows": 0, "realtime.segment.flush.desired.size": "1K"})")
                .flush_bytes,
            1024);
  EXPECT_EQ(Stream("{}").flush_bytes, std::nullopt);
}

TEST(StreamConfig, BadSettingsAreRefusedByName) {
  const std::vector<Refusal> refusals{
      {R"({"streamType": "kinesis"})", "streamType: 'kinesis'"},
      {R"({"stream.kafka.topic.name": null})", "stream.kafka.topic.name"},
      {R"({"stream.kafka.topic.name": "../x"})", "not the name of a Kafka topic"},
      {R"({"stream.kafka.broker.list": "b"})", "broker.list: 'b' is not host:port"},
      {R"({"stream.kafka.broker.list": ","})", "names no broker"},
      {R"({"stream.kafka.decoder.class.name": "a.AvroMessageDecoder"})", "decoder.class.name"},
      {R"({"stream.kafka.decoder.class.name": "a.KafkaAvroMessageDecoder"})", "'KafkaAvroMessageDecoder' is not"},
      {R"({"stream.kafka.decoder.class.name": "a.KafkaConfluentSchemaRegistryJsonMessageDecoder"})", "not supported"},
      {R"({"stream.kafka.decoder.class.name": "a.SimpleAvroMessageDecoder"})", "decoder.prop.schema"},
      {R"({"stream.kafka.decoder.class.name": "KafkaConfluentSchemaRegistryAvroMessageDecoder"})", "registry.rest.url"},
      {R"({"stream.kafka.consumer.prop.auto.offset.reset": "soon"})", "auto.offset.reset: 'soon'"},
      {R"({"stream.kafka.isolation.level": "serializable"})", "isolation.level"},
      {R"({"stream.commit.interval": "0s"})", "stream.commit.interval"},
      {R"({"realtime.segment.flush.threshold.rows": 5, "realtime.segment.flush.threshold.segment.size": "1M"})",
       "only one"},
      {R"({"onUnknownField": "fail"})", "onUnknownField: 'fail'"},
      {R"({"stream.kafka.onNullValue": "delete"})", "needs upsertConfig.deleteRecordColumn"},
  };
  for (const auto& [patch, message] : refusals)
    EXPECT_THAT(Parse({Settings(patch)}), FailsWith(Code::kInvalid, message)) << patch;
  const Json other = Settings(R"({"stream.kafka.topic.name": "other"})");
  EXPECT_THAT(Parse({Settings(), other}), IsOk());
  EXPECT_THAT(Parse({Settings(), other}, R"({"upsertConfig": {}})"), FailsWith(Code::kInvalid, "one topic"));
  EXPECT_THAT(Parse({Settings(), Settings()}), FailsWith(Code::kInvalid, "twice"));
  EXPECT_THAT(Parse({Settings()}, R"({"tableType": "OFFLINE"})"), FailsWith(Code::kInvalid, "only a REALTIME"));
}

TEST(StreamConfig, AStartIsAnEndOfTheLogAPeriodOrAnInstant) {
  using enum StreamSeek::Kind;
  const Instant now = FromEpochMs(10'000'000);
  EXPECT_EQ(Must(ParseSeek("SMALLEST", now)), (StreamSeek{kSmallest, now}));
  EXPECT_EQ(Must(ParseSeek("1h", now)), (StreamSeek{kTime, FromEpochMs(6'400'000)}));
  EXPECT_EQ(Must(ParseSeek("30d", now)), (StreamSeek{kTime, FromEpochMs(0)}));
  EXPECT_EQ(Must(ParseSeek("1970-01-01T01:00:05+01:00", now)), (StreamSeek{kTime, FromEpochMs(5000)}));
}

}  // namespace
}  // namespace tamp::test
