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
      controls(term, tables, std::move(stored.controls)),
      health(term, tables),
      streams(term, tables, queue, health),
      consumption(term, tables, queue, streams),
      fleet(term, controls, stored.inboxes),
      attempts(term, tables, queue, health, streams, fleet, controls),
      dispatcher(term, tables, queue, health, streams, fleet, controls),
      scheduler(term, tables, queue, streams, controls),
      cron_runs(term, tables, scheduler, std::move(stored.schedule_marks)),
      auto_runs(term, tables, queue, scheduler),
      task_admin(term, queue, controls),
      sweeper(term, tables, queue),
      retention(term, tables, queue, sweeper),
      replacements(term, tables, queue, sweeper),
      uploads(term, tables, queue, controls),
      admin(term, tables, queue, sweeper, std::move(stored.schemas)),
      scope_(parts.loop) {
  streams.on_look = [this](const TableState& table) { auto_runs.OnLook(table); };
  term.on_reconfigured = scope_.Trigger([this] {
    health.Sync();
    streams.Sync();
    cron_runs.Sync();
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
  attempts.Tick();
  dispatcher.Tick();
  uploads.Tick(fleet.AnyOnline());
  replacements.Tick();
  retention.Tick(settings);
  sweeper.Tick();
  cron_runs.Tick(settings);
  task_admin.Tick(settings);
  auto_runs.Tick();
  ScheduleTick();
}

}  // namespace tamp::controller
