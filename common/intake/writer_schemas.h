#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "common/intake/schema_cache.h"
#include "common/intake/schema_registry.h"

namespace tamp::intake {

// The id in Confluent's framing, which is a zero byte and then four bytes, the highest first.
std::optional<int32_t> FramedSchemaId(std::string_view bytes);

// The schemas of the Avro values that one read meets. A schema is fetched as its first value arrives, so that decoding
// never waits, and a registry's failure is never taken for a record's fault.
class WriterSchemas {
 public:
  // The settings and the cache must outlive it. Tables have their own `scope`, since a registry that is set up anew
  // gives out the same ids for other schemas.
  WriterSchemas(const AvroSettings& settings, SchemaCache& cache, std::string scope, RegistryLink link);

  // Unavailable if the registry cannot tell what the value's schema is. Then the value must be left unread.
  Status Prepare(std::string_view value);
  // Takes what precedes the datum off a prepared value, and gives the datum's type. An error is the record's own.
  Result<const avro::Type*> Open(std::string_view& value) const;

  // Whether the read has met so many schemas that it should end.
  bool full() const;

 private:
  const AvroSettings& settings_;
  SchemaCache& cache_;
  std::string scope_;
  SchemaRegistry registry_;
  std::map<int32_t, Result<WriterSchemaPtr>> met_;  // An unknown id is not cached beyond this: it may yet be imported.
  size_t met_bytes_ = 0;
};

}  // namespace tamp::intake
