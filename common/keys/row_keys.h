#pragma once

#include "common/columnar/batch.h"
#include "common/keys/byte_rows.h"

namespace tamp::keys {

// The primary keys of a batch's rows as bytes. Within one table, two rows have equal bytes exactly if their keys are
// equal; 0.0 and -0.0 are one value, and so are all NaNs. No stored format depends on them, but the key index does.
// The bytes are empty for a row with a null in its key, and for no other.
class RowKeys : public ByteRows {
 public:
  // The batch is conformed, and has the key's columns under their names.
  static Result<RowKeys> Of(const arrow::RecordBatch& batch, const Schema& schema);
};

}  // namespace tamp::keys
