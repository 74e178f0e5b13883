#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/columnar/segment_reader.h"
#include "common/model/row_ids.h"

// Reading part of a segment.
namespace tamp {

class ParquetReader;

// The table with only these columns, in the schema's order. `OpenSegment` then decodes no other.
DefinitionPtr Projection(const TableDefinition& table, const std::vector<std::string>& columns);

// Leaves out the rows at these positions of the file. No batch is empty.
std::unique_ptr<SegmentReader> WithoutRows(std::unique_ptr<SegmentReader> reader, RowIds positions);

// The rows of one part of a file whose rows have these ids. No batch is empty.
std::unique_ptr<BatchReader> OnlyPart(std::unique_ptr<ParquetReader> file, RowIds ids, const SegmentPart& part);

}  // namespace tamp
