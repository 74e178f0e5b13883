#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/event_loop.h"
#include "common/catalog/records.h"
#include "common/metastore/metastore.h"

namespace tamp::minion {

// The process's resident memory, or 0 where the system does not say.
int64_t ResidentBytes();

// Keeps a session's vitals in the metastore, where they outlast a crash. One write is under way at a time, so an
// older state never lands on a newer one.
class VitalsWriter {
 public:
  VitalsWriter(EventLoop& loop, std::shared_ptr<Metastore> store, const std::string& session);

  // `then` runs once these vitals, or later ones, are stored.
  void Publish(MinionVitals vitals, Callback then = [] {});
  // Whether these differ enough from the last to be worth a write.
  bool IsNews(const MinionVitals& vitals) const;

 private:
  void Write();

  Scope scope_;
  std::shared_ptr<Metastore> store_;
  std::string path_;
  MinionVitals latest_;
  bool writing_ = false;
  std::vector<Callback> waiting_;
};

}  // namespace tamp::minion
