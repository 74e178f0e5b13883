#include "plugins/distinct_values/progress.h"

#include "common/base/json.h"

namespace tamp::distinct_values {
namespace {

constexpr int kFormatVersion = 1;

}  // namespace

int64_t Cursor::NextRowId(const Segment& segment) const {
  const auto found = next_row_ids.find(IdSpaceOf(segment));
  return found == next_row_ids.end() ? 0 : found->second;
}

std::string WriteProgress(const ColumnProgress& progress) {
  return DumpJson({{"formatVersion", kFormatVersion},
                   {"destination", progress.destination},
                   {"begunIn", progress.begun_in},
                   {"version", progress.cursor.version},
                   {"nextRowIds", progress.cursor.next_row_ids}});
}

Result<ColumnProgress> ReadProgress(std::string_view text) {
  try {
    const Json stored = Json::parse(text);
    if (stored.at("formatVersion") > kFormatVersion) return NewerFormat("its progress is from a later release");
    return ColumnProgress{
        stored.at("destination"), stored.at("begunIn"), {stored.at("version"), stored.at("nextRowIds")}};
  } catch (const Json::exception& error) {
    return Corrupt("its progress is damaged: {}", error.what());
  }
}

}  // namespace tamp::distinct_values
