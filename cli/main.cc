#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <exception>

#include "cli/allocator.h"
#include "cli/command_line.h"
#include "cli/completion.h"
#include "common/base/log.h"
#include "common/s3/store.h"

namespace tamp::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;

StringMap Environment() {
  StringMap variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

int Fail(int exit_code, std::string_view message) {
  static_cast<void>(std::fflush(stdout));
  if (LogsJson()) {
    WriteLog(LogLevel::kError, message);
    return exit_code;
  }
  std::string text = "tamp: ";
  for (const std::string& line : Split(message, '\n')) text += Printable(line) + "\n";
  static_cast<void>(std::fputs(text.c_str(), stderr));
  return exit_code;
}

// A reader that has seen enough, such as `head`, is no failure. A full disk is.
int FinishOutput() {
  const bool written = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
  return written || errno == EPIPE ? 0 : Fail(kFailed, "cannot write to standard output");
}

int Run(const std::vector<std::string>& words) {
  Program program{.version = TAMP_VERSION};
  AddServerCommands(program.commands);
  AddInitCommand(program.commands);
  AddCompactCommand(program.commands);
  AddExportCommand(program.commands);
  AddClientCommands(program.commands);

  if (!words.empty() && words.front() == kCompleteWord) {
    static_cast<void>(std::fputs(Completions(program.commands, std::span(words).subspan(1)).c_str(), stdout));
    return FinishOutput();
  }
  const Result<Invocation> invocation = ParseCommandLine(program, words, Environment());
  if (!invocation.ok()) return Fail(kMisused, invocation.status().message());
  if (invocation->command == nullptr) {
    static_cast<void>(std::fputs(invocation->text.c_str(), stdout));
    return FinishOutput();
  }
  const Arguments& arguments = invocation->arguments;
  if (const Status format = SetLogFormat(arguments.Text("log-format")); !format.ok()) {
    return Fail(kMisused, format.In(arguments.Describe("log-format")).message());
  }
  if (const Status level = SetLogLevel(arguments.Text("log-level")); !level.ok()) {
    return Fail(kMisused, level.In(arguments.Describe("log-level")).message());
  }
  const Status outcome = invocation->command->run(arguments);
  return outcome.ok() ? FinishOutput() : Fail(kFailed, outcome.message());
}

}  // namespace
}  // namespace tamp::cli

int main(int argc, char** argv) {
  tamp::cli::ConfigureAllocation();
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  // A limit on the size of files then fails a write, as a full disk does.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  int exit_code = 0;
  try {
    exit_code = tamp::cli::Run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    exit_code = tamp::cli::Fail(tamp::cli::kFailed, error.what());
  }
  tamp::s3::Finalize();
  return exit_code;
}
