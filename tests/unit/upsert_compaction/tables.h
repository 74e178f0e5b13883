#pragma once

#include <string>
#include <string_view>

#include "tests/unit/merge_executor/fixture.h"

namespace tamp::test {

// An upsert table of the columns id (the key), note, gone (the delete column), `more_dimensions` and ts.
// `config` is members to add to the table config, and `upsert` members to add to its upsertConfig.
inline DefinitionPtr Orders(std::string_view config = "", std::string_view upsert = R"("deleteRecordColumn": "gone")",
                            std::string_view more_dimensions = "") {
  const auto more = [](std::string_view members) { return members.empty() ? "" : fmt::format(", {}", members); };
  const std::string fields = fmt::format(
      R"("primaryKeyColumns": ["id"],
         "dimensionFieldSpecs": [{{"name": "id", "dataType": "LONG"}}, {{"name": "note", "dataType": "STRING"}},
                                 {{"name": "gone", "dataType": "BOOLEAN"}}{}],
         "dateTimeFieldSpecs": [{{"name": "ts", "dataType": "LONG", "format": "EPOCH", "granularity": "MILLISECONDS"}}])",
      more(more_dimensions));
  return Define(fields, fmt::format(R"({{"upsertConfig": {{"mode": "FULL"{}}}{}}})", more(upsert), more(config)));
}

}  // namespace tamp::test
