#pragma once

#include <arrow/type_fwd.h>

#include <string>
#include <vector>

#include "common/base/status.h"

namespace parquet {
class ParquetFileReader;
}

namespace tamp {

// An INT96 timestamp has more digits than any 64-bit unit. Arrow reads all of a file's in one unit, and cuts or wraps
// what does not fit it without a word, so they are looked at first.
struct Int96Survey {
  std::string finer_than_micros;  // The name of such a column, if there is one.
  bool outside_nanos = false;     // Some time is before 1678 or after 2261.

  arrow::TimeUnit::type unit() const;
  std::vector<std::string> Warnings() const;
};

// Reads those of the leaves that are INT96. A value that Arrow would misread is an error. Throws as Parquet does.
Result<Int96Survey> SurveyInt96(parquet::ParquetFileReader& file, const std::vector<int>& leaves);

}  // namespace tamp
