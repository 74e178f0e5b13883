#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "common/columnar/avro/types.h"

namespace tamp::intake {

using WriterSchemaPtr = std::shared_ptr<const avro::WriterSchema>;

// About the memory that it takes.
size_t WeightOf(const avro::WriterSchema& schema);

// The schemas that a process has used most recently. Safe from any thread.
class SchemaCache {
 public:
  explicit SchemaCache(size_t most_bytes = size_t{8} << 20) : most_bytes_(most_bytes) {}

  // Null if it is not there.
  WriterSchemaPtr Find(const std::string& key);
  void Add(const std::string& key, const WriterSchemaPtr& schema);

 private:
  struct Entry {
    std::string key;
    WriterSchemaPtr schema;
    size_t bytes = 0;
  };

  size_t most_bytes_;
  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recently used first.
  std::map<std::string_view, std::list<Entry>::iterator> by_key_;
  size_t bytes_ = 0;
};

}  // namespace tamp::intake
