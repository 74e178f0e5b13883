#pragma once

#include <memory>

#include "common/columnar/batch.h"
#include "common/columnar/read_room.h"
#include "common/model/table_definition.h"

namespace tamp {

// The conformed rows of what EncodeRowGroup or CopyableFile::Read gave for this table.
Result<std::unique_ptr<BatchReader>> OpenEncoded(std::shared_ptr<arrow::Buffer> row_group, DefinitionPtr table,
                                                 ReadRoom room);

}  // namespace tamp
