#include <unistd.h>

#include <boost/program_options.hpp>
#include <csignal>
#include <iostream>

#include "common/base/log.h"
#include "tests/simulation/world.h"

namespace tamp::test {
namespace {

std::array<char, 100> replay_advice{};

// For a failed assertion or a bad access in the product, which no test catches.
extern "C" void PrintReplayAdvice(int signal) {
  static_cast<void>(!write(STDERR_FILENO, replay_advice.data(), strlen(replay_advice.data())));
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

uint64_t PlaySeed(uint64_t seed, const std::string& log_level) {
  *fmt::format_to(replay_advice.data(), "To replay it: --first-seed {} --seeds 1 --log-level info\n", seed) = '\0';
  World world(seed);
  Must(SetLogLevel(log_level));
  return world.Play();
}

int Simulate(int argc, char** argv) {
  namespace flags = boost::program_options;
  uint64_t first_seed = 0;
  uint64_t seeds = 0;
  std::string log_level;
  bool twice = false;
  flags::options_description known("Runs simulated clusters under faults, and stops at the first that fails");
  known.add_options()("help", "Print this");
  known.add_options()("first-seed", flags::value(&first_seed)->default_value(0), "Where the seeds begin");
  known.add_options()("seeds", flags::value(&seeds)->default_value(100), "How many to run");
  known.add_options()("log-level", flags::value(&log_level)->default_value("error"), "Of controllers and minions");
  known.add_options()("twice", flags::bool_switch(&twice), "Run each seed twice, and fail if the runs differ");
  flags::variables_map given;
  flags::store(flags::parse_command_line(argc, argv, known), given);
  flags::notify(given);
  if (given.contains("help")) {
    std::cout << known;
    return 0;
  }
  for (const int signal : {SIGABRT, SIGSEGV}) static_cast<void>(std::signal(signal, PrintReplayAdvice));
  for (uint64_t seed = first_seed; seed < first_seed + seeds; ++seed) {
    const uint64_t fingerprint = PlaySeed(seed, log_level);
    Require(!twice || PlaySeed(seed, log_level) == fingerprint, "two runs of one seed differ");
  }
  std::cout << seeds << " seed(s) passed, from " << first_seed << "\n";
  return 0;
}

}  // namespace
}  // namespace tamp::test

int main(int argc, char** argv) {
  // Most of a run's time would otherwise go to syncing files.
  if (access("/dev/shm", W_OK) == 0) setenv("TMPDIR", "/dev/shm", /*replace=*/0);
  try {
    return tamp::test::Simulate(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "FAILED: " << error.what() << "\n" << tamp::test::replay_advice.data();
    return 1;
  }
}
