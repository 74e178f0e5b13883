#pragma once

#include <memory>
#include <optional>
#include <string>

#include "common/columnar/raw_source.h"
#include "common/deepstore/deep_store.h"
#include "common/model/table_definition.h"

namespace tamp::json {

// Reads JSON Lines or a JSON array of objects, by the rules for a stream's records. It has none of the hidden columns.
Result<std::unique_ptr<RawSource>> OpenSource(std::shared_ptr<FileReader> file,
                                              const std::optional<std::string>& encoding, DefinitionPtr table,
                                              size_t hidden_columns);

}  // namespace tamp::json
