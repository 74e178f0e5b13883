#include "tests/unit/columnar/tables.h"

#include <arrow/record_batch.h>

#include "common/base/json.h"
#include "common/columnar/value_text.h"

namespace tamp::test {
namespace {

class MemoryFile final : public FileReader {
 public:
  explicit MemoryFile(std::string bytes) : bytes_(std::move(bytes)) {}
  int64_t size() const override { return std::ssize(bytes_); }
  Status ReadAt(int64_t offset, std::span<char> into) const override {
    return bytes_.copy(into.data(), into.size(), offset) == into.size() ? Status() : Corrupt("read past the end");
  }

 private:
  std::string bytes_;
};

DefinitionPtr Define(const Json& schema, const Json& config) {
  return Must(DefineTable(Must(ParseSchema(schema)), Must(ParseTableConfig(config))));
}

}  // namespace

DefinitionPtr MakeTable(const Lines& columns, std::string_view config_patch) {
  Json schema{{"schemaName", "t"}};
  Json config{{"tableName", "t"}, {"tableType", "OFFLINE"}, {"segmentsConfig", Json::object()}};
  for (const std::string& column : columns) {
    const Lines parts = Split(column, ':');
    const std::string extra = Join({parts.begin() + 2, parts.end()}, ":");
    const bool multi_value = parts[1].ends_with("[]");
    Json spec{{"name", parts[0]}, {"dataType", Split(parts[1], '[')[0]}, {"singleValueField", !multi_value}};
    const bool date_time = !extra.empty() && !extra.starts_with('{');
    if (extra.starts_with('{')) spec.update(Must(ParseJson(extra)));
    if (date_time) spec.update({{"format", extra}, {"granularity", "1:SECONDS"}});
    if (date_time && parts[0] == "ts") config["segmentsConfig"]["timeColumnName"] = "ts";
    schema[date_time ? "dateTimeFieldSpecs" : "dimensionFieldSpecs"].push_back(spec);
  }
  config.merge_patch(Must(ParseJson(config_patch)));
  return Define(schema, config);
}

DefinitionPtr ReadTable(const std::filesystem::path& schema, const std::filesystem::path& config) {
  return Define(Must(ParseJson(Contents(schema))), Must(ParseJson(Contents(config))));
}

std::shared_ptr<FileReader> FileOf(std::string bytes) { return std::make_shared<MemoryFile>(std::move(bytes)); }

std::string Contents(const std::filesystem::path& path) { return Must(ReadWhole(*Must(OpenLocalFile(path)))); }

Result<Lines> RowsOf(BatchReader& reader) {
  Lines rows;
  while (true) {
    TAMP_ASSIGN(const BatchPtr batch, reader.Next());
    if (!batch) return rows;
    if (const arrow::Status valid = batch->ValidateFull(); !valid.ok()) return Internal("{}", valid.message());
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      std::string& line = rows.emplace_back();
      for (const ArrayPtr& column : batch->columns()) {
        if (!line.empty()) line += ',';
        AppendJson(*column, row, line);
      }
    }
  }
}

Result<Loaded> Load(const DefinitionPtr& table, std::string bytes, const StringMap& options, std::string name) {
  InputFile input{.file = FileOf(std::move(bytes)), .name = std::move(name)};
  for (const auto& [key, value] : options)
    input.options[key == "inputFormat" ? key : "recordReader.prop." + key] = value;
  TAMP_ASSIGN(const auto reader, OpenInputFile(std::move(input), table));
  TAMP_ASSIGN(Lines rows, RowsOf(*reader));
  return Loaded{std::move(rows), Join(reader->warnings(), "\n"), reader->dropped_rows()};
}

}  // namespace tamp::test
