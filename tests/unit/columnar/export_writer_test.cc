#include "common/columnar/export_writer.h"

#include <random>

#include "common/base/json.h"
#include "tests/support/files.h"
#include "tests/unit/columnar/tables.h"

namespace tamp::test {
namespace {

std::string Export(const DefinitionPtr& table, const std::string& csv, const ExportWriter::Options& options) {
  const TempDir folder;
  const auto store = Must(OpenDeepStore(folder.path().string()));
  const auto writer = Must(ExportWriter::Open(Must(store->Create("out")), table->schema, options));
  const auto reader = Must(OpenInputFile({.file = FileOf(csv), .name = "in.csv"}, table));
  while (const BatchPtr batch = Must(reader->Next())) Must(writer->Write(batch));
  Must(writer->Finish());
  return Must(store->Read("out"));
}

std::string InQuotes(std::string_view text) {
  std::string cell = "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

TEST(ExportWriterTest, AwkwardValuesLoadBackEqual) {
  const Lines words{"",    " ",    "a;b",  "[1]", "[]", "\\N", "null",  "\"",
                    "x,y", "\r\n", "\té ", "#",   "=1", "1,5", "\ufeff"};
  const std::vector<std::pair<std::string, Lines>> columns{
      {"s:STRING", words},
      {"d:DOUBLE", {"NaN", "-Infinity", "0.1", "1.234", "1e300", "5e-324", "123456789012345680000"}},
      {"f:FLOAT[]", {"0.1;NaN", "[]", "[null]", "[3.4028235e38,null]"}},
      {"n:BIG_DECIMAL", {"0", "-99999999999999999999.999999999999999999", "1e-18", "100"}},
      {"t:TIMESTAMP", {"-0.001", "9999-12-31 23:59:59.999999", "9000000000000000", "-70000000000000.5"}},
      {"b:BYTES", {"", "00", "2c0a"}},
      {"j:JSON", {"null", "\"\"", "{\n\"a\": [1]}"}},
  };
  Lines specs{"m:STRING[]"};
  for (const auto& column : columns) specs.push_back(column.first);
  const DefinitionPtr table = MakeTable(specs);

  constexpr uint32_t kSeed = 20'260'301;
  SCOPED_TRACE(fmt::format("seed {}", kSeed));
  std::mt19937 random(kSeed);
  std::string csv = "m,s,d,f,n,t,b,j\n\\N,,,,,,,\n";
  for (int row = 0; row < 500; ++row) {
    Json list = Json::array();
    for (size_t size = random() % 3; size > 0; --size) list.push_back(words[random() % words.size()]);
    csv += InQuotes(list.dump());
    for (const auto& [spec, values] : columns) {
      csv += "," + (random() % 4 == 0 ? "" : InQuotes(values[random() % values.size()]));
    }
    csv += '\n';
  }
  const Lines rows = Must(Load(table, csv)).rows;
  ASSERT_EQ(rows.size(), 501);
  for (const ExportFormat format : {ExportFormat::kCsv, ExportFormat::kParquet}) {
    EXPECT_EQ(Must(Load(table, Export(table, csv, {format}), {}, "out")).rows, rows);
  }
  const Lines lines = Split(Trim(Export(table, csv, {ExportFormat::kJsonLines})), '\n');
  EXPECT_EQ(lines.size(), rows.size());
  EXPECT_THAT(lines, testing::Each(testing::ResultOf(ParseJsonObject, IsOk())));
}

TEST(ExportWriterTest, WritesPlainText) {
  const DefinitionPtr table = MakeTable({"s:STRING", "d:DOUBLE", "m:INT[]"});
  const std::string csv = "s,d,m\n\"\",NaN,1;2\n,-1.5,\n=A1,,[]\n";
  EXPECT_EQ(Export(table, csv, {ExportFormat::kCsv}), csv);
  EXPECT_EQ(Export(table, csv, {ExportFormat::kCsv, true}), "s,d,m\n\"\",NaN,1;2\n,-1.5,\n\"'=A1\",,[]\n");
  EXPECT_EQ(Export(table, csv, {ExportFormat::kJsonLines}), R"({"s":"","d":"NaN","m":[1,2]}
{"s":null,"d":-1.5,"m":null}
{"s":"=A1","d":null,"m":[]}
)");
}

TEST(ExportWriterTest, AnEmptyTableKeepsItsColumns) {
  const DefinitionPtr table = MakeTable({"a:INT", "b:STRING"});
  EXPECT_EQ(Export(table, "a\n", {ExportFormat::kCsv}), "a,b\n");
  const Loaded loaded = Must(Load(table, Export(table, "a\n", {ExportFormat::kParquet}), {}, "out"));
  EXPECT_EQ(loaded.rows, Lines());
  EXPECT_EQ(loaded.warnings, "");
}

}  // namespace
}  // namespace tamp::test
