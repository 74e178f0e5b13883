#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/columnar/avro/types.h"
#include "common/model/stream_config.h"

namespace tamp::intake {

// One server of a schema registry.
struct RegistryServer {
  std::string url;    // With no login and no final slash, so it may be shown.
  std::string login;  // user:password, or empty. A secret.
};

// What a stream's decoder properties say. It has a schema or servers, never both.
struct AvroSettings {
  bool logical_types = true;
  std::shared_ptr<const avro::WriterSchema> schema;
  size_t leading_bytes = 0;  // Before each value that has `schema`.
  std::vector<RegistryServer> servers;
  std::string authorities;  // A PEM file.
};

// An error names the key, and never holds a secret.
Result<AvroSettings> ReadAvroSettings(const AvroValues& values);
// Also reads the files that they name.
Status CheckAvroSettings(const AvroValues& values);

}  // namespace tamp::intake
