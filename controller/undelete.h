#pragma once

#include <functional>
#include <string>
#include <vector>

#include "controller/undelete_plan.h"

namespace tamp {
class DeepStore;
}

// An undelete takes three steps: `SurveyRemoved` and `Undelete` on the loop, and `LookUpFiles` away from it between
// them. It has no state of its own. What it queues are loads, which outlive a leader.
namespace tamp::controller {

class Leader;

struct UndeleteSurvey {
  std::string table_root;
  Instant since;
  FileSizes files;
};

// `table` may be a table's folder, or the name of a deleted table if no other has it.
Result<UndeleteSurvey> SurveyRemoved(const Leader& leader, std::string_view table, Instant since,
                                     std::optional<TableType> type = {});
Status LookUpFiles(DeepStore& store, UndeleteSurvey& survey);

struct RemovedSegment {
  std::string name;
  std::string uri;
  int64_t rows = 0;  // That were live when it was removed.
  Instant removed_at;
  std::string reason;  // These two say why it has not come back, and are empty if it has.
  std::string detail;
};

struct UndeleteResult {
  std::string table;
  bool table_restored = false;
  std::vector<RemovedSegment> segments;  // By name.
  int64_t rows = 0;                      // Live ones that came back. In a dry run, the most that can.
  std::vector<std::string> warnings;
};

// `reply` is called once the outcome is durable, and dropped if the lead is lost first. It is not called after an
// error.
using UndeleteReply = std::function<void(const Result<UndeleteResult>&)>;
Status Undelete(Leader& leader, const UndeleteSurvey& survey, bool dry_run, UndeleteReply reply,
                const UndeleteLimits& limits = {});

}  // namespace tamp::controller
