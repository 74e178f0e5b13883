#pragma once

#include <filesystem>
#include <memory>

#include "plugins/stream_join/changelog_topic.h"
#include "plugins/stream_join/list_store.h"

namespace tamp::stream_join {

inline constexpr std::string_view kStoreNew = "new";
inline constexpr std::string_view kStoreKept = "kept";
inline constexpr std::string_view kStoreCaughtUp = "caught up";
inline constexpr std::string_view kStoreRebuilt = "rebuilt";

// One partition's store on this minion, held for one attempt. A store that has failed is deleted when it is let go.
class LocalStore {
 public:
  // Its arguments must outlive it.
  LocalStore(const WorkOrder& order, const ExecutionContext& context, const Config& config);
  LocalStore(const LocalStore&) = delete;
  LocalStore& operator=(const LocalStore&) = delete;
  ~LocalStore();

  // Opens it as `state` has it, from the changelog as far as need be. It waits for an attempt that still holds it.
  Status Open(const JoinState& state);

  ListStore& lists() { return *lists_; }
  // What Open had to do.
  std::string_view origin() const { return origin_; }

 private:
  Status Lock();
  Status StartEmpty();
  Result<bool> Replay(const JoinState& state, const StoreMark& from);
  Status Rebuild(const JoinState& state);

  const WorkOrder& order_;
  const ExecutionContext& context_;
  const Config& config_;
  std::filesystem::path folder_;
  int lock_ = -1;
  std::unique_ptr<ListStore> lists_;
  std::string_view origin_ = kStoreNew;
};

}  // namespace tamp::stream_join
