#include "common/model/stream_state.h"

namespace tamp {

const StreamPosition* StreamState::Find(std::string_view topic, int32_t partition) const {
  const auto partitions = positions.find(topic);
  if (partitions == positions.end()) return nullptr;
  const auto found = partitions->second.find(partition);
  return found == partitions->second.end() ? nullptr : &found->second;
}

}  // namespace tamp
