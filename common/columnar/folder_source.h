#pragma once

#include <memory>
#include <vector>

#include "common/columnar/folder_columns.h"
#include "common/columnar/raw_source.h"
#include "common/model/table_definition.h"

namespace tamp {

// `source` with a folder's value in each row for which the file has none. A value in the file stays, with a warning
// if it is not the folder's. A folder's value that does not fit its column is an error, unless the file has the column.
Result<std::unique_ptr<RawSource>> AddFolderColumns(std::unique_ptr<RawSource> source,
                                                    const std::vector<FolderColumn>& folders, DefinitionPtr table);

}  // namespace tamp
