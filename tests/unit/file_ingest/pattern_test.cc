#include "plugins/file_ingest/import/pattern.h"

#include "tests/support/results.h"

namespace tamp::test {
namespace {

using file_ingest::PathPattern;

TEST(PathPatternTest, MatchesWholePathsAsJavaDoes) {
  const std::vector<std::tuple<std::string, std::string, bool>> cases{
      {"glob:**/*.csv", "/in/a/b.csv", true},
      {"glob:**/*.csv", "/in/b.csv.tmp", false},
      {"glob:*.csv", "a/b.csv", false},
      {"glob:**.csv", "/caf\xe9/line\nbreak.csv", true},
      {"glob:**/*.csv", "/in/caf\xe9.csv", true},
      {"glob:?.{csv,tsv}", "é.tsv", true},
      {"glob:a,b}", "a,b}", true},
      {"glob:[a-c].csv", "b.csv", true},
      {"glob:[!a-c].csv", "b.csv", false},
      {"glob:a[!x]b", "a/b", false},
      {"glob:\\*(1).csv", "*(1).csv", true},
      {"glob:a.csv", "axcsv", false},
      {"REGEX:a|.*\\.gz", "ab", false},
      {"regex:a|.*\\.gz", "x/y.gz", true},
  };
  for (const auto& [pattern, path, matches] : cases) {
    EXPECT_EQ(Must(Must(PathPattern::Parse(pattern)).Matches({path})), std::vector<bool>{matches})
        << pattern << " on " << path;
  }
}

TEST(PathPatternTest, AMalformedOneIsRefused) {
  for (const char* pattern :
       {"*.csv", "glob:{a", "glob:{a,{b}}", "glob:[a", "glob:[]", "glob:[z-a]", "glob:a\\", "regex:(a"}) {
    EXPECT_EQ(PathPattern::Parse(pattern).status().code(), Code::kInvalid) << pattern;
  }
}

}  // namespace
}  // namespace tamp::test
