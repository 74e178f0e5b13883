#pragma once

#include <optional>
#include <string>

#include "cli/init/survey.h"
#include "common/model/schema.h"

namespace tamp::init {

struct ChosenColumn {
  std::string name;
  DataType type = DataType::kString;
  FieldKind kind = FieldKind::kDimension;
  bool multi_value = false;
  int32_t precision = 0;  // Of a BIG_DECIMAL.
  int32_t scale = 0;
  std::string format;  // These three are for a date-time column.
  std::string granularity;
  Range micros;
  std::string note;  // What was assumed, in words that follow the column's name.
};

struct ColumnHints {
  bool is_time = false;     // The user says so.
  bool conventions = true;  // False keeps as text what depends on a file's decimal separator or order of dates.
};

// The narrowest type that holds every value as it is. Invalid, naming the column, if there is none.
Result<ChosenColumn> ChooseColumn(const SurveyedColumn& surveyed, ColumnHints hints);

}  // namespace tamp::init
