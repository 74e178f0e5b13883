#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/model/schema.h"

namespace tamp::avro {

// Of a decimal, which is written out in full.
inline constexpr int32_t kLargestScale = 1000;

struct Type {
  enum class Base : uint8_t {
    kNull,
    kBoolean,
    kInt,
    kLong,
    kFloat,
    kDouble,
    kBytes,
    kString,
    kFixed,
    kEnum,
    kArray,
    kMap,
    kRecord,
    kUnion,
  };
  // The logical types that change how a value is read. A timestamp without a zone is taken as UTC.
  enum class Logical : uint8_t { kNone, kDecimal, kBigDecimal, kUuid, kDate, kMillis, kMicros, kNanos };

  Base base = Base::kNull;
  Logical logical = Logical::kNone;
  std::vector<const Type*> parts;  // A record's fields, a union's branches, or the one type of an array or a map.
  std::vector<std::string> names;  // Of a record's fields, or an enum's symbols.
  int64_t size = 0;                // Of a fixed.
  int32_t precision = 0;
  int32_t scale = 0;

  bool is_time() const { return logical >= Logical::kDate; }
};

// The schema that data were written with. Its types may refer to themselves, and live as long as it does.
struct WriterSchema {
  const Type* root = nullptr;
  std::vector<std::unique_ptr<Type>> types;
};

// Without `logical_types`, each value has its base type. The text may use the names that `referenced` define, and
// each of those the names before it.
Result<WriterSchema> ParseWriterSchema(std::string_view text, bool logical_types = true,
                                       std::span<const std::string> referenced = {});

// The only branch of a union that is not null. Any other type is given back.
const Type& WithoutNull(const Type& type);

// A column that holds every value of the type.
FieldSpec ColumnFor(std::string name, const Type& type);

}  // namespace tamp::avro
