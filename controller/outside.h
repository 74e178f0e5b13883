#pragma once

#include <memory>
#include <string>

#include "common/health/providers.h"
#include "common/plugin/source_work.h"
#include "common/stream/stream.h"

namespace tamp::controller {

// It blocks.
using FolderLister = std::function<Result<FolderView>(const SourceFolder&)>;

inline FolderViews ListFolders(const FolderLister& list, const std::vector<SourceFolder>& folders) {
  FolderViews views;
  for (const SourceFolder& folder : folders) {
    if (!views.contains(folder)) views.emplace(folder, list(folder));
  }
  return views;
}

// What a leader watches besides its stores.
struct Outside {
  std::shared_ptr<stream::Clusters> streams;
  health::UrlSignals::Check check_url;
  std::string metastore_address;  // For people.
  FolderLister list_folder;
};

}  // namespace tamp::controller
