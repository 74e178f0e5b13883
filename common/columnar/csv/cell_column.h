#pragma once

#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "common/columnar/batch.h"
#include "common/columnar/csv/layout.h"

namespace tamp::csv {

// Collects one field's cells as text, or lists of text, with numbers and dates in their plain spelling.
// A cell that it cannot make sense of is passed on as it is, to be refused when it is converted.
class CellColumn {
 public:
  // Its arguments must outlive it.
  CellColumn(const FieldSpec& field, const Options& options, const Layout& layout);
  ~CellColumn();

  // Fails for a cell that has two meanings: that is a fault of the whole file, not of the row.
  Status Append(std::string_view text, bool quoted);
  Status AppendNull();
  // The cells since the last call.
  Result<ArrayPtr> Finish();

  // What it has assumed.
  const std::set<std::string_view>& notes() const { return notes_; }

 private:
  bool IsNull(std::string_view text, bool quoted);
  Status AppendList(std::string_view text);
  Status RespellDate(std::string_view& text);
  Status RespellNumber(std::string_view& text);

  const FieldSpec& field_;
  const Options& options_;
  const Layout& layout_;
  bool numbers_;
  bool times_;
  std::shared_ptr<arrow::StringBuilder> texts_;
  std::unique_ptr<arrow::ListBuilder> lists_;  // Only for a multi-value field.
  std::string respelled_;
  std::set<std::string_view> notes_;
};

}  // namespace tamp::csv
