#include "controller/leader.h"

namespace tamp::controller {

Leader::Leader(Parts parts, Fence fence, StoredCluster stored, std::function<void(const Status&)> on_deposed)
    : cluster_id(stored.id),
      journal(parts.loop, parts.stores, parts.ids.Fork(), fence, std::move(stored.large_records),
              std::move(on_deposed)),
      term{
          parts.loop,   parts.stores, parts.plugins, parts.metrics, parts.ids.Fork(), journal, std::move(stored.config),
          parts.outside},
      tables(term, std::move(stored.tables)),
      queue(term, std::move(stored.subtasks)),
      health(term, tables),
      streams(term, tables, queue, health),
      consumption(term, tables, queue, streams),
      dispatcher(term, tables, queue, health, streams, stored.inboxes),
      scheduler(term, tables, queue, streams),
      auto_runs(term, tables, queue, scheduler),
      sweeper(term, tables, queue),
      retention(term, tables, queue, sweeper),
      replacements(term, tables, queue, sweeper),
      uploads(term, tables, queue),
      admin(term, tables, queue, sweeper, std::move(stored.schemas)),
      scope_(parts.loop) {
  streams.on_look = [this](const TableState& table) { auto_runs.OnLook(table); };
  term.on_reconfigured = scope_.Trigger([this] {
    health.Sync();
    streams.Sync();
    queue.on_change();
  });
  ScheduleTick();
}

// Just after each whole second, which is when cron schedules fall due.
void Leader::ScheduleTick() {
  constexpr Millis kSecond{1000};
  const Instant now = term.Now();
  scope_.Post([this] { Tick(); }, FloorTo(now, kSecond) + kSecond - now + Millis(1));
}

void Leader::Tick() {
  const Settings settings = SettingsOrDefaults(term.config);
  dispatcher.Tick();
  uploads.Tick(!dispatcher.minions().empty());
  replacements.Tick();
  retention.Tick(settings);
  sweeper.Tick();
  scheduler.Tick(settings);
  auto_runs.Tick();
  ScheduleTick();
}

}  // namespace tamp::controller
