#include "plugins/distinct_values/feed.h"

#include <algorithm>

#include "common/columnar/value_text.h"

namespace tamp::distinct_values {

Feed::Feed(const WorkOrder& order, const ExecutionContext& context, const Config& config,
           const std::vector<FedColumn>& columns)
    : order_(order),
      context_(context),
      config_(config),
      cache_(dynamic_cast<SeenCache*>(context.local_state)),
      limits_{config.cache_capacity, context.local_memory_bytes} {
  for (const auto& [name, begun_in] : columns) {
    std::string start = R"({"table":)";
    AppendJsonString(order.definition->config.name, start);
    start += R"(,"column":)";
    AppendJsonString(name, start);
    start += R"(,"value":)";
    columns_.push_back({std::move(start), fmt::format("{} {} {}", begun_in, name.size(), name)});
  }
  if (cache_ != nullptr) tally_.evictions = cache_->Shrink(order.table_root, limits_);
}

void Feed::Add(size_t column, const std::string& json, int64_t count) {
  const auto [entry, is_new] = columns_[column].counts.try_emplace(json, 0);
  entry->second += count;
  if (is_new) gathered_bytes_ += std::ssize(json) + SeenCache::kEntryBytes;
}

Status Feed::Flush() {
  // All are looked up first, or new tuples would evict cached ones that this very flush is about to ask for.
  for (Column& column : columns_) {
    if (!caches()) break;
    const auto is_seen = [&](const auto& entry) {
      return cache_->Contains(order_.table_root, column.tuple_start + entry.first);
    };
    tally_.hits += static_cast<int64_t>(std::erase_if(column.counts, is_seen));
    tally_.misses += std::ssize(column.counts);
  }
  for (const Column& column : columns_) {
    for (const auto& [value, count] : column.counts) TAMP_TRY(Send(column, value, count));
  }
  if (writer_) TAMP_TRY(writer_->Flush());
  writer_.reset();
  sent_.clear();
  for (Column& column : columns_) column.counts.clear();
  gathered_bytes_ = 0;
  return {};
}

Status Feed::Send(const Column& column, const std::string& value, int64_t count) {
  if (context_.cancelled) return Cancelled("the subtask was cancelled");
  if (!writer_) {
    const stream::WriteOptions options{std::min(context_.memory_bytes / 8, int64_t{16} << 20),
                                       [this](int64_t number, int64_t /*offset*/) { OnAcknowledged(number); }};
    TAMP_ASSIGN(writer_, context_.streams->GetOutlet(config_.cluster)->Write(config_.topic, options));
  }
  sent_.emplace_back(&column, &value);
  const std::string key = fmt::format("{}{}}}", column.message_start, value);
  const std::string message = fmt::format(R"({}{},"count":{}}})", column.message_start, value, count);
  return writer_->Send({.key = key, .value = message});
}

void Feed::OnAcknowledged(int64_t number) {
  ++tally_.messages;
  const auto [column, value] = sent_[number];
  if (caches()) tally_.evictions += cache_->Add(order_.table_root, column->tuple_start + *value, limits_);
}

}  // namespace tamp::distinct_values
