#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/model/table_definition.h"
#include "common/plugin/source_work.h"
#include "plugins/file_ingest/import/pattern.h"

namespace tamp::file_ingest {

inline constexpr const char* kImportType = "SegmentGenerationAndPushTask";

// Of a subtask's configs. It reads the other settings from the table as it then is, so a retry heeds a correction.
inline constexpr const char* kSourceIndexKey = "sourceIndex";
inline constexpr const char* kFolderUriKey = "inputDirURI";
inline constexpr const char* kFolderPathKey = "folderPath";
inline constexpr const char* kFolderAddressKey = "folderAddress";
inline constexpr const char* kPlannedAtKey = "plannedAtMs";

struct ImportSource {
  SourceFolder folder;
  std::optional<PathPattern> include;
  std::optional<PathPattern> exclude;
  StringMap reader_options;

  // For each of these paths within the folder at `top`: whether the patterns let it in.
  Result<std::vector<bool>> Admits(const std::string& top, const std::vector<std::string>& names) const;
};

struct ImportConfig {
  std::vector<ImportSource> sources;
  int64_t max_files = 2'000;  // These two bound a subtask.
  int64_t max_bytes = int64_t{256} << 20;
  int64_t max_subtasks = INT64_MAX;
  std::vector<std::string> doubts;
};

// A block with an `inputDirURI` is the one source. Otherwise each of `batchConfigMaps` is one, under the block's keys.
Result<ImportConfig> ParseImportConfig(const TableDefinition& table, const StringMap& task_config);

}  // namespace tamp::file_ingest
