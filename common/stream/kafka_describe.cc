#include "common/stream/kafka_describe.h"

#include <future>
#include <thread>
#include <vector>

#include "common/stream/kafka_connect.h"

namespace tamp::stream {
namespace {

constexpr Millis kRetryPause{100};
constexpr Millis kElectionTime{300};

struct Question {
  const std::string& topic;
  std::span<const Instant> times;
  const Deadline& deadline;
};

// Of partitions that share a leader. Their ends are read before the times, so that a record which arrives between the
// two is not passed over.
Result<TopicInfo> AskLeader(const Client& client, const Question& question, const std::vector<int32_t>& partitions) {
  std::vector<int64_t> offsets;
  const auto list = [&](int64_t time) {
    const rd_kafka_resp_err_t error = client.ListOffsets(question.topic, partitions, time, question.deadline, offsets);
    if (error != RD_KAFKA_RESP_ERR_NO_ERROR) return TopicError(error, question.topic);
    const bool answered = time >= 0 || std::ranges::min(offsets) >= 0;
    return answered ? Status() : Unavailable("it gave no offset");
  };
  TopicInfo info;
  TAMP_TRY(list(RD_KAFKA_OFFSET_BEGINNING));
  const std::vector<int64_t> firsts = offsets;
  TAMP_TRY(list(RD_KAFKA_OFFSET_END));
  for (size_t i = 0; i < partitions.size(); ++i) {
    info[partitions[i]].offsets = {std::min(firsts[i], offsets[i]), offsets[i]};
  }
  for (const Instant time : question.times) {
    TAMP_TRY(list(std::max<int64_t>(EpochMs(time), 0)));
    for (size_t i = 0; i < partitions.size(); ++i) {
      PartitionInfo& partition = info[partitions[i]];
      partition.offsets_at[time] = offsets[i] < 0 ? partition.offsets.end : std::min(offsets[i], partition.offsets.end);
    }
  }
  return info;
}

using PartitionsByLeader = std::map<int32_t, std::vector<int32_t>>;

// Side by side, so that a silent leader takes no time from the others.
Status AskLeaders(const Client& client, const Question& question, const PartitionsByLeader& wanted, TopicInfo& info) {
  std::map<int32_t, std::future<Result<TopicInfo>>> answers;
  for (const auto& [leader, partitions] : wanted) {
    answers[leader] = std::async(wanted.size() == 1 ? std::launch::deferred : std::launch::async, AskLeader,
                                 std::cref(client), std::cref(question), std::cref(partitions));
  }
  for (auto& [leader, future] : answers) {
    const Result<TopicInfo> answer = future.get();
    if (answer.status().code() == Code::kInvalid) return answer.status();
    for (const int32_t partition : wanted.at(leader)) {
      info[partition] = answer.ok() ? answer->at(partition)
                                    : PartitionInfo{Unavailable("its leader, broker {}, does not serve it: {}", leader,
                                                                answer.status().message())};
    }
  }
  return {};
}

// Gives `info` the layout's partitions, and returns those that have a leader but no offsets yet.
PartitionsByLeader TakeLayout(const TopicLayout& layout, TopicInfo& info) {
  if (layout.leaders.size() < info.size()) info.clear();  // Only a new topic of the same name has fewer.
  PartitionsByLeader wanted;
  for (const auto& [partition, leader] : layout.leaders) {
    const auto entry = info.try_emplace(partition, PartitionInfo{Unavailable("it has no leader")}).first;
    if (!entry->second.status.ok() && leader >= 0) wanted[leader].push_back(partition);
  }
  return wanted;
}

}  // namespace

Result<TopicLayout> AwaitTopic(Lease& lease, const std::string& topic, const Deadline& deadline) {
  const Deadline patience(std::min(kElectionTime, deadline.left() / 2));
  while (true) {
    TAMP_ASSIGN(TopicLayout layout, FetchLayout(lease, topic, deadline));
    if (layout.error == RD_KAFKA_RESP_ERR_NO_ERROR) return layout;
    if (Status error = TopicError(layout.error, topic); error.code() == Code::kInvalid) return error;
    if (patience.passed()) return NotFound("the topic {} does not exist", Quoted(topic));
    std::this_thread::sleep_for(std::min(kRetryPause, patience.left()));
  }
}

Result<TopicInfo> DescribeTopic(Lease& lease, const std::string& topic, std::span<const Instant> times, Millis time) {
  const Deadline deadline(time);
  TAMP_ASSIGN(TopicLayout layout, AwaitTopic(lease, topic, deadline));
  // The other half is for counting the partitions again, which may take a new client.
  const Deadline leaders_deadline(deadline.left() / 2);
  const Deadline election(std::min(kElectionTime, leaders_deadline.left()));
  TopicInfo info;
  for (bool first = true;; first = false) {
    const PartitionsByLeader wanted = TakeLayout(layout, info);
    const bool complete = std::ranges::all_of(info, [](const auto& entry) { return entry.second.status.ok(); });
    if (!first) {
      if (complete || leaders_deadline.left() <= kRetryPause || (wanted.empty() && election.passed())) return info;
      std::this_thread::sleep_for(kRetryPause);
    }
    TAMP_TRY(AskLeaders(*lease, {topic, times, leaders_deadline}, wanted, info));
    TAMP_ASSIGN(layout, AwaitTopic(lease, topic, deadline));
  }
}

}  // namespace tamp::stream
