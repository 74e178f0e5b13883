#pragma once

#include <filesystem>
#include <mutex>
#include <vector>

#include "common/base/status.h"

namespace tamp::minion {

// Holds a work folder against other minions, which would otherwise clear each other's files.
class WorkFolder {
 public:
  explicit WorkFolder(const std::filesystem::path& path) : path_(path), scratch_(path / "tamp-scratch") {}
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder();

  Status Take();

  // A scratch folder that is empty, or absent. They are used again, as making one costs more than a small subtask.
  // These two are safe from any thread.
  std::filesystem::path Lend();
  void WipeAndReturn(std::filesystem::path lent);

 private:
  std::filesystem::path path_;
  std::filesystem::path scratch_;
  int lock_ = -1;
  std::mutex mutex_;
  std::vector<std::filesystem::path> free_;
  int made_ = 0;
};

}  // namespace tamp::minion
