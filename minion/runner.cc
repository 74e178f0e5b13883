#include "minion/runner.h"

#include <dlfcn.h>

#include <filesystem>

#include "common/archive/parallel.h"
#include "common/base/log.h"
#include "common/catalog/adhoc.h"
#include "common/delta/footer_statistics.h"
#include "common/keys/index_store.h"
#include "common/keys/recount.h"
#include "common/s3/settings.h"
#include "common/s3/spool.h"
#include "minion/counters.h"
#include "minion/plugin_homes.h"
#include "minion/work_folder.h"

namespace tamp::minion {
namespace {

namespace fs = std::filesystem;

// What the process needs for itself: code, libraries and connections.
constexpr int64_t kReservedBytes = int64_t{48} << 20;
constexpr int64_t kMinSlotBytes = int64_t{8} << 20;
constexpr Millis kTooBriefToAllocateMuch{5};

Status SetStatistics(const WorkOrder& order, DeepStore& store, Segment& segment) {
  TAMP_ASSIGN(auto file, store.Open(order.PathOf(segment.file)));
  TAMP_ASSIGN(const auto columns, delta::ReadFooterStatistics(std::move(file), *order.definition));
  segment.statistics = delta::StoreStatistics(columns);
  return {};
}

// A file whose footer cannot be read back must not take the place of good ones, so that fails the attempt.
Status SetAllStatistics(const WorkOrder& order, DeepStore& store, std::vector<Segment>& added) {
  const Status status = archive::CallSideBySide(added.size(), [&](size_t index) {
    return SetStatistics(order, store, added[index]).In("reading back " + added[index].file);
  });
  if (status.ok()) return {};
  for (const Segment& each : added) LogIfFailed(store.Delete(order.PathOf(each.file)));
  return {status.code() == Code::kInvalid ? Code::kCorrupt : status.code(), status.message()};
}

// Null for a local store.
std::shared_ptr<DeepStore> SpoolFor(const WorkOrder& order, DeepStore& store, const fs::path& scratch_dir,
                                    int64_t memory_bytes) {
  if (!s3::IsUri(store.Uri(""))) return nullptr;
  s3::SpoolOptions options{.scratch_dir = scratch_dir, .downloads = s3::DownloadsWithin(memory_bytes)};
  // A load reads only those of its inputs that the key index lacks, which is mostly none.
  if (!Ingests(order) && order.imports.empty()) {
    const std::string& root = order.source_root.empty() ? order.table_root : order.source_root;
    for (const Segment& input : order.inputs) options.plan.push_back({root + "/" + input.file, input.bytes});
  }
  return s3::Spooled(store, std::move(options));
}

Result<Proposal> Execute(const PluginSet& plugins, const WorkOrder& order, const ExecutionContext& context) {
  const TaskPlugin* plugin = plugins.Find(order.task_type);
  if (plugin == nullptr) return NotFound("this minion has no plugin for {}", order.task_type);
  std::error_code error;
  fs::create_directories(context.scratch_dir, error);
  if (error) return IoError("cannot create {}: {}", context.scratch_dir, error.message());
  try {
    TAMP_ASSIGN(Proposal proposal, plugin->Execute(order, context));
    TAMP_TRY(keys::RecountRewrite(order, context, proposal));
    TAMP_TRY(SetAllStatistics(order, context.store, proposal.added));
    return proposal;
  } catch (const std::exception& thrown) {
    return Internal("{} failed: {}", order.task_type, thrown.what());
  }
}

// An idle minion should be small.
void ReturnFreedMemory() {
  // Tests and sanitized builds have no tcmalloc.
  static const auto release = reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "MallocExtension_ReleaseFreeMemory"));
  if (release != nullptr) release();
}

std::shared_ptr<keys::IndexStore> OpenKeyIndexes(const fs::path& work_dir, int64_t memory_bytes, Metrics& metrics) {
  const auto count = [&metrics](const WorkOrder& order, const keys::CatchUpCost& cost) {
    CountCatchUp(metrics, order, cost);
  };
  return std::make_shared<keys::IndexStore>(
      keys::IndexSettings{.folder = work_dir / "key-index", .memory_bytes = memory_bytes, .on_catch_up = count});
}

}  // namespace

Result<Runner> MakeRunner(const Resources& resources, const PluginSet& plugins, ProgressBoard& progress,
                          Metrics& metrics) {
  const int64_t usable_bytes = resources.memory_bytes - kReservedBytes;
  if (usable_bytes / resources.slots < kMinSlotBytes) {
    return Invalid("a memory limit of {} is too small for {} slot(s): give at least {}",
                   FormatSize(resources.memory_bytes), resources.slots,
                   FormatSize(kReservedBytes + kMinSlotBytes * resources.slots));
  }
  auto folder = std::make_shared<WorkFolder>(resources.work_dir);
  TAMP_TRY(folder->Take());
  const int64_t index_bytes = usable_bytes / 8;
  const int64_t spare_share = usable_bytes / 8;
  const int64_t local_bytes = usable_bytes / 16;
  const int64_t full_bytes = (usable_bytes - index_bytes - spare_share - local_bytes) / resources.slots;
  const int64_t spare_bytes = std::max(spare_share, kMinSlotBytes);
  const auto indexes = OpenKeyIndexes(resources.work_dir, index_bytes, metrics);
  const auto homes = std::make_shared<PluginHomes>(fs::path(resources.work_dir) / "tamp-plugins", plugins, local_bytes);

  return Runner([&plugins, &progress, &metrics, folder, indexes, homes, full_bytes, spare_bytes,
                 threads = resources.threads, streams = resources.streams, open_folder = resources.open_folder,
                 name = resources.minion_name](const WorkOrder& order, DeepStore& store, const Signals& signals) {
    const auto report = [&](std::string_view stage, int64_t done, int64_t total) {
      progress.Report(order.subtask, stage, done, total, WallClock());
    };
    const auto count = [&](const Metric& counter, int64_t amount) { CountForPlugin(metrics, order, counter, amount); };
    const int64_t slot_bytes = signals.in_spare_slot ? spare_bytes : full_bytes;
    const fs::path scratch_dir = folder->Lend();
    std::shared_ptr<DeepStore> spooled = SpoolFor(order, store, scratch_dir, slot_bytes);
    const auto for_executor = [&](int64_t bytes) { return spooled ? s3::MemoryBesideTransfers(bytes) : bytes; };
    const ExecutionContext context{.store = spooled ? *spooled : store,
                                   .scratch_dir = scratch_dir,
                                   .threads = threads,
                                   .memory_bytes = for_executor(slot_bytes),
                                   .cancelled = signals.cancelled,
                                   .report = report,
                                   .key_indexes = indexes.get(),
                                   .streams = streams.get(),
                                   .winding_down = &signals.winding_down,
                                   .usual_memory_bytes = for_executor(full_bytes),
                                   .minion = name,
                                   .local_dir = homes->FolderFor(order),
                                   .local_state = homes->StateOf(order.task_type),
                                   .local_memory_bytes = homes->memory_bytes_each(),
                                   .count = count,
                                   .open_folder = open_folder};
    const LogScope log_scope({order.definition->config.name, order.subtask, order.attempt_id});
    LogDebug("starting {} on {}", order.subtask, order.definition->config.name);
    report("starting", 0, 0);
    const auto start = std::chrono::steady_clock::now();
    // An upload's configs are its sender's reader options.
    const bool is_adhoc = order.configs.contains(kAdhocKey) && order.task_type != plugins.upload_type;
    Result<Proposal> result =
        is_adhoc ? Execute(plugins, UnpackAdhocSettings(order), context) : Execute(plugins, order, context);
    const auto took = std::chrono::steady_clock::now() - start;
    if (took > kTooBriefToAllocateMuch) ReturnFreedMemory();
    CountAttempt(metrics, order, result, took);
    LogIfFailed(result.status().In(order.subtask));
    if (result.ok() && !result->removed.empty()) {
      LogInfo("{} has rewritten {} row(s) in {} ms", order.subtask, result->rows.read,
              std::chrono::ceil<Millis>(took).count());
    }
    progress.Remove(order.subtask);
    spooled.reset();
    folder->WipeAndReturn(scratch_dir);
    indexes->DeleteUnused();
    homes->DeleteUnused();
    return result;
  });
}

}  // namespace tamp::minion
