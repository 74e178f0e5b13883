#include "common/columnar/transform/piped_source.h"

#include <algorithm>

#include "common/columnar/open_source.h"

namespace tamp::transform {

Result<std::unique_ptr<RawSource>> PipedSource::Open(const InputFile& input, DefinitionPtr table) {
  auto source = std::make_unique<PipedSource>(std::move(table));
  TAMP_ASSIGN(source->file_, OpenSource(input, source->pipeline_.reading()));
  source->decimal_comma_ = Lookup(input.options, "recordReader.prop.decimalSeparator") == ",";
  return source;
}

Result<bool> PipedSource::ReadBatch() {
  rows_before_ += input_.raw.rows;
  input_ = {};
  next_row_ = 0;
  TAMP_ASSIGN(std::optional<RawBatch> raw, file_->Next());
  if (!raw) return false;
  if (rows_before_ == 0) unfilled_ = pipeline_.Unfilled(*raw);
  has_lines_ = !raw->lines.empty();
  input_.raw = std::move(*raw);
  return true;
}

Result<std::optional<RawBatch>> PipedSource::Next() {
  while (true) {
    if (next_row_ == input_.raw.rows) {
      TAMP_ASSIGN(const bool more, ReadBatch());
      if (!more) return std::nullopt;
      continue;
    }
    TAMP_ASSIGN(PipelineOutput output, pipeline_.Run(input_, next_row_));
    filtered_rows_ += std::ssize(output.filtered);
    added_rows_ += output.raw.rows + std::ssize(output.filtered) - (output.end - next_row_);
    next_row_ = output.end;
    for (const int32_t row : output.origin) {
      output.raw.lines.push_back(has_lines_ ? input_.raw.lines[row] : rows_before_ + row + 1);
    }
    if (output.raw.rows > 0) return std::move(output.raw);
  }
}

std::vector<std::string> PipedSource::warnings() const {
  // The reader would also list the columns that the pipeline fills, and every place where it looked for them.
  constexpr std::string_view kLacks = "columns that the file lacks are missing values: ";
  constexpr size_t kMostShown = 8;
  std::vector<std::string> lines = file_->warnings();
  std::erase_if(lines, [&](const std::string& line) { return line.starts_with(kLacks); });
  const auto tells_of_commas = [](const std::string& line) { return line.find("decimal comma") != std::string::npos; };
  if (pipeline_.reading()->schema.fields.size() > table_->schema.fields.size() &&
      (decimal_comma_ || std::ranges::any_of(lines, tells_of_commas))) {
    lines.emplace_back(
        "fields that only an expression reads keep the decimal point, so 1.234 is not 1234 there: add them to the "
        "schema");
  }
  if (unfilled_.empty()) return lines;
  std::vector<std::string> shown(std::min(unfilled_.size(), kMostShown));
  for (size_t i = 0; i < shown.size(); ++i) shown[i] = Quoted(unfilled_[i]);
  const size_t more = unfilled_.size() - shown.size();
  lines.push_back(fmt::format("{}{}{}", kLacks, Join(shown, ", "), more > 0 ? fmt::format(" and {} more", more) : ""));
  return lines;
}

}  // namespace tamp::transform
