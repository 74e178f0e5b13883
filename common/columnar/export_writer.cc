#include "common/columnar/export_writer.h"

#include <arrow/array/array_nested.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/columnar/csv/csv_source.h"
#include "common/columnar/segment_writer.h"
#include "common/columnar/value_text.h"

namespace tamp {
namespace {

class ParquetWriter final : public ExportWriter {
 public:
  explicit ParquetWriter(std::unique_ptr<SegmentWriter> writer) : writer_(std::move(writer)) {}

  Status Write(const BatchPtr& batch) override { return writer_->Write(batch); }
  Result<FileDigest> Finish() override { return writer_->Finish(); }

 private:
  std::unique_ptr<SegmentWriter> writer_;
};

// A format with one line for each row.
class LineWriter : public ExportWriter {
 public:
  explicit LineWriter(std::unique_ptr<FileWriter> file) : file_(std::move(file)) {}

  Status Write(const BatchPtr& batch) final {
    constexpr size_t kBufferBytes = size_t{1} << 20;
    const arrow::ArrayVector& columns = batch->columns();
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      AppendRow(columns, row);
      out_ += '\n';
      if (out_.size() < kBufferBytes) continue;
      TAMP_TRY(file_->Append(out_));
      out_.clear();
    }
    return {};
  }

  Result<FileDigest> Finish() final {
    TAMP_TRY(file_->Append(out_));
    return file_->Finish();
  }

 protected:
  virtual void AppendRow(const arrow::ArrayVector& columns, int64_t row) = 0;

  std::string out_;

 private:
  std::unique_ptr<FileWriter> file_;
};

class JsonLinesWriter final : public LineWriter {
 public:
  JsonLinesWriter(std::unique_ptr<FileWriter> file, const Schema& schema) : LineWriter(std::move(file)) {
    for (const FieldSpec& field : schema.fields) {
      std::string key = keys_.empty() ? "{" : ",";
      AppendJsonString(field.name, key);
      keys_.push_back(key + ":");
    }
  }

 private:
  void AppendRow(const arrow::ArrayVector& columns, int64_t row) override {
    for (size_t i = 0; i < keys_.size(); ++i) {
      out_ += keys_[i];
      AppendJson(*columns[i], row, out_);
    }
    out_ += '}';
  }

  std::vector<std::string> keys_;  // Each with what comes before and after it.
};

// The values with semicolons between them, or nothing if that would not read back as the same list.
std::optional<std::string> JoinList(const arrow::ListArray& lists, int64_t row) {
  const arrow::Array& values = *lists.values();
  std::string joined;
  std::string scratch;
  for (int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
    const std::string_view text = values.IsValid(i) ? ValueText(values, i, scratch) : "";
    if (text.empty() || text.find(';') != std::string_view::npos) return std::nullopt;
    if (!joined.empty()) joined += ';';
    joined += text;
  }
  if (joined.empty() || joined.starts_with('[')) return std::nullopt;
  return joined;
}

bool NeedsQuotes(std::string_view text) {
  const auto special = [](char c) { return c == ',' || c == '"' || c == '\n' || c == '\r'; };
  return text.empty() || Trim(text).size() != text.size() || text == csv::kAllMissingMark ||
         std::ranges::any_of(text, special);
}

class CsvWriter final : public LineWriter {
 public:
  CsvWriter(std::unique_ptr<FileWriter> file, const Schema& schema, bool escape_formulas)
      : LineWriter(std::move(file)), fields_(schema.fields), escape_formulas_(escape_formulas) {
    for (const FieldSpec& field : fields_) {
      if (!out_.empty()) out_ += ',';
      AppendCell(field.name, /*is_text=*/true);
    }
    out_ += '\n';
  }

 private:
  void AppendRow(const arrow::ArrayVector& columns, int64_t row) override {
    const auto is_null = [&](const ArrayPtr& column) { return column->IsNull(row); };
    if (std::all_of(columns.begin(), columns.begin() + std::ssize(fields_), is_null)) out_ += csv::kAllMissingMark;
    for (size_t i = 0; i < fields_.size(); ++i) {
      if (i > 0) out_ += ',';
      const arrow::Array& column = *columns[i];
      if (column.IsNull(row)) continue;
      const auto joined =
          fields_[i].multi_value ? JoinList(static_cast<const arrow::ListArray&>(column), row) : std::nullopt;
      AppendCell(joined ? *joined : ValueText(column, row, scratch_), fields_[i].type == DataType::kString);
    }
  }

  void AppendCell(std::string_view text, bool is_text) {
    const bool formula = escape_formulas_ && is_text && text.substr(0, 1).find_first_of("=+-@\t\r") == 0;
    if (!formula && !NeedsQuotes(text)) {
      out_ += text;
      return;
    }
    out_ += formula ? "\"'" : "\"";
    for (const char c : text) out_.append(c == '"' ? 2 : 1, c);
    out_ += '"';
  }

  std::vector<FieldSpec> fields_;
  bool escape_formulas_;
  std::string scratch_;
};

}  // namespace

Result<ExportFormat> ExportFormatOf(std::string_view file_name) {
  const std::string name = ToLower(file_name);
  if (name.ends_with(".parquet")) return ExportFormat::kParquet;
  if (name.ends_with(".csv")) return ExportFormat::kCsv;
  if (name.ends_with(".jsonl")) return ExportFormat::kJsonLines;
  return Invalid("{} must end in .parquet, .csv or .jsonl", Quoted(file_name));
}

Result<std::unique_ptr<ExportWriter>> ExportWriter::Open(std::unique_ptr<FileWriter> file, const Schema& schema,
                                                         const Options& options) {
  if (options.format == ExportFormat::kJsonLines) return std::make_unique<JsonLinesWriter>(std::move(file), schema);
  if (options.format == ExportFormat::kCsv) {
    return std::make_unique<CsvWriter>(std::move(file), schema, options.escape_formulas);
  }
  TAMP_ASSIGN(auto writer, SegmentWriter::Open(std::move(file), schema, {}));
  return std::make_unique<ParquetWriter>(std::move(writer));
}

}  // namespace tamp
