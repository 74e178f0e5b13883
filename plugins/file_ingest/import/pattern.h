#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace tamp::file_ingest {

// `glob:...` or `regex:...`, which has to match a whole path. It takes time in proportion to the paths' length.
class PathPattern {
 public:
  static Result<PathPattern> Parse(std::string_view text);

  Result<std::vector<bool>> Matches(const std::vector<std::string>& paths) const;

 private:
  explicit PathPattern(std::string regex) : regex_(std::move(regex)) {}

  std::string regex_;
};

}  // namespace tamp::file_ingest
