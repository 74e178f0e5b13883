#include "tests/support/files.h"
#include "tests/unit/columnar/tables.h"

namespace tamp::test {
namespace {

class PublicParquetTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!exists(folder_)) GTEST_SKIP() << folder_ << " is absent";
  }

  std::string Bytes(const std::string& name) const { return Contents(folder_ / name); }
  Result<Loaded> Read(const std::string& name, const Lines& columns, std::string_view config = "{}") const {
    return Load(MakeTable(columns, config), Bytes(name + ".parquet"), {}, name);
  }

 private:
  std::filesystem::path folder_ = PublicDataDir() / "parquet";
};

TEST_F(PublicParquetTest, RefusesAnInt96ThatItsWriterOverflowed) {
  EXPECT_THAT(Read("int96_from_spark", {"a:TIMESTAMP"}),
              FailsWith(Code::kInvalid, "column 'a': an INT96 timestamp is out of range"));
}

TEST_F(PublicParquetTest, AgreesWithTheWritersOwnCsv) {
  Lines columns{"int_value:INT"};
  for (int width = 0; width <= 64; ++width) columns.push_back(fmt::format("bitwidth{}:LONG", width));
  const Lines rows = Must(Read("delta_binary_packed", columns)).rows;
  EXPECT_EQ(rows.size(), 200);
  EXPECT_EQ(rows, Must(Load(MakeTable(columns), Bytes("delta_binary_packed_expect.csv"))).rows);
}

TEST_F(PublicParquetTest, ErrorsNameTheRow) {
  EXPECT_THAT(Read("alltypes_plain", {"double_col:LONG"}),
              FailsWith(Code::kInvalid, "alltypes_plain: row 2, column 'double_col': '10.1' has a fraction"));
  const Loaded lenient = Must(Read("alltypes_plain", {"double_col:LONG", "string_col:STRING"},
                                   R"({"ingestionConfig": {"continueOnError": true}})"));
  EXPECT_EQ(lenient.rows, Lines(4, R"(0,"0")"));
  EXPECT_EQ(lenient.dropped, 4);
}

TEST_F(PublicParquetTest, RefusesAFileThatIsCutOrForeign) {
  const DefinitionPtr table = MakeTable({"id:INT"});
  const std::string bytes = Bytes("alltypes_plain.parquet");
  EXPECT_THAT(Load(table, bytes.substr(0, 900), {}, "upload"),
              FailsWith(Code::kInvalid, "upload: the Parquet file is truncated"));
  EXPECT_THAT(Load(table, bytes, {{"inputFormat", "csv"}}), FailsWith(Code::kInvalid, "it is a Parquet file"));
  EXPECT_THAT(Read("alltypes_plain", {"other:INT"}), FailsWith(Code::kInvalid, "shares no column"));
}

}  // namespace
}  // namespace tamp::test
