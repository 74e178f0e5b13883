#pragma once

#include "common/columnar/bad_values.h"
#include "common/columnar/batch.h"

namespace tamp {

// Single values of any Arrow type but a dictionary, as the type that the field stores its single values in.
// Values that have that type already are checked, not copied. The field's time format and length play no part.
Result<ArrayPtr> ConvertValues(const ArrayPtr& values, const FieldSpec& field, BadValues& bad);

// Applies the field's `maxLength` to converted values.
Result<ArrayPtr> LimitLengths(const ArrayPtr& values, const FieldSpec& field, BadValues& bad);

}  // namespace tamp
