#pragma once

#include <sys/types.h>

#include <string>

#include "tests/support/files.h"

namespace tamp::test {

// A real server of scripts/service on a free loopback port, for as long as this lives. It may take a moment to answer.
class Service {
 public:
  // `variable` is NAME=VALUE, for the script.
  explicit Service(const std::string& name, const std::string& variable = "");
  ~Service();

  std::string address() const { return "127.0.0.1:" + port_; }
  const std::filesystem::path& folder() const { return data_.path(); }
  // The script has ended, as it does where the server cannot be installed.
  bool ended() const;
  void Signal(int number) const;

 private:
  TempDir data_;
  std::string port_;
  pid_t pid_;
};

}  // namespace tamp::test
