#include "cli/plugins.h"

#include "plugins/distinct_values/plugin.h"
#include "plugins/file_ingest/import/plugin.h"
#include "plugins/file_ingest/plugin.h"
#include "plugins/key_count/plugin.h"
#include "plugins/merge_rollup/offline/plugin.h"
#include "plugins/merge_rollup/plugin.h"
#include "plugins/minor_compaction/plugin.h"
#include "plugins/segment_edit/plugins.h"
#include "plugins/stream_ingest/plugin.h"
#include "plugins/stream_join/plugin.h"
#include "plugins/upsert_compaction/plugin.h"

namespace tamp::cli {
namespace {

PluginSet& ProgramPlugins() {
  static PluginSet plugins{
      {file_ingest::MakePlugin(), key_count::MakePlugin(), merge_rollup::MakePlugin(), minor_compaction::MakePlugin(),
       stream_ingest::MakePlugin(), upsert_compaction::MakeCompactionPlugin(), upsert_compaction::MakeMergePlugin(),
       stream_join::MakePlugin(), distinct_values::MakePlugin(), file_ingest::MakeImportPlugin(),
       merge_rollup::MakeMovePlugin(), segment_edit::MakePurgePlugin(), segment_edit::MakeRefreshPlugin()},
      file_ingest::kTaskType};
  return plugins;
}

}  // namespace

PluginSet BuiltInPlugins() { return ProgramPlugins(); }

void AddPlugin(std::shared_ptr<const TaskPlugin> plugin) { ProgramPlugins().all.push_back(std::move(plugin)); }

}  // namespace tamp::cli
