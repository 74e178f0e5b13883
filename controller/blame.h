#pragma once

#include <cstddef>

#include "controller/task_queue.h"

// What a failed attempt costs its subtask.
namespace tamp::controller {

// 1 s after the first attempt, doubling up to about a minute.
Millis BackOff(int attempts);

bool IsLastAttempt(const Subtask& subtask);

// Whether a subtask that has failed for good keeps its claims until an operator has had a look.
bool Parks(const Subtask& subtask, const Status& error, const Evidence& evidence);

enum class Blame : uint8_t {
  kNone,       // It had not begun.
  kSuspected,  // Others ran beside it. It loses no attempt, and runs apart from now on.
  kCharged,    // It ran alone, and loses an attempt.
  kConvicted,  // The same, and chance no longer explains it: it counts against its table.
};

// For a subtask whose minion was lost with this many attempts under way.
Blame BlameFor(const Subtask& subtask, bool had_begun, size_t under_way);

// Whether two subtasks may run on one minion at once.
bool MayShare(const Subtask& a, const Subtask& b);

}  // namespace tamp::controller
