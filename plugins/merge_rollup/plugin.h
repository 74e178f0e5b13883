#pragma once

#include <memory>

#include "common/plugin/plugin.h"

namespace tamp::merge_rollup {

std::shared_ptr<const TaskPlugin> MakePlugin();

}  // namespace tamp::merge_rollup
