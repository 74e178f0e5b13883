#include "common/columnar/open_source.h"

#include "common/columnar/avro/avro_source.h"
#include "common/columnar/csv/csv_source.h"
#include "common/columnar/folder_source.h"
#include "common/columnar/input_format.h"
#include "common/columnar/json/json_source.h"
#include "common/columnar/parquet_source.h"

namespace tamp {
namespace {

Result<std::unique_ptr<RawSource>> OpenFormatSource(const InputFile& input, const DefinitionPtr& table) {
  TAMP_ASSIGN(const InputContent content, OpenContent(input));
  const size_t hidden = input.hidden_columns.size();
  switch (content.format) {
    case InputFormat::kCsv:
      return csv::OpenSource(content.file, content.text, table, hidden);
    case InputFormat::kJson:
      return json::OpenSource(content.file, content.text.encoding, table, hidden);
    case InputFormat::kAvro:
      return avro::OpenSource(content.file, content.logical_types, table, hidden);
    case InputFormat::kParquet:
      break;
  }
  return OpenParquetSource(input, table->schema);
}

}  // namespace

Result<std::unique_ptr<RawSource>> OpenSource(const InputFile& input, const DefinitionPtr& table) {
  TAMP_ASSIGN(auto source, OpenFormatSource(input, table));
  return AddFolderColumns(std::move(source), FolderColumnsIn(input.options), table);
}

}  // namespace tamp
