#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "common/base/status.h"
#include "common/base/time.h"

namespace tamp {

// A Quartz expression (six or seven fields) or a Unix one (five), always in UTC.
class CronSchedule {
 public:
  static Result<CronSchedule> Parse(std::string_view expression);

  // The first firing strictly after `time`, if there is one.
  std::optional<Instant> NextAfter(Instant time) const;

 private:
  struct Fields;
  std::shared_ptr<const Fields> fields_;
};

}  // namespace tamp
