#include "plugins/file_ingest/import/config.h"

#include <algorithm>
#include <array>

#include "common/columnar/input_format.h"
#include "common/plugin/task_keys.h"

namespace tamp::file_ingest {
namespace {

constexpr const char* kIncludeKey = "includeFileNamePattern";
constexpr const char* kExcludeKey = "excludeFileNamePattern";
constexpr const char* kFormatKey = "inputFormat";
constexpr const char* kMaxFilesKey = "maxNumFilesPerTask";
constexpr const char* kMaxBytesKey = "maxInputSizePerTask";

// All but the first two say how Pinot names and ships its own segment files.
constexpr auto kKeyFamilies = std::to_array<std::string_view>(
    {"input.fs.", "recordReader.", "output.fs.", "segmentNameGenerator.", "push.", "outputDirURI"});

Result<std::vector<std::string>> CheckImportKeys(StringMap keys) {
  std::erase_if(keys, [](const auto& entry) {
    return std::ranges::any_of(kKeyFamilies, [&](std::string_view family) { return entry.first.starts_with(family); });
  });
  return CheckKeyNames(keys, {kFolderUriKey, kIncludeKey, kExcludeKey, kFormatKey, kMaxFilesKey, kMaxBytesKey});
}

Result<std::optional<PathPattern>> ReadPattern(const TaskKeys& keys, const char* key) {
  const std::optional<std::string> text = keys.Text(key);
  if (!text) return std::optional<PathPattern>();
  TAMP_ASSIGN(PathPattern pattern, PathPattern::Parse(*text).In(key));
  return std::optional(std::move(pattern));
}

Result<ImportSource> ReadSource(const StringMap& settings) {
  const TaskKeys keys{settings};
  ImportSource source{.folder = {.uri = keys.Text(kFolderUriKey).value_or("")}};
  const std::string& uri = source.folder.uri;
  if (!uri.starts_with('/') && !uri.starts_with("file:/") && !uri.starts_with("s3://"))
    return Invalid("{} has to be an absolute path, or begin with file:/ or s3://", kFolderUriKey);
  TAMP_ASSIGN(source.include, ReadPattern(keys, kIncludeKey));
  TAMP_ASSIGN(source.exclude, ReadPattern(keys, kExcludeKey));
  for (const auto& [key, value] : settings) {
    if (key.starts_with("input.fs.")) source.folder.settings[key] = value;
    if (key == kFormatKey || key.starts_with("recordReader.")) source.reader_options[key] = value;
  }
  TAMP_TRY(CheckReaderOptions(source.reader_options));
  return source;
}

// A pattern may be written for the whole path, as Pinot's are, or for the path within the folder.
Result<std::vector<bool>> MatchEither(const PathPattern& pattern, const std::string& top,
                                      const std::vector<std::string>& names) {
  std::vector<std::string> paths;
  paths.reserve(names.size());
  for (const std::string& name : names) paths.push_back(fmt::format("{}/{}", top, name));
  TAMP_ASSIGN(std::vector<bool> matches, pattern.Matches(paths));
  TAMP_ASSIGN(const std::vector<bool> within, pattern.Matches(names));
  for (size_t i = 0; i < names.size(); ++i) matches[i] = matches[i] || within[i];
  return matches;
}

}  // namespace

Result<std::vector<bool>> ImportSource::Admits(const std::string& top, const std::vector<std::string>& names) const {
  TAMP_ASSIGN(std::vector<bool> admitted,
              include ? MatchEither(*include, top, names) : std::vector<bool>(names.size(), true));
  if (!exclude) return admitted;
  TAMP_ASSIGN(const std::vector<bool> excluded, MatchEither(*exclude, top, names));
  for (size_t i = 0; i < names.size(); ++i) admitted[i] = admitted[i] && !excluded[i];
  return admitted;
}

Result<ImportConfig> ParseImportConfig(const TableDefinition& table, const StringMap& task_config) {
  const TaskKeys keys{task_config};
  ImportConfig config;
  TAMP_ASSIGN(config.doubts, CheckImportKeys(task_config));
  TAMP_ASSIGN(config.max_files, keys.Count(kMaxFilesKey, config.max_files));
  TAMP_ASSIGN(config.max_bytes, keys.Size(kMaxBytesKey, config.max_bytes));
  config.max_subtasks = keys.MaxSubtasks(config.max_subtasks, config.doubts);
  if (keys.Text(kFolderUriKey)) {
    TAMP_ASSIGN(config.sources.emplace_back(), ReadSource(task_config));
    return config;
  }
  for (const StringMap& map : table.config.batch_configs) {
    const std::string place = fmt::format("batchConfigMaps[{}]", config.sources.size());
    TAMP_ASSIGN(const std::vector<std::string> doubts, CheckImportKeys(map).In(place));
    for (const std::string& doubt : doubts) config.doubts.push_back(fmt::format("{}: {}", place, doubt));
    StringMap settings = task_config;
    settings.erase(kFolderUriKey);
    settings.insert(map.begin(), map.end());
    TAMP_ASSIGN(config.sources.emplace_back(), ReadSource(settings).In(place));
  }
  return config;
}

}  // namespace tamp::file_ingest
