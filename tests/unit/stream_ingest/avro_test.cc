#include "common/base/json.h"
#include "plugins/stream_ingest/plugin.h"
#include "tests/unit/stream_ingest/fixture.h"

namespace tamp::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

constexpr const char* kKeepsGoing = R"({"ingestionConfig": {"continueOnError": true}})";
constexpr const char* kOneLong = R"({"type": "record", "name": "R", "fields": [{"name": "n", "type": "long"}]})";
constexpr const char* kUrlKey = "schema.registry.rest.url";

std::string AvroLong(int64_t number) {
  uint64_t zigzag = (static_cast<uint64_t>(number) << 1) ^ static_cast<uint64_t>(number >> 63);
  std::string bytes;
  for (; zigzag >= 0x80; zigzag >>= 7) bytes += static_cast<char>(zigzag | 0x80);
  return bytes + static_cast<char>(zigzag);
}

std::string Framed(uint32_t id, const std::string& datum) {
  std::string bytes(1, '\0');
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(id >> shift);
  return bytes + datum;
}

std::string RecordOf(std::string_view fields, std::string_view name = "R") {
  return fmt::format(R"({{"type": "record", "name": "{}", "fields": [{}]}})", name, fields);
}

// With a registry, unless there is a schema.
StringMap AvroStream(const StringMap& properties = {}) {
  const bool own_schema = properties.contains("schema");
  StringMap settings{{"stream.kafka.decoder.class.name",
                      own_schema ? "SimpleAvroMessageDecoder" : "KafkaConfluentSchemaRegistryAvroMessageDecoder"},
                     {"stream.kafka.decoder.prop.schema.registry.rest.url", "http://a.invalid"}};
  for (const auto& [key, value] : properties) settings["stream.kafka.decoder.prop." + key] = value;
  return settings;
}

// Its registry is a function, so nothing is ever sent.
class AvroTable : public StreamedTable {
 public:
  explicit AvroTable(const Lines& columns, const StringMap& properties = {}, std::string_view config = "{}")
      : StreamedTable(StreamTable(columns, AvroStream(properties), config)) {
    registries.send = [this](const http::Call& call) -> Result<http::Response> {
      calls.push_back(call);
      if (failure && call.url.starts_with("http://a.invalid/")) return *failure;
      const std::optional<std::string> body = Lookup(replies, call.url.substr(call.url.find('/', 8)));
      return http::Response{.status = body ? 200 : 404, .body = body.value_or(R"({"error_code": 40403})")};
    };
  }

  void Register(int id, const std::string& schema, Json reply = Json::object()) {
    reply["schema"] = schema;
    replies[fmt::format("/schemas/ids/{}", id)] = DumpJson(reply);
  }

  StringMap replies;
  std::optional<Result<http::Response>> failure;  // Of the server a.invalid.
  std::vector<http::Call> calls;
};

TEST(AvroStreamTest, AnInlineSchemaReadsWhatFollowsTheLeadingBytes) {
  AvroTable table({"n:LONG"}, {{"schema", kOneLong}, {"leading.bytes.to.strip", "2"}});
  table.log.AddValues({"xy" + AvroLong(-7), "x"});
  table.Read();
  EXPECT_THAT(table.LiveRows(), ElementsAre("-7"));
  EXPECT_THAT(table.HaltDetail(HaltCause::kBadRecord), AllOf(HasSubstr("offset 1"), HasSubstr("2 should precede")));
  EXPECT_THAT(table.calls, IsEmpty());
}

TEST(AvroStreamTest, BadSettingsAreRefusedByNameAndWithoutSecrets) {
  const std::vector<std::pair<StringMap, std::string>> refusals{
      {{{"schema", "{"}}, "prop.schema: malformed JSON"},
      {{{"schema", R"("long")"}}, "prop.schema: it is not a record"},
      {{{"schema", RecordOf(R"({"name": "n", "type": "lung"})")}}, "prop.schema: the type 'lung'"},
      {{{"schema", kOneLong}, {"leading.bytes.to.strip", "-1"}}, "prop.leading.bytes.to.strip"},
      {{{"enableLogicalTypes", "maybe"}}, "prop.enableLogicalTypes"},
      {{{"recordExtractorClass", "my.OwnAvroRecordExtractor"}}, "prop.recordExtractorClass"},
      {{{kUrlKey, "http://a.invalid, u:hush@b.invalid"}}, "rest.url: URL 2"},
      {{{"basic.auth.user.info", "hush"}}, "user.info: it must be user:password"},
      {{{"basic.auth.credentials.source", "SASL_INHERIT"}}, "credentials.source"},
      {{{"schema.registry.bearer.auth.token", "hush"}}, "schema.registry.bearer.auth.token is not supported"},
      {{{"schema.registry.ssl.keystore.location", "a.p12"}}, "ssl.keystore.location is not supported"},
      {{{"schema.registry.ssl.truststore.location", "/dev/null"}}, "ssl.truststore.location: cannot read PEM"},
  };
  for (const auto& [properties, message] : refusals) {
    const Status status = stream_ingest::MakePlugin()->Validate(*StreamTable({"n:LONG"}, AvroStream(properties)), {});
    EXPECT_THAT(status, FailsWith(Code::kInvalid, message));
    EXPECT_THAT(status.message(), Not(HasSubstr("hush")));
  }
}

TEST(AvroStreamTest, VersionsWithOtherTypesMixAndEachIsFetchedOnce) {
  AvroTable table({"n:LONG", "m:INT"});
  table.Register(1, kOneLong);
  table.Register(258, RecordOf(R"({"name": "M", "type": "int"}, {"name": "other", "type": "null"},
      {"name": "n", "type": {"type": "long", "logicalType": "timestamp-micros"}})"));
  const Lines values{Framed(1, AvroLong(5999)), Framed(258, AvroLong(1) + AvroLong(5999)), Framed(1, AvroLong(6))};
  table.log.AddValues(values);
  EXPECT_EQ(table.Read().progress.at(0).unknown_fields.at("other"), 1);
  EXPECT_THAT(table.LiveRows(), ElementsAre("5999,null", "5,1", "6,null"));
  table.log.AddValues(values);
  table.Read();
  EXPECT_THAT(table.LiveRows(), SizeIs(6));
  EXPECT_THAT(table.calls, SizeIs(2));
}

TEST(AvroStreamTest, ReferencesAreResolvedAndMayBeAUnionOfRecords) {
  AvroTable table({"n:LONG", "inner:JSON"});
  const auto refer = [](const char* subject) { return Json{{"subject", subject}, {"version", 2}}; };
  table.replies["/subjects/r%2F1/versions/2?deleted=true"] = DumpJson({{"schema", kOneLong}});
  table.replies["/subjects/outer/versions/2?deleted=true"] =
      DumpJson({{"schema", RecordOf(R"({"name": "inner", "type": "R"})", "a.Outer")},
                {"references", Json::array({refer("r/1")})}});
  table.Register(1, R"(["R", "a.Outer"])", {{"references", Json::array({refer("outer"), refer("r/1")})}});
  table.Register(2, R"("Gone")", {{"references", Json::array({refer("gone")})}});
  table.log.AddValues({Framed(1, AvroLong(0) + AvroLong(3)), Framed(1, AvroLong(1) + AvroLong(4)), Framed(2, "")});
  table.Read();
  EXPECT_THAT(table.LiveRows(), ElementsAre("3,null", R"(null,"{\"n\":4}")"));
  EXPECT_THAT(table.HaltDetail(HaltCause::kBadRecord), HasSubstr("schema 2: its reference to 'gone', version '2'"));
}

TEST(AvroStreamTest, WhatCannotBeDecodedIsABadRecord) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "has 0 byte(s)"},
      {R"({"n": 1})", "starts with the byte 0x7b"},
      {Framed(1, "\x80"), "field 'n': the data are cut short"},
      {Framed(1, AvroLong(1) + "xy"), "2 byte(s) follow the record"},
      {Framed(2, ""), "'PROTOBUF', and not AVRO"},
      {Framed(3, AvroLong(1)), "not an Avro record"},
      {Framed(4, AvroLong(300'000) + AvroLong(0)), "the record is longer than"},
      {Framed(9, ""), "schema 9: the registry at http://a.invalid does not have it"},
      {Framed(UINT32_MAX, ""), "negative"},
  };
  for (const auto& [value, cause] : cases) {
    AvroTable table({"n:LONG"}, {}, kKeepsGoing);
    table.memory_bytes = 1 << 20;
    table.Register(1, kOneLong);
    table.Register(2, "message R {}", {{"schemaType", "PROTOBUF"}});
    table.Register(3, R"("long")");
    table.Register(4, RecordOf(R"({"name": "x", "type": {"type": "array", "items": "null"}})"));
    table.log.AddValues({Framed(1, AvroLong(1)), value, Framed(1, AvroLong(2))});
    table.Read();
    EXPECT_THAT(table.LiveRows(), ElementsAre("1", "2")) << cause;
    EXPECT_THAT(table.DeadLetters(), ElementsAre(HasSubstr(cause)));
  }
}

TEST(AvroStreamTest, ARegistryThatGivesNoVerdictCostsNoRecord) {
  const std::vector<std::pair<Result<http::Response>, std::string>> failures{
      {Unavailable("cannot connect"), "cannot connect"},
      {http::Response{.status = 401, .body = "u:hush"}, "http://a.invalid refused the credentials"},
      {http::Response{.status = 500}, "status 500"},
      {http::Response{.status = 404, .body = R"({"error_code": 404})"}, "not as a schema registry does"},
      {http::Response{.body = "<html>"}, "not as a schema registry does"},
  };
  for (const auto& [failure, cause] : failures) {
    AvroTable table({"k:LONG", "n:LONG"}, {{kUrlKey, "http://u:hus%68@a.invalid/"}},
                    R"({"ingestionConfig": {"continueOnError": true}, "dedupConfig": {"dedupEnabled": true}})");
    for (const int id : {1, 2}) table.Register(id, RecordOf(R"({"name": "k", "type": "long"})"));
    table.log.AddValues({Framed(1, AvroLong(0))});
    table.Read();
    table.failure = failure;
    table.log.AddValues({Framed(1, AvroLong(1)), Framed(2, AvroLong(2)), Framed(1, AvroLong(3))});
    for (int tries = 0; tries < 2; ++tries) {
      const Outage outage = table.Read().outage.value_or(Outage());
      EXPECT_THAT(outage.reason, AllOf(HasSubstr("schema 2"), HasSubstr(cause), Not(HasSubstr("hus"))));
      EXPECT_FALSE(outage.whole_cluster);
      EXPECT_EQ(table.position.next_offset, 2);
    }
    table.failure.reset();
    EXPECT_FALSE(table.Read().outage);
    EXPECT_THAT(table.LiveRows(), ElementsAre("0,null", "1,null", "2,null", "3,null"));
    EXPECT_THAT(table.DeadLetters(), IsEmpty());
    EXPECT_EQ(table.calls.back().headers.at("Authorization"), "Basic dTpodXNo");
  }
}

TEST(AvroStreamTest, AHaltBeforeTheRegistryFailsIsNoOutage) {
  AvroTable table({"n:LONG"});
  table.failure = Unavailable("cannot connect");
  table.log.AddValues({"broken", Framed(1, AvroLong(1))});
  EXPECT_FALSE(table.Read().outage);
  EXPECT_THAT(table.HaltDetail(HaltCause::kBadRecord), HasSubstr("offset 0"));
}

TEST(AvroStreamTest, AServerThatIsDownOrLagsIsPassedOver) {
  const std::vector<Result<http::Response>> failures{Unavailable("cannot connect"),
                                                     http::Response{.status = 404, .body = R"({"error_code": 40403})"}};
  for (const Result<http::Response>& failure : failures) {
    AvroTable table({"n:LONG"}, {{kUrlKey, "http://a.invalid, http://b.invalid"}});
    table.failure = failure;
    table.Register(1, kOneLong);
    table.log.AddValues({Framed(1, AvroLong(1))});
    table.Read();
    EXPECT_THAT(table.LiveRows(), ElementsAre("1"));
  }
}

TEST(AvroStreamTest, AReadEndsAfterManyIdsAndAnUnknownOneIsAskedForAgain) {
  AvroTable table({"n:LONG"}, {}, kKeepsGoing);
  for (int record = 0; record < 600; ++record) table.log.Add({Framed(record / 2, AvroLong(record))});
  table.Read();
  EXPECT_THAT(table.calls, SizeIs(256));
  EXPECT_EQ(table.position.next_offset, 511);
  table.Register(255, kOneLong);
  table.Read();
  EXPECT_THAT(table.LiveRows(), ElementsAre("511"));
}

TEST(AvroStreamTest, ANullValueDeletesByAPlainKeyOnly) {
  AvroTable table({"k:STRING", "gone:BOOLEAN", "ts:LONG:EPOCH"}, {{"onNullValue", "delete"}},
                  R"({"upsertConfig": {"mode": "FULL", "deleteRecordColumn": "gone"}})");
  table.Register(1, RecordOf(R"({"name": "k", "type": "int"},
      {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-micros"}})"));
  for (const int key : {1, 2}) table.log.Add({Framed(1, AvroLong(key) + AvroLong(kRecordTime * 1000 + 7))});
  table.log.Add({.key = "1"});
  table.log.Add({.key = Framed(5, AvroLong(1) + "2")});
  table.Read();
  EXPECT_THAT(table.LiveRows(), ElementsAre(fmt::format(R"("2",null,{})", kRecordTime)));
  EXPECT_THAT(table.HaltDetail(HaltCause::kBadRecord), AllOf(HasSubstr("offset 3"), HasSubstr("framing")));
}

TEST(SchemaCacheTest, ForgetsWhatWasUsedLeastRecently) {
  const auto schema = std::make_shared<const avro::WriterSchema>(Must(
      avro::ParseWriterSchema(RecordOf(fmt::format(R"({{"name": "{}", "type": "int"}})", std::string(9000, 'n'))))));
  intake::SchemaCache cache(20'000);
  cache.Add("a", schema);
  cache.Add("b", schema);
  EXPECT_EQ(cache.Find("a"), schema);
  cache.Add("c", schema);
  EXPECT_EQ(cache.Find("b"), nullptr);
  EXPECT_EQ(cache.Find("a"), schema);
  EXPECT_EQ(cache.Find("c"), schema);
}

}  // namespace
}  // namespace tamp::test
