#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/text.h"

// Columns whose values are in the names of a file's folders, as Hive and Spark write them: country=SE/day=2026-03-01.
namespace tamp {

// The reader option that carries such folders. `false` stands for none, and `true` for those of the file's path.
inline constexpr std::string_view kFolderColumnsOption = "recordReader.prop.folderColumns";

struct FolderColumn {
  std::string name;
  std::optional<std::string> value;  // Nothing for an empty one, and for __HIVE_DEFAULT_PARTITION__.

  bool operator==(const FolderColumn&) const = default;
};

// Of a file's path or URI, outermost first and unescaped. The file's own name gives none.
std::vector<FolderColumn> FolderColumnsOf(std::string_view file_path);

// The reader options for the file at that path. Options that name folders themselves stay as they are.
StringMap WithFolderColumns(StringMap options, std::string_view file_path);

std::vector<FolderColumn> FolderColumnsIn(const StringMap& options);

}  // namespace tamp
