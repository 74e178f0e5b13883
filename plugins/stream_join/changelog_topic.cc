#include "plugins/stream_join/changelog_topic.h"

#include <algorithm>
#include <thread>

#include "common/intake/log_scan.h"

namespace tamp::stream_join {
namespace {

constexpr Millis kCreationTime = std::chrono::seconds(15);
constexpr Millis kCreationPoll{100};

// A root is the table's name, a dash and a unique id.
std::string_view NameInRoot(std::string_view root) { return root.substr(0, root.rfind('-')); }

}  // namespace

std::optional<std::string_view> FindHeader(const stream::Record& record, std::string_view name) {
  const auto found = std::ranges::find(record.headers, name, &stream::Header::name);
  return found == record.headers.end() ? std::nullopt : found->value;
}

Status CheckNotCompacted(const std::string& topic, const StringMap& settings) {
  if (Lookup(settings, "cleanup.policy").value_or("").find("compact") == std::string::npos) return {};
  return Invalid(
      "changelog.topic: {} is compacted, so the record of a failed attempt could take the place of a committed one: "
      "set its cleanup.policy to delete",
      Quoted(topic));
}

std::string ChangelogName(const Config& config, const std::string& table_root) {
  return config.changelog_topic.empty() ? "tamp-join-" + table_root : config.changelog_topic;
}

ChangelogTopic::ChangelogTopic(const WorkOrder& order, const ExecutionContext& context, const Config& config,
                               std::string name)
    : order_(order),
      context_(context),
      config_(config),
      name_(std::move(name)),
      partition_(order.reads.front().partition) {}

Result<OffsetRange> ChangelogTopic::Prepare(const JoinState& state, int32_t partitions,
                                            std::vector<std::string>& warnings) {
  TAMP_ASSIGN(const stream::TopicInfo info, Describe());
  const OffsetRange& committed = state.changelog.offsets;
  const bool is_new = state.changelog.topic != name_;
  const auto own = info.find(partition_);
  if (own != info.end()) {
    TAMP_TRY(own->second.status.In("the changelog " + Quoted(name_)));
    if (!is_new && own->second.offsets == committed) return committed;
  }
  // Someone else's topic must not be grown, written to or trimmed.
  for (const auto& [id, partition] : info) {
    if (id != partition_ && !is_new && own != info.end()) continue;
    TAMP_TRY(partition.status.In("the changelog " + Quoted(name_)));
    TAMP_TRY(CheckOwner(id, partition.offsets, is_new));
  }
  if (own != info.end()) {
    TAMP_TRY(CheckSettings(warnings));
    return own->second.offsets;
  }
  const auto outlet = context_.streams->GetOutlet(config_.cluster());
  if (info.empty()) {
    const StringMap settings{{"cleanup.policy", "delete"},
                             {"retention.ms", "-1"},
                             {"retention.bytes", "-1"},
                             {"max.message.bytes", std::to_string(64 << 20)}};
    TAMP_TRY(outlet->CreateTopic(name_, partitions, settings).In("creating the changelog " + Quoted(name_)));
  } else {
    TAMP_TRY(CheckSettings(warnings));
    TAMP_TRY(outlet->GrowTopic(name_, partitions).In("adding partitions to the changelog " + Quoted(name_)));
  }
  return AwaitPartition();
}

// A topic that does not exist has no partition.
Result<stream::TopicInfo> ChangelogTopic::Describe() const {
  Result<stream::TopicInfo> info =
      context_.streams->Get(config_.cluster())->Describe(name_, {}, config_.cluster().fetch_timeout);
  if (info.status().code() == Code::kNotFound) return stream::TopicInfo();
  return std::move(info).In("the changelog " + Quoted(name_));
}

Result<OffsetRange> ChangelogTopic::AwaitPartition() const {
  for (const auto until = std::chrono::steady_clock::now() + kCreationTime;
       !context_.cancelled && std::chrono::steady_clock::now() < until;) {
    TAMP_ASSIGN(const stream::TopicInfo info, Describe());
    if (const auto own = info.find(partition_); own != info.end() && own->second.status.ok())
      return own->second.offsets;
    std::this_thread::sleep_for(kCreationPoll);
  }
  return Unavailable("the changelog {} is not ready yet", Quoted(name_));
}

// A new table may take over from an earlier one of its name.
Status ChangelogTopic::CheckOwner(int32_t partition, OffsetRange log, bool is_new) const {
  if (log.first == log.end) return {};
  std::string owner;
  const Status read = ReadPartition(partition, {log.end - 1, log.end}, [&](const stream::Record& record) {
    owner = FindHeader(record, kOwnerHeader).value_or("");
    return Status();
  });
  // Another partition's subtask may have trimmed that record since.
  if (read.code() == Code::kCorrupt && partition != partition_) return {};
  TAMP_TRY(read);
  if (owner == order_.table_root || (is_new && !owner.empty() && NameInRoot(owner) == NameInRoot(order_.table_root)))
    return {};
  return Invalid("changelog.topic: {} holds records of {}, and a join needs a topic of its own", Quoted(name_),
                 owner.empty() ? "something else" : "the table " + Quoted(owner));
}

Status ChangelogTopic::CheckSettings(std::vector<std::string>& warnings) const {
  TAMP_ASSIGN(
      const StringMap settings,
      context_.streams->GetOutlet(config_.cluster())->TopicSettings(name_).In("the settings of " + Quoted(name_)));
  for (const char* key : {"retention.ms", "retention.bytes"}) {
    if (Lookup(settings, key).value_or("-1") == "-1") continue;
    warnings.push_back(fmt::format(
        "Kafka may delete records of the changelog {} that are still needed: set its {} to -1", Quoted(name_), key));
  }
  return CheckNotCompacted(name_, settings);
}

Status ChangelogTopic::ReadPartition(int32_t partition, OffsetRange range,
                                     const std::function<Status(const stream::Record&)>& take) const {
  const stream::ReadOptions options{.headers = true,
                                    .buffer_bytes = std::min(context_.memory_bytes / 8, int64_t{32} << 20)};
  Status taken;
  const auto pass = [&](const stream::Record& record) {
    taken = take(record);
    if (!taken.ok()) taken = taken.In(fmt::format("offset {} of the changelog {}", record.offset, Quoted(name_)));
    return taken.ok();
  };
  while (range.first < range.end) {
    const StreamRead read{name_, partition, range};
    const Result<intake::Scan> scan = intake::ScanLog({config_.streams.left, read, options, range.end, pass}, context_);
    TAMP_TRY(taken);
    if (scan.status().code() == Code::kNotFound) return Corrupt("the changelog {} is gone", Quoted(name_));
    TAMP_TRY(scan);
    if (const std::optional<Outage>& outage = scan->outage)
      return Unavailable("the changelog {}: {}", Quoted(name_), outage->reason);
    if (context_.winding_down != nullptr && *context_.winding_down) return Cancelled("it was told to stop");
    if (scan->halt || scan->next_offset == range.first)
      return Corrupt("the changelog {} no longer has offset {} of partition {}", Quoted(name_), range.first, partition);
    range.first = scan->next_offset;
  }
  return {};
}

}  // namespace tamp::stream_join
