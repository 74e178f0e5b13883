#include "common/base/status.h"

#include <cstdio>
#include <cstdlib>

namespace tamp {

Status Status::In(std::string_view context) const {
  return ok() ? *this : Status(code_, fmt::format("{}: {}", context, message_));
}

void CheckFailed(const char* condition, const char* file, int line) {
  fmt::print(stderr, "{}:{}: bug in Tamp: {} is false\n", file, line, condition);
  std::abort();
}

}  // namespace tamp
