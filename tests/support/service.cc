#include "tests/support/service.h"

#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/base/status.h"

namespace tamp::test {
namespace {

int FreePort() {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  TAMP_CHECK(bind(probe, generic, size) == 0 && getsockname(probe, generic, &size) == 0);
  close(probe);
  return ntohs(address.sin_port);
}

pid_t Start(const std::string& name, const std::string& variable, const std::string& port, const std::string& folder) {
  const std::string script = SourceDir() / "scripts" / "service";
  const pid_t pid = fork();
  TAMP_CHECK(pid >= 0);
  if (pid > 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  execlp("env", "env", variable.empty() ? "--" : variable.c_str(), script.c_str(), name.c_str(), port.c_str(),
         folder.c_str(), nullptr);
  _exit(127);
}

}  // namespace

Service::Service(const std::string& name, const std::string& variable)
    : port_(std::to_string(FreePort())), pid_(Start(name, variable, port_, data_.path())) {}

bool Service::ended() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
}

void Service::Signal(int number) const { kill(pid_, number); }

Service::~Service() {
  Signal(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

}  // namespace tamp::test
