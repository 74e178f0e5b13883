#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include "common/base/status.h"

namespace tamp {

// Bad data becomes Invalid, unless the error began as a Tamp status, which keeps its code.
Status FromArrow(const arrow::Status& status);
arrow::Status ToArrow(const Status& status);

template <typename T>
Result<T> FromArrow(arrow::Result<T> result) {
  if (!result.ok()) return FromArrow(result.status());
  return result.MoveValueUnsafe();
}

// Registers Arrow's compute kernels. Cheap after the first call.
void InitializeArrow();

}  // namespace tamp
