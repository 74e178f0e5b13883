#include "common/keys/rules.h"

#include <limits>

#include "tests/unit/key_index/fixture.h"

namespace tamp::test {
namespace {

using testing::ElementsAre;

constexpr std::string_view kByV = R"({"upsertConfig": {"comparisonColumns": ["v"]}})";

class OneBatch final : public BatchReader {
 public:
  explicit OneBatch(BatchPtr batch) : batch_(std::move(batch)) {}
  Result<BatchPtr> Next() override { return std::move(batch_); }

 private:
  BatchPtr batch_;
};

BatchPtr BatchOf(const DefinitionPtr& table, std::string csv) {
  return Must(Must(OpenInputFile({.file = FileOf(std::move(csv)), .name = "in.csv"}, table))->Next());
}

// What becomes of rows that all have one key.
struct Story {
  std::string wins;  // A letter for each row: W, or l for a loser.
  std::vector<int> signals;
  std::string winner;
};

Result<Story> Play(const DefinitionPtr& table, std::string csv) {
  const keys::Rules rules(*table, keys::Carry::kAll);
  const keys::RowVersions rows = rules.Read(*BatchOf(table, std::move(csv)));
  Story story;
  std::optional<keys::RowVersion> valid;
  std::string cells;
  std::string merged;
  for (size_t row = 0; row < rows.cells.size(); ++row) {
    TAMP_ASSIGN(const keys::Verdict verdict, rules.Decide(valid, rows[row], merged));
    story.wins += verdict.wins ? 'W' : 'l';
    story.signals.push_back(verdict.signal);
    if (!verdict.wins) continue;
    cells = verdict.rewritten ? merged : rows[row].cells;
    valid = {cells, rows[row].is_delete};
  }
  OneBatch winner(Must(rules.WinnersBatch({{cells}})));
  story.winner = Must(RowsOf(winner)).at(0);
  return story;
}

// The column x after rows with these values of it.
Result<std::string> Merged(const std::string& type, std::string_view strategy, const Lines& values) {
  const DefinitionPtr table = KeyedTable(
      {"k:INT", "v:INT", "x:" + type},
      fmt::format(R"({{"upsertConfig": {{"mode": "PARTIAL", "comparisonColumns": ["v"], "partialUpsertStrategies":
                  {{"x": "{}"}}}}}})",
                  strategy));
  std::string csv = "k,v,x\n";
  for (const std::string& value : values) csv += "1,1," + value + "\n";
  TAMP_ASSIGN(const Story story, Play(table, csv));
  return story.winner.substr(4);
}

struct Ordered {
  std::string type;
  Lines values;  // Ascending.
};

const std::vector<Ordered>& EveryType() {
  static const std::vector<Ordered> types{
      {"INT", {"-2147483648", "-129", "-128", "-1", "0", "127", "128", "2147483647"}},
      {"LONG", {"-9223372036854775808", "0", "9007199254740992", "9007199254740993", "9223372036854775807"}},
      {"FLOAT", {"-Infinity", "-1.5", "0", "0.25", "Infinity"}},
      {"DOUBLE", {"-Infinity", "-1e300", "0", "1e-300", "Infinity"}},
      {"BIG_DECIMAL", {"-99999999999999999999.999999999999999999", "-1", "0.000000000000000001", "9.3", "1e19"}},
      {"BOOLEAN", {"false", "true"}},
      {"TIMESTAMP", {"1960-01-01T00:00:00Z", "2026-01-01T00:00:00.000001Z", "2026-01-01T00:00:00.000002Z"}},
      {"STRING", {R"("")", "A", "a", "a" + std::string(300, 'b'), "\U0001F600", "\uFB01"}},
      {"JSON", {"1", "[2]"}},
      {"BYTES", {"00", "0000", "7f", "ef", "f0"}},
      {"UUID", {"00000000-0000-0000-0000-000000000001", "ffffffff-0000-0000-0000-000000000000"}},
  };
  return types;
}

std::string AsLoaded(const std::string& type, const std::string& value) {
  return Must(Load(MakeTable({"k:INT", "x:" + type}), "k,x\n1," + value + "\n")).rows.at(0).substr(2);
}

TEST(RulesTest, TheGreatestValueOfAnyTypeWinsAndTheLaterRowWinsATie) {
  for (const auto& [type, values] : EveryType()) {
    const DefinitionPtr table = KeyedTable({"k:INT", "v:" + type}, kByV);
    for (size_t i = 1; i < values.size(); ++i) {
      const Story story = Must(Play(table, fmt::format("k,v\n1,{0}\n1,{1}\n1,{1}\n1,{0}\n", values[i - 1], values[i])));
      EXPECT_EQ(story.wins, "WWWl") << type << " " << values[i];
      EXPECT_EQ(story.winner, "1," + AsLoaded(type, values[i]));
    }
  }
}

TEST(RulesTest, TheTwoZerosTie) {
  for (const DataType type : {DataType::kFloat, DataType::kDouble}) {
    std::string bytes;
    keys::AppendReal(-0.0, type, bytes);
    keys::AppendReal(0.0, type, bytes);
    std::string_view cells = bytes;
    const keys::Cell negative = keys::TakeCell(cells);
    EXPECT_EQ(keys::CompareCells(negative, keys::TakeCell(cells), type), 0);
  }
}

TEST(RulesTest, ABaselineBeatsOnlyAnotherBaseline) {
  EXPECT_EQ(Must(Play(KeyedTable({"k:INT", "v:INT"}, kByV), "k,v\n1,\n1,\n1,-2147483648\n1,\n")).wins, "WWWl");
}

TEST(RulesTest, ARowWithOneOfSeveralComparisonValuesIsComparedOnItAndInheritsTheRest) {
  const DefinitionPtr table =
      KeyedTable({"k:INT", "a:INT", "b:STRING", "x:INT"}, R"({"upsertConfig": {"comparisonColumns": ["a", "b"]}})");
  const Story story = Must(Play(table, "k,a,b,x\n1,5,,1\n1,,m,2\n1,4,,3\n1,,c,4\n1,,,5\n1,,n,\n"));
  EXPECT_EQ(story.wins, "WWlllW");
  EXPECT_EQ(story.winner, R"(1,5,"n",null)");
  EXPECT_EQ(Must(Play(table, "k,a,b\n1,5,m\n1,4,z\n1,5,c\n1,5,m\n1,6,a\n")).wins, "WllWW");
}

TEST(RulesTest, SignalsFollowWhetherTheKeyIsLive) {
  const DefinitionPtr table = KeyedTable(
      {"k:INT", "v:INT", "d:BOOLEAN"}, R"({"upsertConfig": {"comparisonColumns": ["v"], "deleteRecordColumn": "d"}})");
  const Story story = Must(Play(table, "k,v,d\n1,2,true\n1,1,false\n1,3,\n1,4,false\n1,3,true\n1,5,true\n1,6,true\n"));
  EXPECT_EQ(story.wins, "WlWWlWW");
  EXPECT_THAT(story.signals, ElementsAre(0, 0, 1, 0, 0, -1, 0));
}

TEST(RulesTest, OnlyTrueAndOneMarkADelete) {
  const auto deletes = [](const std::string& type, const Lines& values) {
    const DefinitionPtr table =
        KeyedTable({"k:INT", "v:INT", "d:" + type},
                   R"({"upsertConfig": {"comparisonColumns": ["v"], "deleteRecordColumn": "d"}})");
    return keys::Rules(*table).Read(*BatchOf(table, "k,v,d\n1,1," + Join(values, "\n1,1,") + "\n")).deletes;
  };
  EXPECT_THAT(deletes("STRING", {"TruE", "1", "yes", "11", ""}), ElementsAre(true, true, false, false, false));
  for (const char* type : {"INT", "LONG", "FLOAT", "DOUBLE", "BIG_DECIMAL"}) {
    EXPECT_THAT(deletes(type, {"1", "0", "2", "-1", ""}), ElementsAre(true, false, false, false, false)) << type;
  }
}

TEST(RulesTest, StrategiesThatChooseAValueWorkOnEveryType) {
  for (const auto& [type, values] : EveryType()) {
    SCOPED_TRACE(type);
    const std::string& low = values.front();
    const std::string& high = values.back();
    EXPECT_EQ(Must(Merged(type, "OVERWRITE", {high, low, ""})), AsLoaded(type, low));
    EXPECT_EQ(Must(Merged(type, "FORCE_OVERWRITE", {low, high})), AsLoaded(type, high));
    EXPECT_EQ(Must(Merged(type, "FORCE_OVERWRITE", {low, ""})), "null");
    EXPECT_EQ(Must(Merged(type, "IGNORE", {"", low, high})), AsLoaded(type, low));
    EXPECT_EQ(Must(Merged(type, "MAX", {low, high, "", low})), AsLoaded(type, high));
    EXPECT_EQ(Must(Merged(type, "MIN", {high, low, "", high})), AsLoaded(type, low));
  }
}

TEST(RulesTest, ListsAreAppendedOrUnited) {
  for (const auto& [type, values] : EveryType()) {
    if (type == "JSON") continue;
    SCOPED_TRACE(type);
    const std::string& low = values[values.size() - 2];
    const std::string& high = values.back();
    const Lines rows{"", Join({high, low}, ";"), "", high};
    EXPECT_EQ(Must(Merged(type + "[]", "APPEND", rows)), AsLoaded(type + "[]", Join({high, low, high}, ";")));
    EXPECT_EQ(Must(Merged(type + "[]", "UNION", rows)), AsLoaded(type + "[]", Join({low, high}, ";")));
  }
  EXPECT_EQ(Must(Merged("INT[]", "UNION", {R"("[2,null]")", R"("[null,1]")"})), "[null,1,2]");
}

TEST(RulesTest, AnEmptyListIsAValue) {
  EXPECT_EQ(Must(Merged("INT[]", "OVERWRITE", {"1;2", "[]"})), "[]");
  EXPECT_EQ(Must(Merged("INT[]", "IGNORE", {"[]", "1;2"})), "[]");
}

TEST(RulesTest, IncrementAddsUpToTheEdgeOfTheType) {
  const std::string narrow = R"(BIG_DECIMAL:{"precision": 3, "scale": 1})";
  EXPECT_EQ(Must(Merged("INT", "INCREMENT", {"", "2147483646", "", "1"})), "2147483647");
  EXPECT_EQ(Must(Merged("LONG", "INCREMENT", {"-9223372036854775807", "-1"})), "-9223372036854775808");
  EXPECT_EQ(Must(Merged("FLOAT", "INCREMENT", {"0.5", "0.25"})), "0.75");
  EXPECT_EQ(Must(Merged("DOUBLE", "INCREMENT", {"0.5", "-0.75"})), "-0.25");
  EXPECT_EQ(Must(Merged(narrow, "INCREMENT", {"99.8", "0.1"})), AsLoaded(narrow, "99.9"));

  const auto overflows = FailsWith(Code::kInvalid, "column 'x': INCREMENT");
  EXPECT_THAT(Merged("INT", "INCREMENT", {"2147483647", "1"}), overflows);
  EXPECT_THAT(Merged("LONG", "INCREMENT", {"-9223372036854775808", "-1"}), overflows);
  EXPECT_THAT(Merged(narrow, "INCREMENT", {"-99.9", "-0.1"}), overflows);
  EXPECT_THAT(Merged("BIG_DECIMAL", "INCREMENT", {"9e19", "9e19"}), overflows);
}

TEST(RulesTest, NeitherALoserNorADeleteNorTheRowAfterOneIsMerged) {
  const DefinitionPtr table = KeyedTable({"k:INT", "v:INT", "d:BOOLEAN", "x:INT"}, R"({"upsertConfig": {
      "mode": "PARTIAL", "comparisonColumns": ["v"], "deleteRecordColumn": "d",
      "defaultPartialUpsertStrategy": "INCREMENT"}})");
  const std::string start = "k,v,d,x\n1,2,,1\n1,1,,10\n1,3,,100\n";
  EXPECT_EQ(Must(Play(table, start)).winner, "1,3,null,101");
  EXPECT_EQ(Must(Play(table, start + "1,4,true,7\n")).winner, "1,4,true,7");
  EXPECT_EQ(Must(Play(table, start + "1,4,true,7\n1,5,,20\n")).winner, "1,5,null,20");
}

TEST(RulesTest, InADedupTableTheFirstRowWins) {
  const Story story = Must(Play(KeyedTable({"k:INT", "x:INT"}, R"({"dedupConfig": {}})"), "k,x\n1,1\n1,2\n"));
  EXPECT_EQ(story.wins, "Wl");
  EXPECT_EQ(story.winner, "1,1");
}

TEST(RulesTest, AValueForTheTtlIsAFiniteNumber) {
  const auto value = [](const std::string& type, const std::string& text) {
    const DefinitionPtr table = KeyedTable({"k:INT", "v:" + type}, kByV);
    const keys::Rules rules(*table);
    return rules.ValueOf(rules.Read(*BatchOf(table, "k,v\n1," + text + "\n"))[0].cells);
  };
  EXPECT_EQ(value("TIMESTAMP", "1970-01-01T00:00:02.5Z"), 2500);
  EXPECT_EQ(value("BIG_DECIMAL", "-2.5"), -2.5);
  EXPECT_EQ(value("DOUBLE", "Infinity"), std::numeric_limits<double>::max());
  EXPECT_EQ(value("LONG", ""), std::nullopt);
  EXPECT_EQ(value("STRING", "7"), std::nullopt);
}

TEST(RulesTest, ARowWithNoKeyOrWithNanToCompareIsBad) {
  const DefinitionPtr table = KeyedTable({"k:INT", "v:FLOAT"}, kByV);
  EXPECT_THAT(Load(table, "k,v\n1,1\n,2\n"), FailsWith(Code::kInvalid, "in.csv: line 3, column 'k': the primary key"));
  EXPECT_THAT(Load(table, "v\n1\n"), FailsWith(Code::kInvalid, "line 2, column 'k': the file lacks it"));
  EXPECT_THAT(Load(table, "k,v\n1,NaN\n"), FailsWith(Code::kInvalid, "line 2, column 'v': NaN"));
  EXPECT_THAT(Must(Load(KeyedTable({"k:INT", "v:INT"}, "{}"), "k,v\n,2\n")).rows, ElementsAre("null,2"));
}

}  // namespace
}  // namespace tamp::test
