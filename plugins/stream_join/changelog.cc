#include "plugins/stream_join/changelog.h"

#include <algorithm>
#include <array>
#include <map>

namespace tamp::stream_join {
namespace {

constexpr int64_t kMinStaleRecords = 1000;

using Chain = std::map<std::string, int64_t, std::less<>>;  // Each attempt's distance from the last.

Result<std::optional<Chain>> FindChain(const ChangelogTopic& topic, const ChangelogRange& committed,
                                       const StoreMark& from) {
  StringMap parents;
  TAMP_TRY(topic.Read({from.end_offset, committed.offsets.end}, [&](const stream::Record& record) {
    const std::string_view attempt = FindHeader(record, kAttemptHeader).value_or("");
    if (!attempt.empty() && !parents.contains(attempt))
      parents.emplace(attempt, FindHeader(record, kParentHeader).value_or(""));
    return Status();
  }));
  Chain chain;
  for (std::string attempt = committed.attempt; attempt != from.attempt; attempt = parents.at(attempt)) {
    if (!parents.contains(attempt) || !chain.emplace(attempt, std::ssize(chain)).second) return std::optional<Chain>();
  }
  return std::optional(std::move(chain));
}

Status ApplyChange(const stream::Record& record, ListStore& store) {
  TAMP_ASSIGN(const List list,
              record.value ? DecodeChange(*record.value, FindHeader(record, kSectionsHeader)) : List());
  return store.Put(record.key.value_or(""), list);
}

}  // namespace

Result<bool> ReplayChangelog(const ChangelogTopic& topic, const ChangelogRange& committed, const StoreMark& from,
                             ListStore& store) {
  if (from.end_offset < committed.offsets.first || from.end_offset > committed.offsets.end) return false;
  TAMP_ASSIGN(const std::optional<Chain> found, FindChain(topic, committed, from));
  if (!found) return false;
  const Chain& chain = *found;
  int64_t distance = std::ssize(chain);
  TAMP_TRY(topic.Read({from.end_offset, committed.offsets.end}, [&](const stream::Record& record) {
    const auto link = chain.find(FindHeader(record, kAttemptHeader).value_or(""));
    // A message that was sent twice can turn up again among those of a later attempt.
    if (link == chain.end() || link->second > distance) return Status();
    distance = link->second;
    return ApplyChange(record, store);
  }));
  return true;
}

bool IsWorthStartingOver(const ChangelogRange& committed, int64_t changes, int64_t lists) {
  return committed.records + changes > 2 * lists + kMinStaleRecords;
}

Result<ChangelogRange> WriteChangelog(const WorkOrder& order, const ExecutionContext& context, const Config& config,
                                      ChangelogRange base, Draft& draft) {
  const std::string parent = base.attempt;
  const auto on_acknowledged = [&](int64_t /*number*/, int64_t offset) {
    base.offsets.end = std::max(base.offsets.end, offset + 1);
    base.attempt = order.attempt_id;
    ++base.records;
  };
  std::unique_ptr<stream::Writer> writer;
  const auto send = [&](std::string_view key, const List& list) -> Status {
    if (context.cancelled) return Cancelled("the subtask was cancelled");
    if (!writer) {
      const stream::WriteOptions options{std::min(context.memory_bytes / 16, int64_t{16} << 20), on_acknowledged};
      TAMP_ASSIGN(writer, context.streams->GetOutlet(config.cluster())->Write(base.topic, options));
    }
    const std::string value = EncodeList(list, ListFormat::kPlain);
    const std::optional<std::string> sections = HeaderSections(list);
    const std::array<stream::Header, 4> headers{{{kOwnerHeader, order.table_root},
                                                 {kAttemptHeader, order.attempt_id},
                                                 {kParentHeader, parent},
                                                 {kSectionsHeader, sections}}};
    return writer->Send({order.reads.front().partition, key,
                         list.empty() ? std::nullopt : std::optional<std::string_view>(value),
                         std::span(headers).first(sections ? 4 : 3)});
  };
  TAMP_TRY(parent.empty() ? draft.VisitAll(send) : draft.VisitChanges(send));
  if (writer) TAMP_TRY(writer->Flush());
  return base;
}

}  // namespace tamp::stream_join
