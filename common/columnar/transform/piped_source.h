#pragma once

#include <memory>

#include "common/columnar/input_file.h"
#include "common/columnar/transform/row_pipeline.h"

namespace tamp::transform {

// A file's rows as they come out of the table's pipeline. Every batch has `lines`, to say where each row came from.
class PipedSource final : public RawSource {
 public:
  static Result<std::unique_ptr<RawSource>> Open(const InputFile& input, DefinitionPtr table);
  explicit PipedSource(DefinitionPtr table) : table_(std::move(table)), pipeline_(*table_) {}

  Result<std::optional<RawBatch>> Next() override;
  double fraction_read() const override { return file_->fraction_read(); }
  std::vector<std::string> warnings() const override;

  // If not, `lines` counts the file's rows.
  bool has_lines() const { return has_lines_; }
  int64_t filtered_rows() const { return filtered_rows_; }
  int64_t added_rows() const { return added_rows_; }

 private:
  // False at the end of the file.
  Result<bool> ReadBatch();

  DefinitionPtr table_;
  RowPipeline pipeline_;
  std::unique_ptr<RawSource> file_;
  PipelineInput input_;
  int64_t next_row_ = 0;  // Of `input_`.
  int64_t rows_before_ = 0;
  bool has_lines_ = false;
  bool decimal_comma_ = false;  // By the options.
  int64_t filtered_rows_ = 0;
  int64_t added_rows_ = 0;
  std::vector<std::string> unfilled_;
};

}  // namespace tamp::transform
