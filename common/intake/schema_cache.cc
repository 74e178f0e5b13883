#include "common/intake/schema_cache.h"

namespace tamp::intake {

size_t WeightOf(const avro::WriterSchema& schema) {
  size_t bytes = 0;
  for (const auto& type : schema.types) {
    bytes += sizeof(avro::Type) + (type->parts.size() + 1) * sizeof(void*);
    for (const std::string& name : type->names) bytes += sizeof(std::string) + name.size();
  }
  return bytes;
}

WriterSchemaPtr SchemaCache::Find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->schema;
}

void SchemaCache::Add(const std::string& key, const WriterSchemaPtr& schema) {
  const size_t bytes = sizeof(Entry) + key.size() + WeightOf(*schema);
  const std::scoped_lock lock(mutex_);
  if (bytes > most_bytes_ || by_key_.contains(key)) return;
  entries_.push_front({key, schema, bytes});
  by_key_[entries_.front().key] = entries_.begin();
  for (bytes_ += bytes; bytes_ > most_bytes_; entries_.pop_back()) {
    bytes_ -= entries_.back().bytes;
    by_key_.erase(entries_.back().key);
  }
}

}  // namespace tamp::intake
