#pragma once

#include <string_view>

#include "common/base/json.h"
#include "tests/support/results.h"

namespace tamp::test {

// `base` with a JSON merge patch applied: objects merge, arrays replace and null removes.
inline Json Patched(std::string_view base, std::string_view patch) {
  Json document = Must(ParseJson(base));
  document.merge_patch(Must(ParseJson(patch)));
  return document;
}

inline Json SchemaDocument(std::string_view patch = "{}") {
  return Patched(R"({
    "schemaName": "events",
    "dateTimeFieldSpecs": [{"name": "ts", "dataType": "LONG", "format": "EPOCH", "granularity": "1:SECONDS"}],
    "metricFieldSpecs": [{"name": "clicks", "dataType": "LONG", "defaultNullValue": 7}],
    "dimensionFieldSpecs": [{"name": "page", "dataType": "STRING"},
                            {"name": "tags", "dataType": "STRING", "singleValueField": "false"}]})",
                 patch);
}

inline Json ConfigDocument(std::string_view patch = "{}") {
  return Patched(R"({"tableName": "events", "tableType": "offline", "segmentsConfig": {"timeColumnName": "ts"}})",
                 patch);
}

// A patch to a valid document, and what the error then has to say.
struct Refusal {
  const char* patch;
  const char* message;
};

}  // namespace tamp::test
