#pragma once

#include <gmock/gmock.h>

#include <ostream>
#include <stdexcept>

#include "common/base/status.h"

namespace tamp {

inline void PrintTo(const Status& status, std::ostream* out) { *out << (status.ok() ? "OK" : status.message()); }

template <typename T>
void PrintTo(const Result<T>& result, std::ostream* out) {
  PrintTo(result.status(), out);
}

namespace test {

// Unwraps what has to succeed; a failure ends the test with its message.
inline void Must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <typename T>
T Must(Result<T> result) {
  Must(result.status());
  return std::move(*result);
}

MATCHER(IsOk, "") { return arg.ok(); }

MATCHER_P2(FailsWith, code, text, "") {
  const Status& status = StatusOf(arg);
  return status.code() == code && status.message().find(text) != std::string::npos;
}

}  // namespace test
}  // namespace tamp
