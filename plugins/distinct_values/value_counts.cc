#include "plugins/distinct_values/value_counts.h"

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>

#include <vector>

#include "common/columnar/arrow_status.h"
#include "common/columnar/value_text.h"

namespace tamp::distinct_values {

Status CountValues(const ArrayPtr& column, const std::function<void(const std::string&, int64_t)>& take) {
  std::string json;
  const auto pass = [&](const arrow::Array& values, const int64_t* counts) {
    for (int64_t i = 0; i < values.length(); ++i) {
      if (counts[i] == 0 || values.IsNull(i)) continue;
      json.clear();
      AppendJson(values, i, json);
      take(json, counts[i]);
    }
  };
  if (const auto* lists = dynamic_cast<const arrow::ListArray*>(column.get())) {
    TAMP_ASSIGN(const ArrayPtr elements, FromArrow(lists->Flatten()));
    return CountValues(elements, take);
  }
  // Only the codes are counted, so no text is hashed. An entry that no row uses is no value of the table.
  if (const auto* coded = dynamic_cast<const arrow::DictionaryArray*>(column.get())) {
    std::vector<int64_t> counts(coded->dictionary()->length());
    const auto& codes = static_cast<const arrow::Int32Array&>(*coded->indices());
    for (int64_t row = 0; row < codes.length(); ++row) {
      if (codes.IsValid(row)) ++counts[codes.Value(row)];
    }
    pass(*coded->dictionary(), counts.data());
    return {};
  }
  InitializeArrow();
  TAMP_ASSIGN(const auto counted, FromArrow(arrow::compute::ValueCounts(column)));
  pass(*counted->field(0), counted->field(1)->data()->GetValues<int64_t>(1));
  return {};
}

}  // namespace tamp::distinct_values
