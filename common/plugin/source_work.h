#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/base/text.h"
#include "common/deepstore/deep_store.h"

// What passes between the servers and a task type that reads users' files where they lie.
namespace tamp {

struct SourceFolder {
  std::string uri;     // An absolute path, or a file: or s3:// URI.
  StringMap settings;  // The `input.fs.*` keys.

  auto operator<=>(const SourceFolder&) const = default;
};

// A folder and all below it, less links and names that begin with '.' or '_'.
struct FolderView {
  std::string path;                 // Absolute and free of links, or s3://BUCKET/KEY. It has no '/' at its end.
  std::string address;              // What a minion opens it by.
  std::vector<StoredFile> files;    // In the order of their names, which are paths within it.
  std::vector<std::string> tables;  // Folders that were left out, as a table's holds replaced rows too.
};
using FolderViews = std::map<SourceFolder, Result<FolderView>>;

class SourceFile : public FileReader {
 public:
  // Conflict if the file has been written to or replaced since it was opened.
  virtual Status CheckUnchanged() const = 0;
};

// Opens a file of one folder, by its name in the view. Safe from any thread.
using SourceOpener = std::function<Result<std::shared_ptr<SourceFile>>(const std::string& name)>;

}  // namespace tamp
