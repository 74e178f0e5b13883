#include "plugins/stream_join/side_reader.h"

#include <algorithm>

#include "common/intake/log_scan.h"

namespace tamp::stream_join {

SideReader::SideReader(const WorkOrder& order, const ExecutionContext& context, const Config& config, Side side,
                       int64_t log_end, Instant planned_at, Joiner& joiner, RowOutput& output)
    : context_(context),
      config_(config.streams[side]),
      side_(side),
      continues_on_error_(order.definition->config.continue_on_error),
      latest_time_(planned_at + config.max_future),
      joiner_(joiner),
      output_(output),
      screen_(*order.definition, config_, order.reads.front().partition, MaxValueBytes(context)),
      read_(side == Side::kLeft ? order.reads.front() : order.reads.back()),
      unchecked_(read_.doubtful || log_end < read_.offsets.first),
      progress_{read_.topic, read_.partition, read_.offsets.first, read_.last_record} {}

Status SideReader::ReadOn(int64_t most_bytes, const std::function<bool()>& has_room) {
  const int64_t batch_bytes = std::clamp<int64_t>(context_.memory_bytes / 256, 16 << 10, 512 << 10);
  int64_t bytes_read = 0;
  Result<std::optional<int64_t>> left_at = std::nullopt;
  const auto take = [&](const stream::Record& record) {
    held_.Add(record);
    if (held_.bytes() < batch_bytes) return true;
    bytes_read += held_.bytes();
    left_at = JoinHeld(has_room);
    return left_at.ok() && !*left_at && bytes_read < most_bytes;
  };
  const stream::ReadOptions options{.headers = true,
                                    .buffer_bytes = std::min<int64_t>(context_.memory_bytes / 16, 8 << 20)};
  TAMP_ASSIGN(const intake::Scan scan, intake::ScanLog({config_, read_, options, INT64_MAX, take}, context_));
  if (left_at.ok() && !*left_at) left_at = JoinHeld(has_room);
  TAMP_TRY(left_at);
  progress_.next_offset = left_at->value_or(scan.next_offset);
  if (!*left_at) progress_.halt = scan.halt;
  progress_.lost = scan.lost;
  outage_ = scan.outage;
  // A range that gives nothing more ends beyond the log, for now.
  const int64_t end =
      *left_at || progress_.next_offset > read_.offsets.first ? read_.offsets.end : progress_.next_offset;
  read_ = {read_.topic, read_.partition, {progress_.next_offset, end}, progress_.last_record};
  unchecked_ = false;
  return {};
}

// One timestamp far ahead would close every window of its partition, and make all later records late.
std::optional<Halt> SideReader::TimeFault(const stream::Record& record) const {
  if (!record.value || (record.time && *record.time <= latest_time_)) return std::nullopt;
  if (!record.time) return Halt{HaltCause::kBadRecord, "it has no timestamp"};
  return Halt{HaltCause::kBadRecord,
              fmt::format("its timestamp, {} ms, lies more than maxFuturePeriod ahead", EpochMs(*record.time))};
}

Result<std::optional<int64_t>> SideReader::JoinHeld(const std::function<bool()>& has_room) {
  intake::Decoded screened = screen_.Screen(held_);
  int32_t number = 0;
  for (; number < std::ssize(held_.records()); ++number) {
    const stream::Record& record = held_.records()[number];
    // A small record can bring large partners into memory.
    if (progress_.records + number > 0 && !has_room()) break;
    if (const std::optional<Halt> fault = TimeFault(record)) screened.faults[number] = *fault;
    if (const auto found = screened.faults.find(number); found != screened.faults.end()) {
      if (found->second.cause != HaltCause::kBadRecord || !continues_on_error_) {
        progress_.halt = intake::HaltAt(read_, record.offset, found->second);
        break;
      }
      TAMP_TRY(output_.dead_letters(side_).Add(record, found->second.detail));
    } else if (record.value && record.time) {
      TAMP_TRY(joiner_.Add(
          side_, {record.offset, EpochMs(*record.time), record.key, *record.value, EncodeHeaders(record.headers)}));
    } else {
      ++progress_.null_values;
    }
  }
  progress_.records += number;
  if (number > 0)
    progress_.last_record = {held_.records()[number - 1].offset, Fingerprint(held_.records()[number - 1])};
  for (const auto& [record, name] : screened.unknown_fields) {
    if (record < number) ++progress_.unknown_fields[*name];
  }
  const auto left_at =
      number < std::ssize(held_.records()) ? std::optional(held_.records()[number].offset) : std::nullopt;
  held_.Clear();
  return left_at;
}

}  // namespace tamp::stream_join
