#include "common/columnar/csv/csv_source.h"

#include <algorithm>

#include "common/columnar/csv/cell_column.h"
#include "common/columnar/csv/layout.h"
#include "common/columnar/csv/record.h"
#include "common/columnar/csv/text_stream.h"
#include "common/columnar/value_text.h"

namespace tamp::csv {
namespace {

constexpr size_t kSampleBytes = size_t{1} << 20;
constexpr size_t kLongestRecord = size_t{16} << 20;
constexpr size_t kBatchBytes = size_t{2} << 20;
constexpr int64_t kBatchRows = 32'768;
constexpr int64_t kBatchCells = int64_t{1} << 19;

class Source final : public RawSource {
 public:
  Source(std::unique_ptr<TextStream> stream, Options options, DefinitionPtr table, size_t hidden_columns)
      : stream_(std::move(stream)), options_(std::move(options)), table_(std::move(table)), hidden_(hidden_columns) {}

  Status Start() {
    TAMP_TRY(Fill(kSampleBytes));
    TAMP_ASSIGN(layout_, FindLayout(text_, stream_->at_end(), options_, table_->schema));
    at_ = layout_.rows_offset;
    next_line_ = layout_.rows_line;
    for (size_t i = 0; i < layout_.positions.size(); ++i) {
      const FieldSpec& field = table_->schema.fields[i];
      columns_.push_back(layout_.positions[i] ? std::make_unique<CellColumn>(field, options_, layout_) : nullptr);
    }
    return {};
  }

  Result<std::optional<RawBatch>> Next() override {
    RawBatch batch;
    // Even an empty cell takes room.
    const int64_t most_rows = std::min(kBatchRows, 1 + kBatchCells / (1 + std::ssize(columns_)));
    for (size_t bytes = 0; batch.rows < most_rows && bytes < kBatchBytes;) {
      TAMP_ASSIGN(const bool found, ReadRecord());
      if (!found) break;
      if (IsSkipped()) continue;
      TAMP_TRY(AddRow(batch));
      bytes += record_.bytes.size() + 4 * columns_.size();
    }
    if (batch.rows == 0) return std::nullopt;
    batch.columns.resize(columns_.size() + hidden_);
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (!columns_[i]) continue;
      TAMP_ASSIGN(batch.columns[i], columns_[i]->Finish());
    }
    return batch;
  }

  double fraction_read() const override { return stream_->fraction_read(); }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> lines = layout_.warnings;
    if (stream_->guessed())
      lines.emplace_back("it is not UTF-8, and was read as Windows-1252 (recordReader.prop.encoding)");
    if (empty_rows_ > 0) lines.push_back(fmt::format("skipped rows that hold no value: {}", empty_rows_));
    if (totals_line_)
      lines.push_back(fmt::format("line {} looks like a row of totals, and was read as data", *totals_line_));
    std::set<std::string_view> notes;
    for (const auto& column : columns_) {
      if (column) notes.insert(column->notes().begin(), column->notes().end());
    }
    lines.insert(lines.end(), notes.begin(), notes.end());
    return lines;
  }

 private:
  // Until at least `bytes` are unread, or the file ends.
  Status Fill(size_t bytes) {
    text_.erase(0, std::exchange(at_, 0));
    while (text_.size() < bytes && !stream_->at_end()) TAMP_TRY(stream_->AppendNext(text_));
    return {};
  }

  // False at the end of the file.
  Result<bool> ReadRecord() {
    line_ = next_line_;
    while (true) {
      const std::string_view rest = std::string_view(text_).substr(at_);
      if (rest.empty() && stream_->at_end()) return false;
      const size_t length = rest.empty() ? 0 : ScanRecord(rest, stream_->at_end(), layout_.syntax, record_);
      if (std::max(length, length == 0 ? rest.size() : 0) > kLongestRecord) {
        return Invalid("line {}: the row is longer than {}; is a quote never closed?", line_,
                       FormatSize(kLongestRecord));
      }
      if (length > 0) {
        at_ += length;
        next_line_ += record_.line_breaks;
        TAMP_TRY(CheckQuotes());
        return true;
      }
      TAMP_TRY(Fill(std::min(2 * rest.size(), kLongestRecord) + 1));
    }
  }

  // A stray quote that spans lines has swallowed other rows, so it fails the file and not just one row.
  Status CheckQuotes() const {
    if (record_.flaw == Record::Flaw::kUnclosedQuote) return Invalid("line {}: a quote is never closed", line_);
    if (record_.flaw != Record::Flaw::kTextAfterQuote || record_.line_breaks == 1) return {};
    return Invalid("line {}: a quote is not closed where its value ends, and runs on to line {}", line_,
                   next_line_ - 1);
  }

  bool IsSkipped() {
    if (record_.cells.empty()) return true;
    if (!record_.bytes.empty()) return false;
    if (!layout_.always_quoted && std::ranges::any_of(record_.cells, &Record::Cell::quoted)) return false;
    const bool full_width = record_.cells.size() >= layout_.columns;
    if (full_width && !options_.skip_empty_rows) return false;
    empty_rows_ += full_width ? 1 : 0;
    return true;
  }

  std::optional<std::string> ShapeProblem() const {
    if (record_.flaw == Record::Flaw::kTextAfterQuote) {
      return "text follows a closing quote: double a quote inside a value, or set recordReader.prop.escapeCharacter "
             "or quoteCharacter";
    }
    const size_t cells = record_.cells.size();
    const size_t columns = layout_.columns;
    const auto mismatch = [&](std::string_view hint) {
      return fmt::format("the row has {} fields, but the header has {} ({}); it starts with {}", cells, columns, hint,
                         QuotedBytes(record_.Text(0)));
    };
    if (cells < columns) return mismatch("it is cut short, or is not a row of data");
    for (size_t i = columns; i < cells; ++i) {
      const std::string_view text = record_.Text(i);
      if (i == columns && !record_.cells[i].quoted && !text.empty() && text[0] == layout_.syntax.comment) break;
      if (i >= layout_.padded_columns || !text.empty())
        return mismatch("a value that holds the delimiter needs quotes");
    }
    return std::nullopt;
  }

  Status AddRow(RawBatch& batch) {
    std::optional<std::string> problem = ShapeProblem();
    const bool all_missing =
        problem || (record_.bytes == kAllMissingMark && record_.Text(0) == kAllMissingMark && !record_.cells[0].quoted);
    if (problem) batch.malformed.push_back({batch.rows, std::move(*problem)});
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (!columns_[i]) continue;
      const size_t cell = *layout_.positions[i];
      const Status added =
          all_missing ? columns_[i]->AppendNull() : columns_[i]->Append(record_.Text(cell), record_.cells[cell].quoted);
      if (!added.ok()) return added.In(fmt::format("line {}, column {}", line_, Quoted(table_->schema.fields[i].name)));
    }
    const bool totals = EqualsIgnoreCase(record_.Text(0), "total") || EqualsIgnoreCase(record_.Text(0), "totals");
    totals_line_ = totals ? std::optional(line_) : std::nullopt;
    batch.lines.push_back(line_);
    ++batch.rows;
    return {};
  }

  std::unique_ptr<TextStream> stream_;
  Options options_;
  DefinitionPtr table_;
  size_t hidden_;
  Layout layout_;
  std::vector<std::unique_ptr<CellColumn>> columns_;  // For each schema field; null where the file lacks it.

  std::string text_;
  size_t at_ = 0;
  Record record_;
  int64_t line_ = 1;  // Where `record_` starts.
  int64_t next_line_ = 1;
  int64_t empty_rows_ = 0;
  std::optional<int64_t> totals_line_;  // Set if the latest row looks like one.
};

}  // namespace

Result<std::unique_ptr<RawSource>> OpenSource(std::shared_ptr<FileReader> file, const Options& options,
                                              DefinitionPtr table, size_t hidden_columns) {
  TAMP_ASSIGN(auto stream, TextStream::Open(std::move(file), options.encoding));
  auto source = std::make_unique<Source>(std::move(stream), options, std::move(table), hidden_columns);
  TAMP_TRY(source->Start());
  return source;
}

Result<Outline> ReadOutline(std::shared_ptr<FileReader> file, const Options& options) {
  TAMP_ASSIGN(const auto stream, TextStream::Open(std::move(file), options.encoding));
  std::string text;
  while (text.size() < kSampleBytes && !stream->at_end()) TAMP_TRY(stream->AppendNext(text));
  return GuessOutline(text, stream->at_end(), options);
}

}  // namespace tamp::csv
