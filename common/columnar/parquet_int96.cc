#include "common/columnar/parquet_int96.h"

#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <cstring>
#include <span>

#include "common/base/text.h"

namespace tamp {
namespace {

Status AddInt96(const parquet::Int96& value, const std::string& column, Int96Survey& survey) {
  const auto day = static_cast<int32_t>(value.value[2]);
  int64_t nanos_of_day = 0;
  std::memcpy(&nanos_of_day, &value, sizeof nanos_of_day);
  const __int128_t nanos =
      (__int128_t{day} - parquet::kJulianToUnixEpochDays) * parquet::kNanosecondsPerDay + nanos_of_day;
  const __int128_t below_micros = nanos - __int128_t{parquet::Int96GetMicroSeconds(value)} * 1000;
  if (below_micros < 0 || below_micros >= 1000) {
    return Invalid("column {}: an INT96 timestamp is out of range, with the Julian day {} and {} nanoseconds",
                   Quoted(column), day, nanos_of_day);
  }
  if (below_micros != 0 && survey.finer_than_micros.empty()) survey.finer_than_micros = column;
  survey.outside_nanos = survey.outside_nanos || nanos != static_cast<int64_t>(nanos);
  return {};
}

}  // namespace

arrow::TimeUnit::type Int96Survey::unit() const {
  return finer_than_micros.empty() || outside_nanos ? arrow::TimeUnit::MICRO : arrow::TimeUnit::NANO;
}

std::vector<std::string> Int96Survey::Warnings() const {
  if (finer_than_micros.empty() || !outside_nanos) return {};
  return {fmt::format("cut the INT96 timestamps of {} to microseconds, as the file has times outside 1678 to 2261",
                      Quoted(finer_than_micros))};
}

Result<Int96Survey> SurveyInt96(parquet::ParquetFileReader& file, const std::vector<int>& leaves) {
  constexpr int64_t kStep = 4096;
  const std::shared_ptr<parquet::FileMetaData> metadata = file.metadata();
  Int96Survey survey;
  for (const int leaf : leaves) {
    if (metadata->schema()->Column(leaf)->physical_type() != parquet::Type::INT96) continue;
    const std::string& column = metadata->schema()->GetColumnRoot(leaf)->name();
    std::vector<parquet::Int96> values(kStep);
    std::vector<int16_t> definitions(kStep);
    std::vector<int16_t> repetitions(kStep);
    for (int group = 0; group < metadata->num_row_groups(); ++group) {
      if (metadata->RowGroup(group)->num_rows() == 0) continue;
      const auto reader = std::static_pointer_cast<parquet::Int96Reader>(file.RowGroup(group)->Column(leaf));
      int64_t count = 0;
      while (reader->ReadBatch(kStep, definitions.data(), repetitions.data(), values.data(), &count) > 0) {
        for (const parquet::Int96& value : std::span(values).first(count)) TAMP_TRY(AddInt96(value, column, survey));
      }
    }
  }
  return survey;
}

}  // namespace tamp
