#include "controller/blame.h"

#include <algorithm>

namespace tamp::controller {

Millis BackOff(int attempts) { return std::chrono::seconds(1 << std::clamp(attempts - 1, 0, 6)); }

bool IsLastAttempt(const Subtask& subtask) { return subtask.attempts >= subtask.task.max_attempts; }

bool Parks(const Subtask& subtask, const Status& error, const Evidence& evidence) {
  if (!subtask.spec.segments.empty()) return true;
  // Files that cannot be loaded have to be mended. Those that could not be reached are left to the next run.
  if (!subtask.spec.imports.empty() && error.code() == Code::kInvalid) return true;
  // Whoever sent an upload or an undelete hears of the failure, and can send it again.
  if (subtask.ingests() && subtask.spec.reads.empty()) return false;
  // A stream or a count is planned afresh after a rest, unless that would take more minions down.
  return evidence.crashed;
}

Blame BlameFor(const Subtask& subtask, bool had_begun, size_t under_way) {
  if (!had_begun) return Blame::kNone;
  if (under_way > 1) return Blame::kSuspected;
  return subtask.crashes > 0 || IsLastAttempt(subtask) ? Blame::kConvicted : Blame::kCharged;
}

// One lost minion is mostly chance, and no reason for rows to wait behind a long rewrite.
bool MayShare(const Subtask& a, const Subtask& b) {
  return a.crashes + b.crashes <= (a.ingests() == b.ingests() ? 0 : 1);
}

}  // namespace tamp::controller
