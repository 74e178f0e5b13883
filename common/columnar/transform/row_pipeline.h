#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/columnar/raw_source.h"
#include "common/model/table_definition.h"

namespace tamp::transform {

struct SourceFields;

// Rows as they were read under `RowPipeline::reading()`.
struct PipelineInput {
  RawBatch raw;
  std::vector<BadValues> bad_values;  // By column, if the reader found any. They count only in rows that are kept.
  std::vector<bool> unfiltered;       // By row, if there are any that the filter must let through.
};

// Each row that was read gives one or more: those of `raw`, and those that were filtered out.
struct PipelineOutput {
  RawBatch raw;                   // Under the table's own schema, with no lines. A row that failed is `malformed`.
  std::vector<int32_t> origin;    // For each row of `raw`, its row of the input.
  std::vector<int32_t> filtered;  // Likewise for each row that was filtered out.
  int64_t end = 0;                // The first row of the input that is left for the next call.
};

// Flattens, transforms and filters new rows, ahead of the table's other rules. What becomes of a row never depends on
// those around it, nor on when it is read. For one thread at a time. The table has a pipeline, and must outlive it.
class RowPipeline {
 public:
  explicit RowPipeline(const TableDefinition& table);
  ~RowPipeline();

  // What to open a reader with. It has the schema's columns at their places, and then the fields that they come from.
  const DefinitionPtr& reading() const;

  // Takes as many rows from `first` on as it has memory for, and at least one.
  Result<PipelineOutput> Run(const PipelineInput& input, int64_t first);

  // The columns and operands that nothing in this file can fill.
  std::vector<std::string> Unfilled(const RawBatch& raw) const;

 private:
  const TableDefinition& table_;
  std::unique_ptr<const SourceFields> fields_;
  int64_t most_rows_;
};

}  // namespace tamp::transform
