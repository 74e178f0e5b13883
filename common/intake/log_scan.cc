#include "common/intake/log_scan.h"

#include <algorithm>
#include <chrono>

namespace tamp::intake {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Millis kLongestScan = std::chrono::seconds(30);
constexpr Millis kPollWait{100};
constexpr size_t kMaxCauseBytes = 500;
constexpr Millis kLongestProbe = std::chrono::seconds(2);

// Why a reader was put down.
enum class End : uint8_t {
  kDone,
  kOutOfRange,
  kOtherRecord,     // In the place of the last one that the table read.
  kBeforePosition,  // The broker has no more, and the table's position has not been reached.
};

class Scanner {
 public:
  Scanner(const ScanRequest& request, const ExecutionContext& context)
      : request_(request),
        read_(request.read),
        context_(context),
        settings_(request.config.source.cluster),
        cluster_(context.streams->Get(settings_)),
        end_(std::min(read_.offsets.end, request.stop_before)),
        scan_{.next_offset = read_.offsets.first} {}

  Result<Scan> Run() {
    Status status = Follow();
    if (status.code() == Code::kUnavailable) status = Diagnose(status.message());
    if (context_.cancelled) return Cancelled("the read was cancelled");
    // What was read is good whatever came after it. If the error lasts, the next subtask meets it.
    if (status.ok() || taken_ > 0) return scan_;
    return status.In(fmt::format("partition {} of {}", read_.partition, read_.topic));
  }

 private:
  Status Follow() {
    std::optional<int64_t> from = read_.last_record ? read_.last_record->offset : scan_.next_offset;
    TAMP_ASSIGN(const bool same_log, read_.doubtful ? FindsLastRecord() : true);
    if (!same_log) {
      TAMP_ASSIGN(from, Replaced("it was gone for a while, and lacks the last record that the table read"));
    }
    while (from) {
      cursor_ = *from;
      TAMP_ASSIGN(const End end, ReadOn());
      if (end == End::kDone || taken_ > 0) break;
      TAMP_ASSIGN(from, WhereNext(end));
    }
    return {};
  }

  // It is not cut short by a wind-down, since any commit ends the doubt.
  Result<bool> FindsLastRecord() {
    if (!read_.last_record) return false;
    const RecordMark mark = *read_.last_record;
    TAMP_ASSIGN(const auto reader, cluster_->Read(read_.topic, read_.partition, mark.offset, request_.options));
    std::optional<bool> found;
    const auto compare = [&](const stream::Record& record) {
      found = RecordMark{record.offset, Fingerprint(record)} == mark;
      return false;
    };
    for (const auto until = Clock::now() + settings_.fetch_timeout; Clock::now() < until && !context_.cancelled;) {
      TAMP_ASSIGN(const stream::Polled polled, reader->Poll(kPollWait, compare));
      if (found.has_value() || polled.at_end || polled.out_of_range) return found.value_or(false);
    }
    return Stalled();
  }

  Status Stalled() const { return Unavailable("no record arrived for {} ms", settings_.fetch_timeout.count()); }

  // The parameters of resumeConsumption that move this partition alone.
  std::string FromSmallest() const {
    return fmt::format("consumeFrom=smallest&partitions={}&topic={}", read_.partition, read_.topic);
  }

  // Where to read from now, if anywhere.
  Result<std::optional<int64_t>> WhereNext(End end) {
    const int64_t position = scan_.next_offset;
    // Only a reader at the position is told whether the log really ends before it.
    if (end == End::kBeforePosition) return position;
    if (scan_.lost || scan_.restarted) return std::nullopt;
    if (end == End::kOtherRecord) return Replaced(fmt::format("offset {} now holds another record", cursor_));
    TAMP_ASSIGN(const OffsetRange log, LogOffsets(settings_.fetch_timeout));
    if (cursor_ >= log.first) return Replaced(fmt::format("its log ends before offset {}", position));
    if (position >= log.first) return position;
    scan_.lost = {position, log.first};
    if (request_.config.skips_lost_offsets) return scan_.next_offset = log.first;
    scan_.halt = {HaltCause::kOffsetsLost,
                  fmt::format("offsets {}-{} were lost: Kafka removed them before they were read. To go on from offset "
                              "{}, resume with {}",
                              position, log.first - 1, log.first, FromSmallest())};
    return std::nullopt;
  }

  Result<std::optional<int64_t>> Replaced(const std::string& evidence) {
    if (!request_.config.skips_lost_offsets) {
      scan_.halt = {HaltCause::kTopicReplaced,
                    fmt::format("the topic was re-created or truncated, as {}; whatever the old topic held from offset "
                                "{} on is lost. To read the new one from its start, resume with {}",
                                evidence, scan_.next_offset, FromSmallest())};
      return std::nullopt;
    }
    TAMP_ASSIGN(const OffsetRange log, LogOffsets(settings_.fetch_timeout));
    scan_.restarted = true;
    end_ = std::min(log.end, request_.stop_before);
    return scan_.next_offset = log.first;
  }

  Result<OffsetRange> LogOffsets(Millis deadline) {
    TAMP_ASSIGN(const stream::TopicInfo info, cluster_->Describe(read_.topic, {}, deadline));
    const auto partition = info.find(read_.partition);
    if (partition == info.end()) return NotFound("the topic has no such partition");
    TAMP_TRY(partition->second.status);
    return partition->second.offsets;
  }

  bool IsToldToStop() const {
    return context_.cancelled || (context_.winding_down != nullptr && *context_.winding_down);
  }

  Result<End> ReadOn() {
    const int64_t from = cursor_;
    if (from >= end_ && (scan_.lost || scan_.restarted)) return End::kDone;
    TAMP_ASSIGN(const auto reader, cluster_->Read(read_.topic, read_.partition, from, request_.options));
    std::optional<End> end;
    const std::function<bool(const stream::Record&)> consume = [&](const stream::Record& record) {
      if (!end) end = Consume(record);
      return !end;
    };
    for (Clock::time_point moved_at = Clock::now(); !IsToldToStop() && Clock::now() < deadline_;) {
      const int64_t before = cursor_;
      TAMP_ASSIGN(const stream::Polled polled, reader->Poll(kPollWait, consume));
      if (end) return *end;
      cursor_ = std::max(cursor_, polled.position);
      if (polled.out_of_range) return End::kOutOfRange;
      PassTo(cursor_);
      context_.report("reading", scan_.next_offset - read_.offsets.first, end_ - read_.offsets.first);
      // A reader that has not moved has yet to learn whether its offset exists.
      if (cursor_ >= end_ && cursor_ > from) break;
      if (polled.at_end) return cursor_ < scan_.next_offset ? End::kBeforePosition : End::kDone;
      if (cursor_ > before) moved_at = Clock::now();
      if (Clock::now() - moved_at >= settings_.fetch_timeout) return Stalled();
    }
    return End::kDone;
  }

  // For offsets that hold no record.
  void PassTo(int64_t offset) { scan_.next_offset = std::max(scan_.next_offset, std::min(offset, end_)); }

  std::optional<End> Consume(const stream::Record& record) {
    cursor_ = record.offset;
    if (record.offset < scan_.next_offset) {
      const std::optional<RecordMark>& mark = read_.last_record;
      if (mark && mark->offset == record.offset && mark->fingerprint != Fingerprint(record)) return End::kOtherRecord;
      ++cursor_;
      return std::nullopt;
    }
    PassTo(record.offset);
    if (record.offset >= end_) return End::kDone;
    scan_.next_offset = ++cursor_;
    ++taken_;
    if (!request_.take(record) || IsToldToStop()) return End::kDone;
    return std::nullopt;
  }

  // Tells an outage from a topic that is gone, or from refused credentials.
  Status Diagnose(const std::string& symptom) {
    if (context_.cancelled) return {};
    const Millis deadline = std::min(settings_.fetch_timeout, kLongestProbe);
    const Status probed = cluster_->Probe(deadline);
    Status cause = probed.ok() ? LogOffsets(deadline).status() : probed;
    if (!cause.ok() && cause.code() != Code::kUnavailable) return cause;
    scan_.outage = {settings_.address, read_.topic, read_.partition, !probed.ok(),
                    cause.ok() ? symptom : cause.message()};
    return {};
  }

  const ScanRequest& request_;
  const StreamRead& read_;
  const ExecutionContext& context_;
  const StreamCluster& settings_;
  std::shared_ptr<stream::Cluster> cluster_;
  Clock::time_point deadline_ = Clock::now() + kLongestScan;
  int64_t end_;
  int64_t cursor_ = 0;  // The reader's. It is behind the scan's while the last record is being looked for.
  int64_t taken_ = 0;
  Scan scan_;
};

}  // namespace

Result<Scan> ScanLog(const ScanRequest& request, const ExecutionContext& context) {
  return Scanner(request, context).Run();
}

Halt HaltAt(const StreamRead& read, int64_t offset, const Halt& fault) {
  const char* remedy = fault.cause == HaltCause::kUnknownField
                           ? "add the column to the schema, or change onUnknownField"
                           : "correct the schema or the config, or set continueOnError";
  return {fault.cause,
          fmt::format("the record at offset {} cannot be stored: {}. To go on, {}; to skip it, resume with "
                      "consumeFrom={}&partitions={}&topic={}",
                      offset, Prefix(fault.detail, kMaxCauseBytes), remedy, offset + 1, read.partition, read.topic)};
}

}  // namespace tamp::intake
