#include "common/columnar/input_file.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <deque>

#include "common/columnar/array_tools.h"
#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/batch_slices.h"
#include "common/columnar/open_source.h"
#include "common/columnar/row_rules.h"
#include "common/columnar/transform/piped_source.h"

namespace tamp {
namespace {

RawBatch SliceOf(const RawBatch& batch, int64_t first, int64_t end) {
  RawBatch slice{.rows = end - first};
  for (const ArrayPtr& column : batch.columns)
    slice.columns.push_back(column ? column->Slice(first, slice.rows) : nullptr);
  if (!batch.lines.empty()) slice.lines.assign(batch.lines.begin() + first, batch.lines.begin() + end);
  for (const BadValue& row : batch.malformed) {
    if (row.index >= first && row.index < end) slice.malformed.push_back({row.index - first, row.problem});
  }
  return slice;
}

// `lines` is empty where rows are simply counted.
std::string PlaceOf(int64_t row, const std::vector<int64_t>& lines, std::string_view unit, int64_t rows_before) {
  return lines.empty() ? fmt::format("row {}", rows_before + row + 1) : fmt::format("{} {}", unit, lines[row]);
}

class Reader final : public InputReader {
 public:
  Reader(std::unique_ptr<RawSource> source, InputFile input, DefinitionPtr table)
      : source_(std::move(source)),
        piped_(dynamic_cast<const transform::PipedSource*>(source_.get())),
        input_(std::move(input)),
        table_(std::move(table)),
        rules_(*table_, input_.hidden_columns) {}

  Result<BatchPtr> Next() override {
    Result<BatchPtr> batch = Guarded([this] { return NextWithRows(); });
    return batch.ok() ? batch : batch.status().In(Printable(input_.name));
  }

  int64_t dropped_rows() const override { return dropped_rows_ + (piped_ != nullptr ? piped_->filtered_rows() : 0); }
  int64_t added_rows() const override { return piped_ != nullptr ? piped_->added_rows() : 0; }
  RowPlaces places() const override { return places_; }
  double fraction_read() const override { return source_->fraction_read(); }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> lines = source_->warnings();
    if (dropped_rows_ > 0) {
      lines.push_back(fmt::format("continueOnError left out {} of {} rows; the first was at {}", dropped_rows_,
                                  rows_read_, first_dropped_));
    }
    for (std::string& line : lines) line = fmt::format("{}: {}", Printable(input_.name), line);
    return lines;
  }

 private:
  std::string_view unit() const { return piped_ == nullptr || piped_->has_lines() ? "line" : "row"; }

  Result<std::optional<RawBatch>> NextSlice() {
    if (slices_.empty()) {
      TAMP_ASSIGN(std::optional<RawBatch> raw, source_->Next());
      if (!raw) return raw;
      const std::vector<int64_t> ends = SliceEnds(raw->columns, raw->rows, *table_);
      if (ends.size() == 1) return raw;
      for (size_t i = 0; i < ends.size(); ++i) slices_.push_back(SliceOf(*raw, i == 0 ? 0 : ends[i - 1], ends[i]));
    }
    std::optional<RawBatch> slice = std::move(slices_.front());
    slices_.pop_front();
    return slice;
  }

  Result<BatchPtr> NextWithRows() {
    while (true) {
      TAMP_ASSIGN(std::optional<RawBatch> raw, NextSlice());
      if (!raw) return BatchPtr();
      BadRows bad_rows;
      TAMP_ASSIGN(BatchPtr batch, rules_.Apply(*raw, bad_rows));
      std::vector<int32_t> kept;
      if (!bad_rows.empty()) {
        TAMP_ASSIGN(kept, Drop(*raw, bad_rows));
        TAMP_ASSIGN(batch, TakeRows(batch, kept));
      }
      places_ = [kept = std::move(kept), lines = std::move(raw->lines), unit = unit(), before = rows_read_](
                    int64_t row) { return PlaceOf(kept.empty() ? row : kept[row], lines, unit, before); };
      rows_read_ += raw->rows;
      if (batch->num_rows() > 0) return batch;
    }
  }

  std::string Describe(const RawBatch& raw, const BadRows::value_type& bad) const {
    const auto& [row, fault] = bad;
    return fmt::format("{}{}{}", PlaceOf(row, raw.lines, unit(), rows_read_), fault.field != nullptr ? ", " : ": ",
                       fault.Text());
  }

  // Gives the rows that are kept.
  Result<std::vector<int32_t>> Drop(const RawBatch& raw, const BadRows& bad_rows) {
    if (!table_->config.continue_on_error) return Invalid("{}", Describe(raw, *bad_rows.begin()));
    for (const auto& bad : bad_rows) {
      if (!bad.second.time_out_of_range || table_->config.row_time_value_check) continue;
      return Invalid("{} (with rowTimeValueCheck, continueOnError leaves such rows out)", Describe(raw, bad));
    }
    if (dropped_rows_ == 0) first_dropped_ = Describe(raw, *bad_rows.begin());
    std::vector<int32_t> kept;
    for (int32_t row = 0; row < raw.rows; ++row) {
      if (!bad_rows.contains(row)) kept.push_back(row);
    }
    dropped_rows_ += raw.rows - std::ssize(kept);
    return kept;
  }

  std::unique_ptr<RawSource> source_;
  const transform::PipedSource* piped_;  // The source, if the table has a pipeline.
  InputFile input_;
  DefinitionPtr table_;
  RowRules rules_;
  std::deque<RawBatch> slices_;
  int64_t rows_read_ = 0;
  int64_t dropped_rows_ = 0;
  std::string first_dropped_;
  RowPlaces places_;
};

}  // namespace

Result<std::unique_ptr<InputReader>> OpenInputFile(InputFile input, DefinitionPtr table) {
  InitializeArrow();
  TAMP_ASSIGN(auto source, (table->pipeline ? transform::PipedSource::Open(input, table) : OpenSource(input, table))
                               .In(Printable(input.name)));
  return std::make_unique<Reader>(std::move(source), std::move(input), std::move(table));
}

}  // namespace tamp
