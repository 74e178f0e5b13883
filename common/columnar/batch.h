#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "common/base/status.h"
#include "common/model/schema.h"

namespace tamp {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using BatchPtr = std::shared_ptr<arrow::RecordBatch>;

// The type that a column has in segments, chosen so that Delta Lake readers accept it:
//   INT int32, LONG int64, FLOAT float, DOUBLE double, BOOLEAN bool, BIG_DECIMAL decimal128(precision, scale),
//   TIMESTAMP timestamp[us, UTC], STRING, JSON and UUID utf8, BYTES binary; multi-value: list<element> of those.
// A *conformed* array has this type, except that a single-value utf8 or binary one may instead be a dictionary of it
// with int32 codes and no null entry. A conformed batch has one such array per schema field, in the schema's order,
// followed by any hidden columns that its reader was asked for.
std::shared_ptr<arrow::DataType> StorageType(const FieldSpec& field);

// Rows of one file, in order, in batches of bounded size. For one thread at a time.
class BatchReader {
 public:
  virtual ~BatchReader() = default;
  // Null after the last batch.
  virtual Result<BatchPtr> Next() = 0;
};

}  // namespace tamp
