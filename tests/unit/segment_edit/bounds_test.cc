#include "plugins/segment_edit/bounds.h"

#include <arrow/record_batch.h>

#include <random>

#include "common/columnar/segment_writer.h"
#include "common/columnar/transform/evaluate.h"
#include "common/delta/footer_statistics.h"
#include "tests/support/files.h"
#include "tests/unit/columnar/tables.h"

namespace tamp::test {
namespace {

struct Domain {
  std::string column;
  Lines values;    // As a CSV file has them.
  Lines literals;  // Beside those.
};

const std::vector<Domain>& Domains() {
  static const std::string kLong(60, 'b');
  static const std::vector<Domain> domains{
      {"i",
       {"-9007199254740993", "1", "5", "9007199254740993", ""},
       {"1.5", "'5'", "9007199254740992", "1e30", "NULL"}},
      {"d", {"-0.0", "0.1", "7", "NaN", "9007199254740992", ""}, {"0", "0.10000000000000000001", "9007199254740993"}},
      {"f", {"0.1", "3", ""}, {"0.1000000001"}},
      {"s",
       {"10", "9", "a", kLong + "a", kLong + "c", "é", ""},
       {"'9'", "'a'", "'" + kLong + "c'", "'é'", "'z'", "''"}},
      {"t", {"1000", "2000", "1970-01-01T00:00:01.0005Z", ""}, {"1001", "'1970-01-01T00:00:01.0005Z'", "'1970-01-02'"}},
  };
  return domains;
}

class Dice {
 public:
  explicit Dice(int seed) : random_(seed) {}

  template <typename T>
  T OneOf(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }

  std::string Rows() {
    std::string text = "i,d,f,s,t\n";
    for (size_t rows = 1 + random_() % 2; rows > 0; --rows) {
      Lines cells;
      for (const Domain& domain : Domains()) cells.push_back(OneOf(domain.values));
      text += Join(cells, ",") + "\n";
    }
    return text + (text.ends_with(",,,,\n") ? "1,,,,\n" : "");
  }

  std::string Condition(int depth) {
    const Domain domain = OneOf(Domains());
    const auto literal = [&] {
      const std::string value = OneOf(domain.values);
      const bool is_number = !value.empty() && value.find_first_not_of("-.0123456789") == std::string::npos;
      return is_number && random_() % 2 == 0 ? value : OneOf(domain.literals);
    };
    const std::string comparison = OneOf<std::string>({"=", "!=", "<", "<=", ">", ">="});
    switch (random_() % (depth == 0 ? 4 : 7)) {
      case 0:
        return fmt::format("{} {} {}", domain.column, comparison, literal());
      case 1:
        return fmt::format("{} {} {}", literal(), comparison, domain.column);
      case 2:
        return fmt::format("{} IN ({}, {})", domain.column, literal(), literal());
      case 3:
        return domain.column + " IS NULL";
      case 4:
        return fmt::format("NOT ({})", Condition(depth - 1));
      default:
        return fmt::format("({}) {} ({})", Condition(depth - 1), OneOf<std::string>({"AND", "OR"}),
                           Condition(depth - 1));
    }
  }

 private:
  std::mt19937 random_;
};

TEST(BoundsTest, NoSegmentWithAMatchingRowIsRuledOutAndManyOthersAre) {
  const DefinitionPtr table = MakeTable({"i:LONG", "d:DOUBLE", "f:FLOAT", "s:STRING", "t:TIMESTAMP"});
  const TempDir folder;
  const auto store = Must(OpenDeepStore(folder.path().string()));
  int without_match = 0;
  int ruled_out = 0;
  for (int seed = 0; seed < 100; ++seed) {
    Dice dice(seed);
    const std::string rows = dice.Rows();
    const BatchPtr batch = Must(Must(OpenInputFile({.file = FileOf(rows), .name = "in.csv"}, table))->Next());
    const auto writer = Must(SegmentWriter::Open(Must(store->Create(std::to_string(seed))), table->schema, {}));
    Must(writer->Write(batch));
    Must(writer->Finish());
    const auto columns = Must(delta::ReadFooterStatistics(Must(store->Open(std::to_string(seed))), *table));
    const Segment segment{.rows = batch->num_rows(), .statistics = delta::StoreStatistics(columns)};
    for (int trial = 0; trial < 100; ++trial) {
      const std::string text = dice.Condition(trial % 3);
      const Expression condition = Must(ParseExpression(text));
      const auto matches = transform::RowsWhere(condition, *batch, table->schema);
      if (!matches.ok()) continue;
      const bool may_match = segment_edit::MayMatch(condition, segment, table->schema);
      ASSERT_TRUE(may_match || matches->empty()) << "seed " << seed << ": " << text << "\n" << rows;
      without_match += static_cast<int>(matches->empty());
      ruled_out += static_cast<int>(!may_match);
    }
  }
  EXPECT_GT(ruled_out, without_match / 3);
}

}  // namespace
}  // namespace tamp::test
