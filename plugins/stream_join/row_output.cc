#include "plugins/stream_join/row_output.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "common/base/log.h"
#include "common/columnar/array_tools.h"

namespace tamp::stream_join {
namespace {

constexpr size_t kMaxRefusalBytes = 300;

stream::Record RecordOf(const Half& half, std::span<const stream::Header> headers) {
  return {half.offset, FromEpochMs(half.time), half.key, half.value, headers};
}

}  // namespace

int64_t MaxValueBytes(const ExecutionContext& context) {
  return std::max(context.usual_memory_bytes.value_or(context.memory_bytes) / 16, int64_t{1} << 20);
}

// A record that another minion has let in must not be too large for this one.
RowOutput::RowOutput(const WorkOrder& order, const ExecutionContext& context, const Config& config)
    : order_(order),
      context_(context),
      config_(config),
      decoder_(*order.definition, config.streams.left, order.reads.front().partition, INT64_MAX),
      sink_(order, context, order.reads.front().partition),
      dead_letters_{{order, order.reads.front(), context.store}, {order, order.reads.back(), context.store}},
      row_overhead_bytes_(decoder_.row_overhead_bytes()) {
  sink_.NameAfter(order.reads.front().offsets.first);
}

Status RowOutput::Add(const Row& row) {
  const Side upper = row.left != nullptr ? Side::kLeft : Side::kRight;
  const Half* lower = row[Other(upper)];
  headers_.clear();
  if (lower != nullptr) TAMP_TRY(DecodeHeaders(lower->headers, headers_));
  lower_.Add(lower != nullptr ? RecordOf(*lower, headers_) : stream::Record());
  // Of two headers with one name, the last counts.
  TAMP_TRY(DecodeHeaders(row[upper]->headers, headers_));
  upper_.Add(RecordOf(*row[upper], headers_));
  upper_sides_.push_back(upper);
  const int64_t bytes = upper_.bytes() + lower_.bytes() + std::ssize(upper_sides_) * row_overhead_bytes_;
  return bytes < std::clamp<int64_t>(context_.memory_bytes / 64, 128 << 10, 2 << 20) ? Status() : Flush();
}

Status RowOutput::Flush() {
  if (context_.cancelled) return Cancelled("the subtask was cancelled");
  if (upper_sides_.empty()) return {};
  TAMP_ASSIGN(const intake::Decoded decoded, decoder_.DecodeOver(upper_, lower_));
  for (const auto& [row, fault] : decoded.faults) TAMP_TRY(Refuse(row, fault.detail));
  std::vector<int32_t> good;
  for (int32_t row = 0; row < std::ssize(decoded.record_of); ++row) {
    if (!decoded.faults.contains(decoded.record_of[row])) good.push_back(row);
  }
  if (!good.empty()) {
    TAMP_ASSIGN(const BatchPtr batch, decoded.faults.empty() ? decoded.batch : TakeRows(decoded.batch, good));
    TAMP_TRY(sink_.Add(batch));
  }
  upper_.Clear();
  lower_.Clear();
  upper_sides_.clear();
  return {};
}

Status RowOutput::Refuse(size_t row, const std::string& cause) {
  const Side side = upper_sides_[row];
  stream::Record upper = upper_.records()[row];
  const stream::Record& lower = lower_.records()[row];
  upper.headers = upper.headers.subspan(lower.headers.size());
  if (order_.definition->config.continue_on_error) {
    ++refused_rows_;
    TAMP_TRY(dead_letters_[side].Add(upper, cause));
    return lower.value ? dead_letters_[Other(side)].Add(lower, cause) : Status();
  }
  const std::string partner =
      lower.value ? fmt::format(" and offset {} of {}", lower.offset, config_.topic(Other(side))) : "";
  refusal_ = {
      HaltCause::kBadRecord,
      fmt::format(
          "the row of offset {} of {}{} cannot be stored: {}. To go on, correct the schema or set continueOnError",
          upper.offset, config_.topic(side), partner, Prefix(cause, kMaxRefusalBytes))};
  return Invalid("{}", refusal_->detail);
}

Status RowOutput::Finish(Proposal& proposal) {
  Status written = sink_.Finish();
  for (const Side side : kSides) {
    if (written.ok()) written = dead_letters_[side].Finish();
  }
  if (!written.ok()) {
    // A Finish that fails may still have put its file in place.
    for (const std::string& file : {sink_.segment().file, dead_letters_.left.file(), dead_letters_.right.file()}) {
      if (!file.empty()) LogIfFailed(context_.store.Delete(order_.PathOf(file)).In("a failed join left a file behind"));
    }
    return written;
  }
  if (!sink_.empty()) proposal.added = {sink_.segment()};
  proposal.rows.dropped = refused_rows_;
  return {};
}

}  // namespace tamp::stream_join
