#include "controller/sweep_deletion.h"

#include <optional>

#include "common/archive/parallel.h"
#include "common/catalog/layout.h"

namespace tamp::controller {
namespace {

// After this many it is the store that fails, and each further call could take all of its retries.
constexpr int kMaxFailedDeletions = 32;

Status DeleteOne(DeepStore& store, const std::string& root, SweptFile& file) {
  const std::string path = layout::Child(root, file.path);
  if (!file.bytes) {
    if (const Result<StoredFile> found = store.Stat(path); found.ok()) file.bytes = found->bytes;
  }
  return store.Delete(path);
}

}  // namespace

Deletion DeleteSideBySide(DeepStore& store, const std::string& root, std::vector<SweptFile> files,
                          const std::atomic<bool>& stop) {
  std::vector<std::optional<Status>> outcomes(files.size());
  std::atomic<int> failures = 0;
  Deletion deletion;
  deletion.error = archive::CallSideBySide(files.size(), [&](size_t i) {
    if (stop || failures >= kMaxFailedDeletions) return Status();
    if (!outcomes[i].emplace(DeleteOne(store, root, files[i])).ok()) ++failures;
    return Status();
  });
  for (size_t i = 0; i < files.size(); ++i) {
    if (!outcomes[i]) continue;
    if (outcomes[i]->ok()) deletion.gone.push_back(std::move(files[i]));
    if (deletion.error.ok()) deletion.error = *outcomes[i];
  }
  return deletion;
}

Deletion DeleteInOrder(DeepStore& store, const std::string& root, std::vector<SweptFile> files,
                       const std::atomic<bool>& stop) {
  Deletion deletion;
  for (SweptFile& file : files) {
    if (stop) break;
    deletion.error = DeleteOne(store, root, file);
    if (!deletion.error.ok()) break;
    deletion.gone.push_back(std::move(file));
  }
  return deletion;
}

}  // namespace tamp::controller
