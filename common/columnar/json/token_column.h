#pragma once

#include <span>

#include "common/columnar/bad_values.h"
#include "common/columnar/batch.h"
#include "common/columnar/json/json_splitter.h"

namespace tamp::json {

// One field's values as an array for the table's rules. It has the column's own type if every value is plainly of
// that type. Otherwise it is text, or lists of text, which the rules convert as they do a CSV file's cells.
// A value whose text would convert to something that it does not mean goes to `bad`.
Result<ArrayPtr> ColumnOfTokens(std::span<const Token> tokens, const FieldSpec& field, JsonSplitter& splitter,
                                BadValues& bad);

}  // namespace tamp::json
