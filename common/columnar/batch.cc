#include "common/columnar/batch.h"

#include <arrow/type.h>

namespace tamp {
namespace {

std::shared_ptr<arrow::DataType> ElementType(const FieldSpec& field) {
  switch (field.type) {
    case DataType::kInt:
      return arrow::int32();
    case DataType::kLong:
      return arrow::int64();
    case DataType::kFloat:
      return arrow::float32();
    case DataType::kDouble:
      return arrow::float64();
    case DataType::kBigDecimal:
      return arrow::decimal128(field.precision, field.scale);
    case DataType::kBoolean:
      return arrow::boolean();
    case DataType::kTimestamp:
      return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case DataType::kBytes:
      return arrow::binary();
    case DataType::kString:
    case DataType::kJson:
    case DataType::kUuid:
      break;
  }
  return arrow::utf8();
}

}  // namespace

std::shared_ptr<arrow::DataType> StorageType(const FieldSpec& field) {
  return field.multi_value ? arrow::list(arrow::field("element", ElementType(field))) : ElementType(field);
}

}  // namespace tamp
