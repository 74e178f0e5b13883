#pragma once

#include <arrow/io/interfaces.h>
#include <parquet/metadata.h>

#include <span>

#include "common/columnar/batch.h"

namespace tamp {

// Writes a column of texts, with no dictionary and no null, as one column chunk. Their bytes already lie as a page has
// them, so they are copied once where Arrow's writer copies them three times. Gives the chunk's uncompressed size, and
// throws as Parquet does.
int64_t WriteDenseTexts(std::span<const ArrayPtr> chunks, const std::shared_ptr<arrow::io::OutputStream>& sink,
                        parquet::ColumnChunkMetaDataBuilder& metadata);

}  // namespace tamp
