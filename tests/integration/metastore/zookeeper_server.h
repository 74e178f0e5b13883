#pragma once

#include <sys/types.h>

#include <string>

#include "tests/support/files.h"

namespace tamp::test {

// A real ZooKeeper on a free loopback port, for as long as this lives. It may take a moment to answer.
class ZooKeeperServer {
 public:
  ZooKeeperServer();
  ~ZooKeeperServer();

  std::string address() const { return "127.0.0.1:" + port_; }

 private:
  TempDir data_;
  std::string port_;
  pid_t pid_;
};

}  // namespace tamp::test
