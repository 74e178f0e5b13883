#include "plugins/merge_rollup/engine/segment_inputs.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "common/columnar/segment_reader.h"

namespace tamp::merge_rollup {

bool SegmentInputs::may_keep_times() const {
  return std::ranges::any_of(segments_, [](const Segment& segment) { return segment.merge_level.has_value(); });
}

Result<std::optional<MergeInputs::Copyable>> SegmentInputs::OpenToCopy(size_t index, const CopyRules& rules) {
  const Segment& segment = segments_[index];
  const std::string scheme = table_->config.PartitionScheme();
  const bool partitioned = !scheme.empty();
  if (segment.rows < rules.least_rows || (partitioned && (segment.partition_scheme != scheme || !segment.partition)))
    return std::nullopt;
  const std::string path = table_root_.empty() ? segment.file : table_root_ + "/" + segment.file;
  TAMP_ASSIGN(auto stored, store_.Open(path));
  TAMP_ASSIGN(auto file,
              CopyableFile::Open(std::move(stored), *table_, {rules.least_rows, rules.most_bytes, /*conformed=*/true}));
  if (!file) return std::nullopt;
  TAMP_TRY(VerifySegment(store_, table_root_, segment));
  return Copyable{std::move(*file), "segment file " + Printable(store_.Uri(path)),
                  partitioned ? segment.partition : std::nullopt};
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
