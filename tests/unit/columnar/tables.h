#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "common/columnar/input_file.h"
#include "tests/support/results.h"

namespace tamp::test {

using Lines = std::vector<std::string>;

// Columns are "name:TYPE", with [] after a multi-value type and then any of :{more keys} or :FORMAT for a date-time
// column. A date-time column named ts is the time column. `config` is a JSON merge patch.
DefinitionPtr MakeTable(const Lines& columns, std::string_view config = "{}");
DefinitionPtr ReadTable(const std::filesystem::path& schema, const std::filesystem::path& config);

std::shared_ptr<FileReader> FileOf(std::string bytes);
std::string Contents(const std::filesystem::path& path);

// Each row as its values in JSON, with commas between them.
Result<Lines> RowsOf(BatchReader& reader);

struct Loaded {
  Lines rows;
  std::string warnings;
  int64_t dropped = 0;
};
// `options` are named without their recordReader.prop. prefix.
Result<Loaded> Load(const DefinitionPtr& table, std::string bytes, const StringMap& options = {},
                    std::string name = "in.csv");

}  // namespace tamp::test
