#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace tamp {

enum class Code : uint8_t {
  kOk,
  kInvalid,      // The caller's input is wrong, and trying again cannot help.
  kNotFound,     // The named thing does not exist.
  kConflict,     // It exists already, or it changed since it was read.
  kTooLarge,     // The input passes a documented limit.
  kUnavailable,  // A peer did not answer. A write may or may not have happened.
  kCorrupt,      // Stored bytes are damaged.
  kNewerFormat,  // Stored bytes were written by a later release.
  kIo,
  kCancelled,
  kInternal,
};

// What the world can do wrong. The message is for a person, and names the file, table, column or key.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == Code::kOk; }
  Code code() const { return code_; }
  const std::string& message() const { return message_; }

  // The same error, reading "<context>: <message>". Success stays as it is.
  Status In(std::string_view context) const;

 private:
  Code code_ = Code::kOk;
  std::string message_;
};

// Invalid("column {} is unknown", name), and likewise for each code.
template <Code kCode>
struct ErrorMaker {
  template <typename... Args>
  Status operator()(fmt::format_string<Args...> format, Args&&... args) const {
    return {kCode, fmt::format(format, std::forward<Args>(args)...)};
  }
};
inline constexpr ErrorMaker<Code::kInvalid> Invalid;
inline constexpr ErrorMaker<Code::kNotFound> NotFound;
inline constexpr ErrorMaker<Code::kConflict> Conflict;
inline constexpr ErrorMaker<Code::kTooLarge> TooLarge;
inline constexpr ErrorMaker<Code::kUnavailable> Unavailable;
inline constexpr ErrorMaker<Code::kCorrupt> Corrupt;
inline constexpr ErrorMaker<Code::kNewerFormat> NewerFormat;
inline constexpr ErrorMaker<Code::kIo> IoError;
inline constexpr ErrorMaker<Code::kCancelled> Cancelled;
inline constexpr ErrorMaker<Code::kInternal> Internal;

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

// Asserts, in every build, what only a bug in Tamp can break.
#define TAMP_CHECK(condition) ((condition) ? void() : ::tamp::CheckFailed(#condition, __FILE__, __LINE__))

// A value, or the reason why there is none.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(Status status) : status_(std::move(status)) { TAMP_CHECK(!status_.ok()); }
  Result(T&& value) : value_(std::move(value)) {}
  template <typename U>
    requires(std::is_convertible_v<U, T> && !std::is_same_v<std::remove_cvref_t<U>, Status> &&
             !std::is_same_v<std::remove_cvref_t<U>, Result>)
  Result(U&& value) : value_(std::in_place, std::forward<U>(value)) {}

  bool ok() const { return status_.ok(); }
  const Status& status() const { return status_; }

  T& operator*() {
    TAMP_CHECK(value_.has_value());
    return *value_;
  }
  const T& operator*() const {
    TAMP_CHECK(value_.has_value());
    return *value_;
  }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }

  Result In(std::string_view context) && { return ok() ? std::move(*this) : Result(status_.In(context)); }

 private:
  Status status_;
  std::optional<T> value_;
};

inline const Status& StatusOf(const Status& status) { return status; }

template <typename T>
const Status& StatusOf(const Result<T>& result) {
  return result.status();
}

}  // namespace tamp

// Returns from the calling function if the Status or Result is an error.
#define TAMP_TRY(...)                                                                                  \
  do {                                                                                                 \
    if (const auto& tamp_tried = (__VA_ARGS__); !tamp_tried.ok()) return ::tamp::StatusOf(tamp_tried); \
  } while (false)

// TAMP_ASSIGN(auto rows, Read()) declares or assigns `rows`, or returns the error.
#define TAMP_ASSIGN(target, ...) TAMP_ASSIGN_AS(TAMP_JOIN(tamp_result_, __COUNTER__), target, __VA_ARGS__)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TAMP_ASSIGN_AS(result, target, ...) \
  auto result = (__VA_ARGS__);              \
  if (!result.ok()) return result.status(); \
  target = std::move(*result)
// NOLINTEND(bugprone-macro-parentheses)
#define TAMP_JOIN(a, b) TAMP_JOIN_EXPANDED(a, b)
#define TAMP_JOIN_EXPANDED(a, b) a##b
