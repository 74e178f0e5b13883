#pragma once

#include <memory>
#include <string_view>

#include "common/columnar/csv/layout.h"
#include "common/columnar/csv/options.h"
#include "common/columnar/raw_source.h"
#include "common/deepstore/deep_store.h"
#include "common/model/table_definition.h"

namespace tamp::csv {

// Empty rows are skipped, so a row in which every value is missing has this, without quotes, in its first cell.
inline constexpr std::string_view kAllMissingMark = "\\N";

// Reads a CSV file as columns of text, in bounded memory. It never has any of the hidden columns.
Result<std::unique_ptr<RawSource>> OpenSource(std::shared_ptr<FileReader> file, const Options& options,
                                              DefinitionPtr table, size_t hidden_columns);

// From as much of the file as its reader studies.
Result<Outline> ReadOutline(std::shared_ptr<FileReader> file, const Options& options);

}  // namespace tamp::csv
