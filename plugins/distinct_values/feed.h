#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/stream/stream.h"
#include "plugins/distinct_values/config.h"
#include "plugins/distinct_values/seen_cache.h"

namespace tamp::distinct_values {

struct FedColumn {
  std::string name;
  int64_t begun_in = 0;  // Part of a cached tuple, so that a feed which begins again sends everything again.
};

// Gathers one attempt's values, and sends each once in a flush, unless the cache has it.
class Feed {
 public:
  struct Tally {
    int64_t messages = 0;  // That the broker acknowledged.
    int64_t hits = 0;
    int64_t misses = 0;
    int64_t evictions = 0;
  };

  // The first three must outlive it.
  Feed(const WorkOrder& order, const ExecutionContext& context, const Config& config,
       const std::vector<FedColumn>& columns);

  void Add(size_t column, const std::string& json, int64_t count);
  bool full() const { return gathered_bytes_ >= context_.memory_bytes / 4; }
  Status Flush();

  const Tally& tally() const { return tally_; }

 private:
  struct Column {
    std::string message_start;
    std::string tuple_start;
    std::unordered_map<std::string, int64_t> counts;  // By the value as JSON.
  };
  using Sent = std::pair<const Column*, const std::string*>;

  Status Send(const Column& column, const std::string& value, int64_t count);
  void OnAcknowledged(int64_t number);
  bool caches() const { return cache_ != nullptr && limits_.tuples > 0; }

  const WorkOrder& order_;
  const ExecutionContext& context_;
  const Config& config_;
  SeenCache* cache_;
  SeenCache::Limits limits_;
  std::vector<Column> columns_;
  int64_t gathered_bytes_ = 0;
  std::vector<Sent> sent_;  // Of this flush, by their numbers.
  std::unique_ptr<stream::Writer> writer_;
  Tally tally_;
};

}  // namespace tamp::distinct_values
