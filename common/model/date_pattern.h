#pragma once

#include <cctz/time_zone.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/base/time.h"

namespace tamp {

// A name from the time zone database, one of Java's three-letter names, or an offset such as GMT+05:30.
Result<cctz::time_zone> LoadZone(std::string_view name);

// As ParseIsoMicros, with `zone` for a time that has no offset.
std::optional<int64_t> ParseIsoMicrosIn(std::string_view text, const cctz::time_zone& zone);

// A Joda-Time pattern, in English.
class DatePattern {
 public:
  // A run of one pattern letter, or literal text where `letter` is 0.
  struct Token {
    char letter = 0;
    int width = 0;
    std::string literal;
  };

  static Result<DatePattern> Parse(std::string_view pattern);

  // Whether its fields run from the longest to the shortest.
  bool SortsLikeTime() const;
  std::optional<Instant> Read(std::string_view text, const cctz::time_zone& zone) const;
  std::string Write(Instant time, const cctz::time_zone& zone) const;

 private:
  std::vector<Token> tokens_;
};

}  // namespace tamp
