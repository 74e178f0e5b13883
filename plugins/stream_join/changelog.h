#pragma once

#include "plugins/stream_join/changelog_topic.h"
#include "plugins/stream_join/draft.h"

namespace tamp::stream_join {

// Every attempt writes to the changelog before it proposes, so the records of failed ones lie among the others. Each
// names the committed attempt that it builds on, and the table names the last one, which gives the committed chain.

// Brings a store that stands at `from` to the end of `committed`. False, with nothing changed, if `from` is not on the
// chain. The empty attempt stands for an empty store.
Result<bool> ReplayChangelog(const ChangelogTopic& topic, const ChangelogRange& committed, const StoreMark& from,
                             ListStore& store);

// Whether the changelog has grown so far beyond the store that writing out the whole store pays.
bool IsWorthStartingOver(const ChangelogRange& committed, int64_t changes, int64_t lists);

// Writes the draft's changes after `base`, or all its lists if `base` has no attempt. Gives the range to commit.
Result<ChangelogRange> WriteChangelog(const WorkOrder& order, const ExecutionContext& context, const Config& config,
                                      ChangelogRange base, Draft& draft);

}  // namespace tamp::stream_join
