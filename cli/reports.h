#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json_fwd.h"

// The controller's replies as text for people. Nothing here does I/O, and a reply that lacks a field is no error.
namespace tamp::cli {

// Null, empty or 0 where `object` has no such field.
const Json& Field(const Json& object, const char* key);
std::string TextField(const Json& object, const char* key);
int64_t NumberField(const Json& object, const char* key);
std::vector<std::string> TextListField(const Json& object, const char* key);
// For people: epoch milliseconds as an ISO time, and a number with commas.
std::string TimeField(const Json& object, const char* key);
std::string CountField(const Json& object, const char* key);

// {name, version, location, segments, rows, storedRows, bytes, startTimeMs, endTimeMs}, from a table's snapshot.
// `rows` are the live ones.
Json SummarizeTable(const std::string& name, const Json& snapshot);

std::string FormatTableList(const Json& summaries);
// `details` is a summary with the table's `schema`, `tableConfig` and `hold`.
std::string FormatTableDetails(const Json& details);
std::string FormatSegments(const Json& segments);

// A `task` is the reply of its debug route, with its `name` added.
std::string FormatTaskList(const Json& tasks);
std::string FormatTaskDetails(const Json& task);
// "3 completed, 1 running, 2 waiting (1 held)"
std::string FormatSubtaskCounts(const Json& task);
// Why the first held subtask is held; empty if none is.
std::string HoldOf(const Json& task);
bool HasEnded(const Json& task);
// Why an ended task failed; empty if it did not.
std::string FailureOf(const Json& task);
// How many subtasks' worth of work is done. `progress` maps running subtasks to their progress entries.
double SubtasksDone(const Json& task, const Json& progress);

// Long lists of segments are cut short unless `whole`.
std::string FormatPlan(const Json& plan, bool whole);

}  // namespace tamp::cli
