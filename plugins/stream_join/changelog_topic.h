#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "common/plugin/executor.h"
#include "plugins/stream_join/state.h"

namespace tamp::stream_join {

// The headers of a changelog record.
inline constexpr std::string_view kOwnerHeader = "tamp.join.table";  // The table's root.
inline constexpr std::string_view kAttemptHeader = "tamp.join.attempt";
inline constexpr std::string_view kParentHeader = "tamp.join.parent";  // The committed attempt that it builds on.
inline constexpr std::string_view kSectionsHeader = "tamp.join.headers";

std::optional<std::string_view> FindHeader(const stream::Record& record, std::string_view name);

Status CheckNotCompacted(const std::string& topic, const StringMap& settings);

// One attempt's way to its partition of a changelog topic. Its arguments must outlive it.
class ChangelogTopic {
 public:
  ChangelogTopic(const WorkOrder& order, const ExecutionContext& context, const Config& config, std::string name);

  const std::string& name() const { return name_; }
  int32_t partition() const { return partition_; }

  // Makes or grows the topic if it has to, makes sure that it is this table's, and gives the partition's offsets.
  Result<OffsetRange> Prepare(const JoinState& state, int32_t partitions, std::vector<std::string>& warnings);
  // Passes on every record of the range. Corrupt if Kafka no longer has it, and Cancelled on a wind-down too.
  Status Read(OffsetRange range, const std::function<Status(const stream::Record&)>& take) const {
    return ReadPartition(partition_, range, take);
  }

 private:
  Result<stream::TopicInfo> Describe() const;
  Result<OffsetRange> AwaitPartition() const;
  Status CheckOwner(int32_t partition, OffsetRange log, bool is_new) const;
  Status ReadPartition(int32_t partition, OffsetRange range,
                       const std::function<Status(const stream::Record&)>& take) const;
  Status CheckSettings(std::vector<std::string>& warnings) const;

  const WorkOrder& order_;
  const ExecutionContext& context_;
  const Config& config_;
  std::string name_;
  int32_t partition_;
};

// The config's, or else one that is named after the table's root.
std::string ChangelogName(const Config& config, const std::string& table_root);

}  // namespace tamp::stream_join
