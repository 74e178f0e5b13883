#include <fstream>
#include <random>

#include "tests/fuzz/targets.h"
#include "tests/support/files.h"
#include "tests/support/results.h"

namespace tamp::test {
namespace {

std::vector<std::string> SeedsOf(const std::string& target) {
  std::vector<std::string> seeds;
  std::ifstream file(SourceDir() / "tests/fuzz/seeds" / (target + ".txt"));
  for (std::string line; std::getline(file, line); seeds.push_back(line)) {
    for (const auto& [escape, byte] : {std::pair("\\r", "\r"), std::pair("\\n", "\n")}) {
      for (size_t at = line.find(escape); at != std::string::npos; at = line.find(escape)) line.replace(at, 2, byte);
    }
  }
  return seeds;
}

// A stand-in for libFuzzer that needs no other compiler, and keeps the targets and their seeds in working order.
TEST(FuzzTargetsTest, AcceptTheirSeedsAndSurviveSplicesOfThem) {
  for (const auto& [name, target] : FuzzTargets()) {
    const std::vector<std::string> seeds = SeedsOf(name);
    ASSERT_FALSE(seeds.empty()) << name;
    for (const std::string& seed : seeds) EXPECT_TRUE(target(seed)) << name << ": " << seed;
    int refused = 0;
    for (unsigned seed = 0; seed < 1000; ++seed) {
      std::minstd_rand random(seed + 1);
      std::string input = seeds[random() % seeds.size()];
      const std::string& donor = seeds[random() % seeds.size()];
      const std::string piece = donor.substr(random() % donor.size(), 1 + (seed % 5));
      input.replace(random() % input.size(), seed % 3, piece);
      refused += target(input) ? 0 : 1;
    }
    EXPECT_GT(refused, 0) << name;
  }
}

}  // namespace
}  // namespace tamp::test
