#include "tests/support/files.h"
#include "tests/unit/columnar/tables.h"

namespace tamp::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kLenient = R"({"ingestionConfig": {"continueOnError": true}})";

DefinitionPtr Cities(std::string_view config = "{}") {
  return MakeTable({"city_name:STRING", "open:BOOLEAN", "amount:DOUBLE"}, config);
}

std::string Utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(CsvTest, FilesAsPeopleSaveThemLoadLikeTheCleanOne) {
  for (const std::string& file : Lines{
           "city_name,open,amount\nZürich,true,1234.5\nRome,false,\n",
           "\xef\xbb\xbf\"city_name\",open,amount\r\nZürich,TRUE,1234.5\r\nRome,False,",
           "city_name,open,amount\rZ\xfcrich,yes,1234.5\rRome,N,\r",
           Utf16(u"\ufeffcity_name\topen\tamount\r\nZürich\t1\t1234.5\r\nRome\t0\t\r\n", false),
           Utf16(u"city_name|open|amount\nZürich|t|1.2345e3\nRome|f|\n", true),
           "sep=;\ncity_name;open;amount\nZürich;true;1.234,5\nRome;false;\n",
           "city_name;open;amount\nZürich;true;1\u00a0234,5\nRome;false;\n",
           "Sales, by city\n\nExported,today,\n City Name ,OPEN , Amount\nZürich,true,1234.5\nRome,false,\n",
           "city_name,open,amount\nZürich , true, \"1,234.5\"\n  \nRome,false, \n,,\n",
           "amount,note,open,city_name,\n1234.5,\"two\nlines\",true,Zürich,\n,,false,Rome,\n",
           "city_name,open,amount\nZürich,true,1234.5,\nRome,false,,\n",
           "city_name,open,amount\n\"Zürich\",\"true\",\"1234.5\"\n\"Rome\",\"false\",\"\"\n\"\",\"\",\"\"\n",
       }) {
    EXPECT_THAT(Must(Load(Cities(), file)).rows, ElementsAre(R"("Zürich",true,1234.5)", R"("Rome",false,null)"))
        << file;
  }
}

TEST(CsvTest, NeverMisreadsADamagedFile) {
  for (const auto& [rows, message] : std::vector<std::pair<std::string, std::string>>{
           {"1,true,a\n2,true,\"b\n3,true,c\n", "in.csv: line 3: a quote is never closed"},
           {"1,true,\"a\n2,true,\"b\"\n", "line 2: a quote is not closed where its value ends, and runs on to line 3"},
           {"1,true,\"a\"b\n", "line 2: text follows a closing quote"},
           {"1,true,\"a\nb\"\n\n2,true\n", "line 5: the row has 2 fields, but the header has 3"},
           {"1,true,a\n2,true,Doe, Jane\n", "line 3: the row has 4 fields"},
           {"1,true,a\n2,1,true,\n", "line 3: the row has 4 fields"},
           {"1,true,a\n2,maybe,b\nx,true,c\n", "line 3, column 'open': 'maybe'"},
           {"1,true,é\n2,true,\xe9\n", "line 3, column 'city_name': '\\xe9' is not valid UTF-8"},
           {"1,true,\xcc\xee\xf1\xea\xe2\xe0\n", "recordReader.prop.encoding"},
           {"\"1,234\",true,a\n", "line 2, column 'amount': '1,234' depends on the decimal separator"},
           {"\"1,5\",true,a\n2.5,true,b\n", "decimalSeparator"},
       }) {
    EXPECT_THAT(Load(Cities(), "amount,open,city_name\n" + rows), FailsWith(Code::kInvalid, message)) << rows;
  }
  EXPECT_THAT(Load(Cities(), "open,amount,open\n1,1,0\n"), FailsWith(Code::kInvalid, "'open' appears twice"));
  EXPECT_THAT(Load(Cities(), "Rome,true,1\nopen,true,2\n"), FailsWith(Code::kInvalid, "recordReader.prop.header"));
}

TEST(CsvTest, NamesWhatItCannotRead) {
  EXPECT_THAT(Load(Cities(), ""), FailsWith(Code::kInvalid, "in.csv: the file is empty"));
  EXPECT_THAT(Load(Cities(), "\n \n"), FailsWith(Code::kInvalid, "the file is empty"));
  EXPECT_THAT(Load(Cities(), "\x1f\x8b\x08"), FailsWith(Code::kInvalid, "gzip"));
  EXPECT_THAT(Load(Cities(), "<?xml version"), FailsWith(Code::kInvalid, "XML"));
  EXPECT_THAT(Load(Cities(), "open\n1\n", {}, "in.parquet"), FailsWith(Code::kInvalid, "not a Parquet file"));
  EXPECT_THAT(Load(Cities(), "open\n", {{"inputFormat", "orc"}}), FailsWith(Code::kInvalid, "'orc'"));
  EXPECT_THAT(Load(Cities(), "open\n", {{"colour", "red"}}), FailsWith(Code::kInvalid, "recordReader.prop.colour"));
  EXPECT_THAT(Load(Cities(), "open\n", {{"encoding", "Klingon"}}), FailsWith(Code::kInvalid, "KLINGON"));
}

TEST(CsvTest, OptionsSettleWhatTheFileCannot) {
  for (const auto& [file, options] : std::vector<std::pair<std::string, StringMap>>{
           {"# note\nRim,NA,1.5\n",
            {{"header", "city_name,open,amount"}, {"commentMarker", "#"}, {"nullStringValue", "NA"}}},
           {"a:b\nRim:1.5\n", {{"header", "city_name:amount"}, {"delimiter", ":"}, {"skipHeader", "true"}}},
           {"city_name\topen\tamount\nRim\t\\N\t1.5\n", {{"fileFormat", "MYSQL"}}},
           {"city_name;amount\n'Rim';1,500\n", {{"decimalSeparator", ","}, {"quoteCharacter", "'"}}},
       }) {
    EXPECT_THAT(Must(Load(Cities(), file, options)).rows, ElementsAre(R"("Rim",null,1.5)")) << file;
  }
  EXPECT_THAT(Must(Load(Cities(), "city_name\n\xd0\xe8\xec\n", {{"encoding", "windows-1251"}})).rows,
              ElementsAre(R"("Рим",null,null)"));
  EXPECT_THAT(Must(Load(Cities(), "city_name\n\"a\\\"b\"\n", {{"escapeCharacter", "\\"}})).rows,
              ElementsAre(R"("a\"b",null,null)"));
}

TEST(CsvTest, ReadsDatesWhoseOrderIsClear) {
  const DefinitionPtr table = MakeTable({"ts:INT:SIMPLE_DATE_FORMAT|yyyyMMdd"});
  for (const char* rows : {"31/01/2024\n02/03/2024", "1/31/2024\n3/2/2024", "31.01.2024\n02.03.2024",
                           "2024/01/31\n2024-03-02", "31 Jan 2024\n\"March 2, 2024 12:00 AM\""}) {
    EXPECT_THAT(Must(Load(table, std::string("ts\n") + rows)).rows, ElementsAre("20240131", "20240302")) << rows;
  }
  EXPECT_THAT(Load(table, "ts\n02/03/2024"), FailsWith(Code::kInvalid, "dateOrder"));
  EXPECT_THAT(Must(Load(table, "ts\n02/03/2024", {{"dateOrder", "MDY"}})).rows, ElementsAre("20240203"));
  EXPECT_THAT(Load(table, "ts\n2024-03-02 10:30"), FailsWith(Code::kInvalid, "more exact"));
}

TEST(CsvTest, ReadsEveryTypeAndKeepsNullApartFromEmpty) {
  const DefinitionPtr table =
      MakeTable({"s:STRING", "i:INT[]", "f:FLOAT", "d:BIG_DECIMAL", "t:TIMESTAMP", "j:JSON", "b:BYTES", "u:UUID"});
  EXPECT_THAT(Must(Load(table, R"(s,i,f,d,t,j,b,u
"",1;2.0,NaN,-0.10,2024-02-29 12:00:00.000001,"{""a"":1}",00Ff,0123456789ABCDEF0123456789abcdef
,"[3,null]",-0.0,1e19,86400000,,"",
)"))
                  .rows,
              ElementsAre(R"("",[1,2],"NaN",-0.1,"2024-02-29T12:00:00.000001Z","{\"a\":1}","00ff",)"
                          R"("01234567-89ab-cdef-0123-456789abcdef")",
                          R"(null,[3,null],0.0,10000000000000000000,"1970-01-02T00:00:00.000Z",null,"",null)"));
}

TEST(CsvTest, AValueThatDoesNotFitIsAnError) {
  for (const auto& [type, value, problem] : std::vector<std::tuple<std::string, std::string, std::string>>{
           {"INT", "2147483648", "is outside the range of INT"},
           {"LONG", "9223372036854775808", "is outside the range of LONG"},
           {"LONG", "1.5", "has a fraction"},
           {"FLOAT", "1e39", "is outside the range of FLOAT"},
           {"DOUBLE", "12kg", "is not a number"},
           {"DOUBLE", "N/A", "is not a number (for CSV, recordReader.prop.nullStringValue"},
           {"BIG_DECIMAL", "1e-19", "has more than the column's 18 digits after"},
           {"BIG_DECIMAL", "1e20", "has more than the column's 20 digits before"},
           {"TIMESTAMP", "2023-02-29", "is not a timestamp"},
           {"JSON", "[1", "is not valid JSON"},
           {"BYTES", "abc", "is not hexadecimal"},
           {"UUID", "0123", "is not a UUID"},
       }) {
    EXPECT_THAT(Load(MakeTable({"v:" + type}), "v\n" + value),
                FailsWith(Code::kInvalid, fmt::format("in.csv: line 2, column 'v': '{}' {}", value, problem)));
  }
  EXPECT_THAT(Load(MakeTable({"v:INT[]"}), "v\n1;2\n3;x\n"), FailsWith(Code::kInvalid, "line 3, column 'v': 'x'"));
}

TEST(CsvTest, FillsAndLimitsOnlyWhereTheSchemaSaysSo) {
  const Lines columns{R"(a:STRING:{"maxLength": 2})", R"(b:INT[]:{"defaultNullValue": 7})",
                      R"(c:STRING:{"maxLength": 1, "maxLengthExceedStrategy": "SUBSTITUTE_DEFAULT_VALUE",
                                   "defaultNullValue": "?"})",
                      R"(d:LONG:{"defaultNullValue": -1})"};
  const Loaded loaded = Must(Load(MakeTable(columns), "a,b,c,z\nééé,,long,1\n"));
  EXPECT_THAT(loaded.rows, ElementsAre(R"("éé",[7],"?",-1)"));
  EXPECT_THAT(loaded.warnings, testing::AllOf(HasSubstr("schema lacks: 'z'"), HasSubstr("missing values: 'd'")));
  EXPECT_THAT(
      Must(Load(MakeTable(columns, R"({"tableIndexConfig": {"nullHandlingEnabled": true}})"), "a,b\nx,\n")).rows,
      ElementsAre(R"("x",null,null,null)"));
  EXPECT_THAT(Load(MakeTable({R"(a:STRING:{"maxLength": 2, "maxLengthExceedStrategy": "ERROR"})"}), "a\nabc"),
              FailsWith(Code::kInvalid, "maxLength of 2"));
}

TEST(CsvTest, ChecksTimes) {
  const Lines columns{"n:INT", "ts:LONG:EPOCH"};
  const std::string seconds = "n,ts\n1,1709208000000\n2,1709208000\n";
  EXPECT_THAT(Load(MakeTable(columns), "n,ts\n1,\n"),
              FailsWith(Code::kInvalid, "line 2, column 'ts': the time is missing"));
  EXPECT_THAT(Load(MakeTable(columns), "n\n1\n"), FailsWith(Code::kInvalid, "time column"));
  EXPECT_THAT(Load(MakeTable(columns), seconds),
              FailsWith(Code::kInvalid, "line 3, column 'ts': '1709208000' is 1970"));
  EXPECT_THAT(Load(MakeTable(columns, kLenient), seconds), FailsWith(Code::kInvalid, "rowTimeValueCheck"));
  const auto with = [&](const char* config) { return Must(Load(MakeTable(columns, config), seconds)).rows.size(); };
  EXPECT_EQ(with(R"({"ingestionConfig": {"continueOnError": true, "rowTimeValueCheck": true}})"), 1);
  EXPECT_EQ(with(R"({"ingestionConfig": {"segmentTimeValueCheck": false}})"), 2);
}

TEST(CsvTest, ContinueOnErrorDropsAndCountsBadRows) {
  const Loaded loaded = Must(Load(Cities(kLenient), "city_name,open,amount\na,maybe,x\nb,true,1\nc,true\n"));
  EXPECT_THAT(loaded.rows, ElementsAre(R"("b",true,1.0)"));
  EXPECT_EQ(loaded.dropped, 2);
  EXPECT_THAT(loaded.warnings, HasSubstr("left out 2 of 3 rows; the first was at line 2, column 'open'"));
  EXPECT_THAT(Load(Cities(kLenient), "city_name\n\"a\nb\n"), FailsWith(Code::kInvalid, "never closed"));
}

TEST(CsvTest, KeepsItsPlaceAcrossBuffers) {
  constexpr int kRows = 90'000;
  std::u16string text = u"\ufeffs,n\r\n";
  for (int i = 0; i < kRows; ++i) text += u"\"\U0001F600\"\"\r\n\"," + std::u16string(1 + i % 7, u'1') + u"\r\n";
  const DefinitionPtr table = MakeTable({"s:STRING", "n:INT"});
  const Lines rows = Must(Load(table, Utf16(text, false))).rows;
  ASSERT_EQ(rows.size(), kRows);
  for (int i = 0; i < kRows; ++i) ASSERT_EQ(rows[i], "\"\U0001F600\\\"\\u000d\\n\"," + std::string(1 + i % 7, '1'));
  EXPECT_THAT(Load(table, Utf16(text + u"a,b", false)), FailsWith(Code::kInvalid, "line 180002, column 'n'"));
}

TEST(CsvTest, ReadsPinotsFeatureTest) {
  const auto folder = PublicDataDir() / "pinot/featureTest1";
  if (!exists(folder)) GTEST_SKIP() << folder << " is absent";
  std::string text = Contents(folder / "FeatureTest1-data-00.csv");
  constexpr std::string_view kPlaceholder = "__GENERATION_NUMBER__";
  for (size_t at = 0; (at = text.find(kPlaceholder)) != std::string::npos;) text.replace(at, kPlaceholder.size(), "1");
  const std::string config = Contents(folder / "recordReaderConfig.json");
  const size_t start = config.find("HoursSinceEpoch");
  const StringMap options{{"commentMarker", "#"}, {"header", config.substr(start, config.find('"', start) - start)}};
  const Lines rows =
      Must(Load(ReadTable(folder / "FeatureTest1-schema.json", folder / "feature-test-1.json"), text, options)).rows;
  ASSERT_EQ(rows.size(), 10);
  EXPECT_THAT(rows[0], HasSubstr(R"(["m2-0-0","m2-0-1"],[3,4],[6,7],"Java C++ Python","01a0bc")"));
}

}  // namespace
}  // namespace tamp::test
