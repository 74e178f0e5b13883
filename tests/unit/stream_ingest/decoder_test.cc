#include <random>

#include "common/columnar/json/json_splitter.h"
#include "common/columnar/value_parser.h"
#include "tests/unit/stream_ingest/fixture.h"

namespace tamp::test {
namespace {

using testing::HasSubstr;

// The record's row, or why its partition halts.
std::string Outcome(const Lines& columns, const FakeRecord& record, std::string_view config = "{}") {
  StreamedTable table(StreamTable(columns, {}, config));
  table.log.Add(record);
  table.Read();
  return table.position.halt ? table.position.halt->detail : table.LiveRows().at(0);
}

std::string ValueAs(const std::string& type, const std::string& json) {
  return Outcome({"v:" + type}, {R"({"v": )" + json + " }"});
}

struct Case {
  const char* type;
  const char* json;
  const char* expected;
};

TEST(StreamDecoderTest, TakesWhatProducersSend) {
  for (const auto& [type, json, expected] : std::vector<Case>{
           {"INT", "-12", "-12"},
           {"INT", R"(" 12")", "12"},
           {"INT", "1.2e1", "12"},
           {"INT", "true", "1"},
           {"INT", R"("")", "null"},
           {"INT", "[7]", "7"},
           {"INT", "[]", "null"},
           {"LONG", "9007199254740993", "9007199254740993"},
           {"DOUBLE", "0.1", "0.1"},
           {"DOUBLE", R"("NaN")", R"("NaN")"},
           {"DOUBLE", "NaN", R"("NaN")"},
           {"DOUBLE[]", "[-Infinity, Infinity]", R"(["-Infinity","Infinity"])"},
           {"FLOAT", "1.5", "1.5"},
           {R"(BIG_DECIMAL:{"precision":38,"scale":2})", "123456789012345678901234567890.12",
            "123456789012345678901234567890.12"},
           {"BOOLEAN", "false", "false"},
           {"BOOLEAN", "1", "true"},
           {"BOOLEAN", R"("No")", "false"},
           {"STRING", R"("a\n\u00f8\ud83d\ude00")", R"("a\nø😀")"},
           {"STRING", R"("")", R"("")"},
           {"STRING", "123456789012345678901234567890.10", R"("123456789012345678901234567890.10")"},
           {"STRING", "true", R"("true")"},
           {"STRING", R"({"a": [1, {}]})", R"("{\"a\": [1, {}]}")"},
           {"STRING", "[1]", R"("[1]")"},
           {"JSON", "[1, 2]", R"("[1, 2]")"},
           {"JSON", R"("{\"a\":1}")", R"("{\"a\":1}")"},
           {"JSON", R"("12")", R"("\"12\"")"},
           {"JSON", "null", "null"},
           {"BYTES", R"("00FF")", R"("00ff")"},
           {"INT[]", R"([1, "2", null])", "[1,2,null]"},
           {"INT[]", "3", "[3]"},
           {"INT[]", "[]", "[]"},
           {"INT[]", "null", "null"},
           {"STRING[]", R"(["a\"", 1, [2]])", R"(["a\"","1","[2]"])"},
           {"LONG:EPOCH|SECONDS", R"("2026-03-01T01:00:00+01:00")", "1772323200"},
           {"INT:SIMPLE_DATE_FORMAT|yyyyMMdd", "20260301", "20260301"},
       }) {
    EXPECT_EQ(ValueAs(type, json), expected) << type << " " << json;
  }
  EXPECT_THAT(ValueAs("TIMESTAMP", "1772323200000"), HasSubstr("2026-03-01"));
  EXPECT_EQ(ValueAs("TIMESTAMP", R"("2026-03-01T00:00:00Z")"), ValueAs("TIMESTAMP", "1772323200000"));
}

TEST(StreamDecoderTest, RefusesWhatWouldBeMisread) {
  for (const auto& [type, json, expected] : std::vector<Case>{
           {"INT", "2147483648", "column 'v': '2147483648' is outside the range of INT"},
           {"LONG", "18446744073709551616", "outside the range of LONG"},
           {"LONG", "1.5", "has a fraction"},
           {"LONG", "[1, 2]", "a list of 2 values"},
           {"LONG", R"({"long": 1})", "cannot be LONG"},
           {"LONG[]", "[1, [2]]", "cannot be LONG"},
           {"DOUBLE", "1e999", "outside the range"},
           {"LONG", "NaN", "is not a number"},
           {"JSON", "[NaN]", "not valid JSON"},
           {"BOOLEAN", "2", "neither true nor false"},
           {"BYTES", "1234", "is not a string"},
           {"BYTES", R"("aGk=")", "not hexadecimal"},
           {"TIMESTAMP", "true", "cannot be a time"},
           {"INT:SIMPLE_DATE_FORMAT|yyyyMMdd", "20261301", "not a time in the format"},
           {R"(STRING:{"maxLength":2,"maxLengthExceedStrategy":"ERROR"})", R"("abc")", "maxLength"},
           {"STRING", R"("\ud83d")", "bad escape"},
           {"STRING", "01", "a number is malformed"},
           {"STRING", "nul", "not valid JSON"},
           {"STRING", R"(1} {"v": 2)", "more follows"},
       }) {
    EXPECT_THAT(ValueAs(type, json), HasSubstr(expected)) << type << " " << json;
  }
  EXPECT_THAT(ValueAs("STRING", std::string(100'000, '[') + std::string(100'000, ']')), HasSubstr("levels deep"));
  EXPECT_THAT(Outcome({"v:INT"}, {""}), HasSubstr("the value is empty"));
  EXPECT_THAT(Outcome({"v:INT"}, {"[{}]"}), HasSubstr("not a JSON object"));
  EXPECT_THAT(Outcome({"v:INT"}, {R"({"other": [1,], "v": 1})"}), HasSubstr("not valid JSON"));
}

TEST(StreamDecoderTest, AppliesTheRulesOfFiles) {
  const Lines timed{"ts:LONG:EPOCH"};
  EXPECT_THAT(Outcome(timed, {"{}"}), HasSubstr("the time is missing"));
  EXPECT_THAT(Outcome(timed, {R"({"ts": 1772323200})"}), HasSubstr("check the column's unit"));
  EXPECT_THAT(Outcome({"k:INT"}, {"{}"}, R"({"dedupConfig": {"dedupEnabled": true}})"), HasSubstr("key is missing"));
  const char* fills = R"({"tableIndexConfig": {"nullHandlingEnabled": false}})";
  EXPECT_EQ(Outcome({R"(v:INT:{"defaultNullValue":7})"}, {"{}"}, fills), "7");
}

TEST(StreamDecoderTest, MatchesNamesAsFilesDo) {
  EXPECT_EQ(Outcome({"userId:INT"}, {"\xEF\xBB\xBF{\"User_ID\": 1}\r\n"}), "1");
  EXPECT_EQ(Outcome({"userId:INT"}, {R"({"userId": "x", "user\u0049d": 2})"}), "2");
  EXPECT_EQ(Outcome({"userId:INT"}, {R"({"user_id": 1, "userId": 2, "USERID": 3})"}), "2");
  EXPECT_EQ(Outcome({"a_b:INT", "aB:INT"}, {R"({"AB": 1, "a_b": 2})"}), "2,1");
  EXPECT_THAT(Outcome({"userId:INT"}, {R"({"user_id": 1, "USERID": 3})"}), HasSubstr("could both be"));
  EXPECT_THAT(Outcome({"a_b:INT", "aB:INT"}, {R"({"AB": 1})"}), HasSubstr("could be 'a_b' or 'aB'"));
}

TEST(StreamDecoderTest, FillsRecordColumnsFromTheRecordAlone) {
  const FakeRecord record{R"({"key": 1, "__key": 2, "__header$x": 3})", "\xff", {{"h", "1"}, {"h", "2"}}};
  EXPECT_EQ(Outcome({"__key:BYTES", "__header$h:INT", "__header$x:INT", "__metadata$offset:STRING",
                     "__metadata$partition:INT", "__metadata$recordTimestamp:LONG:EPOCH|SECONDS"},
                    record),
            R"("ff",2,null,"0",3,1772323200)");
  EXPECT_THAT(Outcome({"__key:STRING"}, record), HasSubstr("only a BYTES column"));
}

TEST(StreamDecoderTest, AgreesWithAnotherParserOnWhatIsJson) {
  const std::string valid = R"({"a": [1, -0.5e+3, {"b": null, "": []}], "c\n": "d\"", "e": true, "f": {}})";
  const std::string alphabet = "{}[]\",:\\ 01-.etn\t";
  std::mt19937 random(20260301);
  json::JsonSplitter splitter;
  json::Arena arena;
  std::vector<json::Member> members;
  int accepted = 0;
  for (int round = 0; round < 30'000; ++round) {
    std::string text = valid;
    for (auto edits = 1 + random() % 3; edits > 0; --edits) {
      const size_t at = random() % (text.size() + 1);
      const size_t removed = random() % 4 == 0 ? random() % 20 : random() % 2;
      text.replace(at, removed, random() % 2, alphabet[random() % alphabet.size()]);
    }
    arena.Clear();
    const bool split = splitter.SplitObject(arena.Copy(text), arena, members).ok();
    // The other parser refuses a number that passes the range of a double.
    if (split && text.find("e+3") != text.find("e+3,")) continue;
    ASSERT_EQ(split, IsJson(text) && Trim(text).starts_with('{')) << text;
    accepted += split ? 1 : 0;
  }
  EXPECT_GT(accepted, 1000);
}

}  // namespace
}  // namespace tamp::test
