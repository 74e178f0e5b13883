#include "minion/work_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace tamp::minion {

WorkFolder::~WorkFolder() {
  if (lock_ >= 0) close(lock_);
}

Status WorkFolder::Take() {
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  if (error) return IoError("cannot create {}: {}", path_.string(), error.message());
  lock_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return Conflict("another minion is using the work folder {}", path_.string());
  }
  std::filesystem::remove_all(scratch_, error);
  if (!error) std::filesystem::create_directory(scratch_, error);
  return error ? IoError("cannot clear {}: {}", scratch_.string(), error.message()) : Status();
}

std::filesystem::path WorkFolder::Lend() {
  const std::lock_guard lock(mutex_);
  if (free_.empty()) return scratch_ / std::to_string(made_++);
  std::filesystem::path lent = std::move(free_.back());
  free_.pop_back();
  return lent;
}

void WorkFolder::WipeAndReturn(std::filesystem::path lent) {
  std::error_code error;
  if (!std::filesystem::is_empty(lent, error)) std::filesystem::remove_all(lent, error);
  if (error) return;
  const std::lock_guard lock(mutex_);
  free_.push_back(std::move(lent));
}

}  // namespace tamp::minion
