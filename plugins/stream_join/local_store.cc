#include "plugins/stream_join/local_store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <thread>

#include "common/base/log.h"
#include "plugins/stream_join/changelog.h"
#include "plugins/stream_join/plugin.h"

namespace tamp::stream_join {
namespace {

constexpr Millis kLockPoll{20};

Result<Contents> ContentsOf(ListStore& store) {
  Contents all;
  Draft whole(store, {}, {});
  TAMP_TRY(whole.VisitAll([&](std::string_view key, const List& list) {
    all += Contents::Of(key, list);
    return Status();
  }));
  return all;
}

}  // namespace

LocalStore::LocalStore(const WorkOrder& order, const ExecutionContext& context, const Config& config)
    : order_(order),
      context_(context),
      config_(config),
      folder_(std::filesystem::path(context.local_dir) / std::to_string(order.reads.front().partition)) {}

LocalStore::~LocalStore() {
  const bool failed = lists_ && lists_->failed();
  lists_.reset();
  std::error_code ignored;
  if (failed) std::filesystem::remove_all(folder_, ignored);
  if (lock_ >= 0) close(lock_);
}

Status LocalStore::Lock() {
  std::error_code error;
  std::filesystem::create_directories(context_.local_dir, error);
  const std::string file = folder_.string() + ".lock";
  lock_ = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  while (lock_ < 0 || flock(lock_, LOCK_EX | LOCK_NB) != 0) {
    if (lock_ < 0 || errno != EWOULDBLOCK)
      return Internal("cannot lock {}: {}", Printable(file), std::generic_category().message(errno));
    if (context_.cancelled) return Cancelled("the subtask was cancelled");
    std::this_thread::sleep_for(kLockPoll);
  }
  return {};
}

Status LocalStore::StartEmpty() {
  lists_.reset();
  std::error_code error;
  std::filesystem::remove_all(folder_, error);
  if (error) return Internal("cannot delete {}: {}", Printable(folder_.string()), error.message());
  TAMP_ASSIGN(lists_, ListStore::Open(folder_, config_.format, context_.memory_bytes / 4));
  return {};
}

Status LocalStore::Open(const JoinState& state) {
  TAMP_TRY(Lock());
  Result<std::unique_ptr<ListStore>> opened = ListStore::Open(folder_, config_.format, context_.memory_bytes / 4);
  if (opened.status().code() == Code::kInvalid) return opened.status();
  if (opened.ok()) lists_ = std::move(*opened);
  const Result<std::optional<StoreMark>> read = opened.ok() ? lists_->ReadMark() : opened.status();
  LogIfFailed(read.status());
  if (const std::optional<StoreMark> mark = read.ok() ? *read : std::nullopt) {
    origin_ = kStoreKept;
    if (mark->attempt == state.changelog.attempt) return {};
    const Result<bool> caught_up = state.contents.lists == 0 ? false : Replay(state, *mark);
    origin_ = kStoreCaughtUp;
    if (caught_up.ok() && *caught_up) return {};
    if (!caught_up.ok() && caught_up.status().code() != Code::kCorrupt && !lists_->failed()) return caught_up.status();
  }
  origin_ = state.contents.lists == 0 ? kStoreNew : kStoreRebuilt;
  return Rebuild(state);
}

// Only a store that has the committed contents gets the mark.
Result<bool> LocalStore::Replay(const JoinState& state, const StoreMark& from) {
  context_.report("restoring", 0, 0);
  const ChangelogTopic topic(order_, context_, config_, state.changelog.topic);
  TAMP_ASSIGN(const bool replayed, ReplayChangelog(topic, state.changelog, from, *lists_));
  if (!replayed) return false;
  TAMP_ASSIGN(const Contents contents, ContentsOf(*lists_));
  if (contents != state.contents) return false;
  TAMP_TRY(lists_->Save({state.changelog.attempt, state.changelog.offsets.end}));
  return true;
}

Status LocalStore::Rebuild(const JoinState& state) {
  TAMP_TRY(StartEmpty());
  if (state.contents.lists == 0) return {};
  const Result<bool> restored = Replay(state, {"", state.changelog.offsets.first});
  if (restored.ok() && *restored) return {};
  if (!restored.ok() && restored.status().code() != Code::kCorrupt) return restored.status();
  return Corrupt(
      "the {} waiting record(s) cannot be restored, as {}. {} has them if it has kept its disk; to give them up, "
      "send DELETE /tasks/{}/{}/metadata",
      state.contents.records,
      restored.ok() ? fmt::format("the changelog {} lacks some", Quoted(state.changelog.topic))
                    : restored.status().message(),
      state.minion, kTaskType, order_.definition->config.name);
}

}  // namespace tamp::stream_join
