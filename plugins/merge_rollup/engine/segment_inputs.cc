#include "plugins/merge_rollup/engine/segment_inputs.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "common/columnar/segment_reader.h"

namespace tamp::merge_rollup {

bool SegmentInputs::may_keep_times() const {
  return std::ranges::any_of(segments_, [](const Segment& segment) { return segment.merge_level.has_value(); });
}

Status SegmentInputs::Read(size_t index, const std::vector<std::string>& hidden_columns, const ReadRoom& room,
                           const Consumer& consume) {
  TAMP_ASSIGN(const auto reader, OpenSegment(store_, table_root_, segments_[index], table_, hidden_columns, room));
  if (reader->alters_rows()) altered_rows_ = true;
  while (true) {
    TAMP_ASSIGN(const BatchPtr batch, reader->Next());
    if (!batch) return {};
    TAMP_TRY(consume(*batch));
  }
}

}  // namespace tamp::merge_rollup
