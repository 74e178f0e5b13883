#include "cli/plugins.h"

#include "plugins/file_ingest/plugin.h"
#include "plugins/key_count/plugin.h"
#include "plugins/merge_rollup/plugin.h"

namespace tamp::cli {

PluginSet BuiltInPlugins() {
  return {{file_ingest::MakePlugin(), key_count::MakePlugin(), merge_rollup::MakePlugin()}, file_ingest::kTaskType};
}

}  // namespace tamp::cli
