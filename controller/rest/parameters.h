#pragma once

#include "common/http/route.h"

// Parameters that several routes take alike.
namespace tamp::controller {

using http::Content;
using http::FlagParameter;
using http::InPath;
using http::IntegerParameter;
using http::TextParameter;

namespace param {

inline constexpr auto kName = InPath("name", "A table, with or without its type suffix");
inline constexpr auto kTable = InPath("table", "A table, with or without its type suffix");
inline constexpr auto kSegment = InPath("segment", "A segment's name");
inline constexpr auto kTask = InPath("task", "A task's name");
inline constexpr auto kQueue = InPath("type", "A task type, such as MergeRollupTask");

inline constexpr auto kType = TextParameter("type", "OFFLINE or REALTIME");
inline constexpr auto kTableName = TextParameter("tableName", "Only this table");
inline constexpr auto kTaskType = TextParameter("taskType", "Only this task type");
inline constexpr auto kRetention = TextParameter("retention", "How long the files are kept, such as 7d");
inline constexpr auto kDryRun = FlagParameter("dryRun", "Report, and change nothing");

}  // namespace param
}  // namespace tamp::controller
