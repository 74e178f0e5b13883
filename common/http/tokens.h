#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace tamp::http {

// Each may do all that the one before it may.
enum class Role : uint8_t { kNone, kRead, kAdmin };

// Who may call a server. It keeps only digests.
class Tokens {
 public:
  // Lines of `read TOKEN` or `admin TOKEN`. An error gives the line's number, and none of its text.
  static Result<Tokens> Parse(std::string_view text);
  Status Add(Role role, std::string_view token);

  // For the value of an Authorization header. The time that it takes says nothing of how near a guess was.
  Role RoleOf(std::string_view authorization) const;

 private:
  using Digest = std::array<unsigned char, 32>;
  struct Entry {
    Digest digest;
    Role role;
  };

  static Digest DigestOf(std::string_view token);
  Role Match(std::string_view token) const;

  std::vector<Entry> entries_;
};

}  // namespace tamp::http
