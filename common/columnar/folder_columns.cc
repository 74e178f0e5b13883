#include "common/columnar/folder_columns.h"

#include <algorithm>

namespace tamp {
namespace {

constexpr std::string_view kHiveNull = "__HIVE_DEFAULT_PARTITION__";

// As in Hive, a % that starts no escape stands for itself.
std::string UnescapeFolderName(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const std::optional<std::string> escaped = text[0] == '%' ? PercentDecode(text.substr(0, 3)) : std::nullopt;
    plain += escaped ? escaped->front() : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return plain;
}

std::vector<FolderColumn> ColumnsOfFolders(std::string_view path) {
  std::vector<std::string> folders;
  for (std::string& name : Split(path, '/')) {
    if (name == ".." && !folders.empty()) folders.pop_back();
    if (name != ".." && name != "." && !name.empty()) folders.push_back(std::move(name));
  }
  std::vector<FolderColumn> columns;
  for (const std::string_view folder : folders) {
    const size_t equals = folder.find('=');
    if (equals == 0 || equals == std::string_view::npos) continue;
    FolderColumn column{.name = UnescapeFolderName(folder.substr(0, equals))};
    const std::string_view value = folder.substr(equals + 1);
    if (!value.empty() && value != kHiveNull) column.value = UnescapeFolderName(value);
    if (std::ranges::count(columns, column) == 0) columns.push_back(std::move(column));
  }
  return columns;
}

}  // namespace

std::vector<FolderColumn> FolderColumnsOf(std::string_view file_path) {
  const size_t slash = file_path.rfind('/');
  return ColumnsOfFolders(file_path.substr(0, slash == std::string_view::npos ? 0 : slash));
}

StringMap WithFolderColumns(StringMap options, std::string_view file_path) {
  if (!EqualsIgnoreCase(Lookup(options, kFolderColumnsOption).value_or("true"), "true")) return options;
  std::vector<std::string> folders;
  for (const FolderColumn& column : FolderColumnsOf(file_path)) {
    folders.push_back(PercentEncode(column.name) + "=" + PercentEncode(column.value.value_or("")));
  }
  if (!folders.empty()) options[std::string(kFolderColumnsOption)] = Join(folders, "/");
  return options;
}

std::vector<FolderColumn> FolderColumnsIn(const StringMap& options) {
  return ColumnsOfFolders(Lookup(options, kFolderColumnsOption).value_or(""));
}

}  // namespace tamp
