#pragma once

#include <memory>

#include "common/columnar/raw_source.h"
#include "common/deepstore/deep_store.h"
#include "common/model/table_definition.h"

namespace tamp::avro {

// Reads an Avro container file, in bounded memory. It never has any of the hidden columns.
Result<std::unique_ptr<RawSource>> OpenSource(std::shared_ptr<FileReader> file, bool logical_types, DefinitionPtr table,
                                              size_t hidden_columns);

}  // namespace tamp::avro
