#include "plugins/distinct_values/executor.h"

#include <arrow/record_batch.h>

#include "common/columnar/row_filter.h"
#include "plugins/distinct_values/feed.h"
#include "plugins/distinct_values/plugin.h"
#include "plugins/distinct_values/progress.h"
#include "plugins/distinct_values/value_counts.h"

namespace tamp::distinct_values {
namespace {

constexpr Metric kMessages{"tamp_distinct_messages_total", "Distinct values that the broker acknowledged."};
constexpr Metric kHits{"tamp_distinct_cache_hits_total", "Tuples that were not sent, as the cache had them."};
constexpr Metric kMisses{"tamp_distinct_cache_misses_total", "Tuples that the cache lacked."};
constexpr Metric kEvictions{"tamp_distinct_cache_evictions_total", "Tuples that left the cache to make room."};

struct Job {
  std::vector<FedColumn> columns;
  Cursor cursor;  // They share it.
};

// A column that has left the config or the schema since the plan must not count as published.
Result<Job> ReadJob(const WorkOrder& order, const Config& config) {
  Job job;
  for (const std::string& column : config.columns) {
    const std::optional<std::string> text = Lookup(order.configs, ColumnKey(column));
    if (!text) continue;
    TAMP_ASSIGN(const ColumnProgress progress, ReadProgress(*text));
    if (progress.destination != config.destination()) continue;
    job.columns.push_back({column, progress.begun_in});
    job.cursor = progress.cursor;
  }
  if (job.columns.size() != order.configs.size())
    return Invalid("the columns or the topic have changed since it was planned");
  return job;
}

// The positions of the rows that readers do not see, and of those that have been published.
RowIds PassedOver(const Segment& segment, const WorkOrder& order, const Cursor& cursor) {
  const RowIds ids = segment.ids();
  RowIds positions = HiddenPositions(segment, order.keys);
  if (const int64_t next = cursor.NextRowId(segment); !ids.empty() && ids.front() < next) {
    positions |= RowIds::Range(0, ids.CountShared(RowIds::Range(ids.front(), next - ids.front())));
  }
  return positions;
}

Status FeedAll(const WorkOrder& order, const ExecutionContext& context, const Job& job, Feed& feed, int64_t& rows) {
  std::vector<std::string> names;
  names.reserve(job.columns.size());
  for (const FedColumn& column : job.columns) names.push_back(column.name);
  const DefinitionPtr narrow = Projection(*order.definition, names);
  const ReadRoom room{context.memory_bytes / 4, context.scratch_dir, &context.cancelled};
  for (const Segment& segment : order.inputs) {
    context.report("reading", &segment - order.inputs.data(), std::ssize(order.inputs));
    RowIds passed_over = PassedOver(segment, order, job.cursor);
    if (passed_over.size() == segment.rows) continue;
    TAMP_ASSIGN(auto whole, OpenSegment(context.store, order.table_root, segment, narrow, {}, room));
    const auto reader = WithoutRows(std::move(whole), std::move(passed_over));
    while (true) {
      if (context.cancelled) return Cancelled("the subtask was cancelled");
      TAMP_ASSIGN(const BatchPtr batch, reader->Next());
      if (!batch) break;
      rows += batch->num_rows();
      for (size_t column = 0; column < names.size(); ++column) {
        const auto add = [&](const std::string& json, int64_t count) { feed.Add(column, json, count); };
        TAMP_TRY(CountValues(batch->GetColumnByName(names[column]), add));
      }
      if (feed.full()) TAMP_TRY(feed.Flush());
    }
  }
  return feed.Flush();
}

}  // namespace

Result<Proposal> Publish(const WorkOrder& order, const ExecutionContext& context) {
  if (context.streams == nullptr) return Internal("this minion cannot reach streams");
  const auto block = order.definition->config.tasks.find(kTaskType);
  if (block == order.definition->config.tasks.end()) return Invalid("the table no longer lists {}", kTaskType);
  TAMP_ASSIGN(const Config config, ParseConfig(*order.definition, block->second));
  TAMP_ASSIGN(const Job job, ReadJob(order, config));

  Feed feed(order, context, config, job.columns);
  Proposal proposal{.changes_rows = false};
  const Status fed = FeedAll(order, context, job, feed, proposal.rows.read);
  const Feed::Tally& tally = feed.tally();
  context.count(kMessages, tally.messages);
  context.count(kHits, tally.hits);
  context.count(kMisses, tally.misses);
  context.count(kEvictions, tally.evictions);
  if (fed.code() == Code::kUnavailable) {
    const Status probed = context.streams->Get(config.cluster)->Probe(config.cluster.fetch_timeout);
    if (!probed.ok())
      return Proposal{.outage =
                          Outage{.address = config.cluster.address, .whole_cluster = true, .reason = probed.message()}};
  }
  TAMP_TRY(fed);
  proposal.plugin_state[kMinionKey] = context.minion;
  proposal.result = {{"rows", std::to_string(proposal.rows.read)},
                     {"messages", std::to_string(tally.messages)},
                     {"cacheHits", std::to_string(tally.hits)}};
  return proposal;
}

}  // namespace tamp::distinct_values
