#pragma once

#include <memory>

#include "common/plugin/plugin.h"

namespace tamp::distinct_values {

inline constexpr const char* kTaskType = "DistinctValuesTask";

// Publishes the distinct values of chosen columns to a Kafka topic, as rows arrive.
std::shared_ptr<const TaskPlugin> MakePlugin();

}  // namespace tamp::distinct_values
