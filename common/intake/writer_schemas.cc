#include "common/intake/writer_schemas.h"

#include "common/columnar/value_text.h"

namespace tamp::intake {
namespace {

constexpr size_t kFrameBytes = 5;
constexpr size_t kMostSchemasInRead = 256;
constexpr size_t kMostSchemaBytesInRead = size_t{8} << 20;

}  // namespace

std::optional<int32_t> FramedSchemaId(std::string_view bytes) {
  if (bytes.size() < kFrameBytes || bytes.front() != '\0') return std::nullopt;
  uint32_t id = 0;
  for (const char byte : bytes.substr(1, kFrameBytes - 1)) id = id << 8 | static_cast<uint8_t>(byte);
  return static_cast<int32_t>(id);
}

WriterSchemas::WriterSchemas(const AvroSettings& settings, SchemaCache& cache, std::string scope, RegistryLink link)
    : settings_(settings), cache_(cache), scope_(std::move(scope)), registry_(settings, std::move(link)) {
  for (const RegistryServer& server : settings.servers) scope_.append(" ").append(server.url);
}

Status WriterSchemas::Prepare(std::string_view value) {
  const std::optional<int32_t> id = settings_.schema ? std::nullopt : FramedSchemaId(value);
  if (!id || met_.contains(*id)) return {};
  const std::string key = fmt::format("{} {} {}", scope_, settings_.logical_types, *id);
  WriterSchemaPtr schema = cache_.Find(key);
  if (!schema) {
    // No registry gives out a negative id, and some would answer for one as if they were broken.
    Result<avro::WriterSchema> fetched = *id < 0 ? Invalid("no id is negative") : registry_.Fetch(*id);
    if (fetched.status().code() == Code::kUnavailable) {
      return fetched.status().In(fmt::format("the schema registry cannot give schema {}", *id));
    }
    if (!fetched.ok()) {
      met_.emplace(*id, fetched.status().In(fmt::format("the value's schema {}", *id)));
      return {};
    }
    schema = std::make_shared<const avro::WriterSchema>(std::move(*fetched));
    cache_.Add(key, schema);
  }
  met_bytes_ += WeightOf(*schema);
  met_.emplace(*id, std::move(schema));
  return {};
}

Result<const avro::Type*> WriterSchemas::Open(std::string_view& value) const {
  const size_t leading = settings_.schema ? settings_.leading_bytes : kFrameBytes;
  if (value.size() < leading) {
    return Invalid("the value has {} byte(s), and {} should precede its Avro data", value.size(), leading);
  }
  const std::optional<int32_t> id = FramedSchemaId(value);
  if (!settings_.schema && !id) {
    return Invalid("the value starts with the byte 0x{}, and not with a schema registry's magic byte 0",
                   Hex(value.substr(0, 1)));
  }
  value.remove_prefix(leading);
  if (settings_.schema) return settings_.schema->root;
  const auto found = met_.find(*id);
  TAMP_CHECK(found != met_.end());
  TAMP_TRY(found->second);
  return (*found->second)->root;
}

bool WriterSchemas::full() const { return met_.size() >= kMostSchemasInRead || met_bytes_ >= kMostSchemaBytesInRead; }

}  // namespace tamp::intake
