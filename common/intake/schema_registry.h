#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "common/base/json_fwd.h"
#include "common/http/client.h"
#include "common/intake/avro_settings.h"

namespace tamp::intake {

using RegistrySender = std::function<Result<http::Response>(const http::Call&)>;

// How a registry is called.
struct RegistryLink {
  RegistrySender send;
  Millis timeout = std::chrono::seconds(5);
  std::function<bool()> abandon;
};

// A client of Confluent's REST API. For one thread at a time. The settings must outlive it.
class SchemaRegistry {
 public:
  SchemaRegistry(const AvroSettings& settings, RegistryLink link) : settings_(settings), link_(std::move(link)) {}

  // The schema with all that it refers to. Unavailable unless the registry itself has given a verdict, so any other
  // error means that no record with this id can be read. No message holds a login.
  Result<avro::WriterSchema> Fetch(int32_t id);

 private:
  struct Gathered {
    std::set<std::string> paths;
    std::vector<std::string> texts;  // Each after those that it refers to.
    size_t bytes = 0;
  };

  Status Gather(const std::string& path, Gathered& gathered);
  Result<Json> Get(const std::string& path);
  Result<Json> GetFrom(const RegistryServer& server, const std::string& path) const;

  const AvroSettings& settings_;
  RegistryLink link_;
  size_t first_server_ = 0;  // The last one that had a schema.
};

}  // namespace tamp::intake
