#include "common/columnar/open_source.h"

#include "common/columnar/csv/csv_source.h"
#include "common/columnar/input_format.h"
#include "common/columnar/parquet_source.h"

namespace tamp {

Result<std::unique_ptr<RawSource>> OpenSource(const InputFile& input, const DefinitionPtr& table) {
  TAMP_ASSIGN(const InputFormat format, DetectFormat(input));
  // Read for Parquet too: one set of options may serve files of both kinds, and an unknown one is refused for both.
  TAMP_ASSIGN(const csv::Options options, csv::ParseOptions(input.options));
  if (format == InputFormat::kCsv) return csv::OpenSource(input.file, options, table, input.hidden_columns.size());
  return OpenParquetSource(input, table->schema);
}

}  // namespace tamp
