#pragma once

#include <functional>
#include <string>

#include "common/catalog/stored_cluster.h"
#include "controller/admin.h"
#include "controller/attempts.h"
#include "controller/auto_runs.h"
#include "controller/consumption.h"
#include "controller/cron_runs.h"
#include "controller/dispatcher.h"
#include "controller/replacements.h"
#include "controller/retention_manager.h"
#include "controller/scheduler.h"
#include "controller/sweeper.h"
#include "controller/task_admin.h"
#include "controller/uploads.h"

namespace tamp::controller {

// A controller while it leads: the cluster's state in memory, and the parts that change it. For the loop's thread.
class Leader {
 public:
  struct Parts {
    EventLoop& loop;
    Stores stores;
    const PluginSet& plugins;
    Metrics& metrics;
    IdSource ids;
    const Outside& outside;
  };

  // After `on_deposed` nothing that this object does has any effect, and it should be destroyed.
  Leader(Parts parts, Fence fence, StoredCluster stored, std::function<void(const Status&)> on_deposed);

  const std::string cluster_id;
  Journal journal;
  Term term;
  Tables tables;
  TaskQueue queue;
  Controls controls;
  HealthGate health;
  Streams streams;
  Consumption consumption;
  Fleet fleet;
  Attempts attempts;
  Dispatcher dispatcher;
  Scheduler scheduler;
  CronRuns cron_runs;
  AutoRuns auto_runs;
  TaskAdmin task_admin;
  Sweeper sweeper;
  RetentionManager retention;
  Replacements replacements;
  Uploads uploads;
  Admin admin;

 private:
  void ScheduleTick();
  void Tick();

  Scope scope_;
};

}  // namespace tamp::controller
