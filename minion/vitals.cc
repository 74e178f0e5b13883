#include "minion/vitals.h"

#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "common/catalog/layout.h"

namespace tamp::minion {
namespace {

constexpr Millis kRewriteDelay{200};

}  // namespace

int64_t ResidentBytes() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

VitalsWriter::VitalsWriter(EventLoop& loop, std::shared_ptr<Metastore> store, const std::string& session)
    : scope_(loop), store_(std::move(store)), path_(layout::Inbox(session)) {}

void VitalsWriter::Publish(MinionVitals vitals, Callback then) {
  latest_ = std::move(vitals);
  waiting_.push_back(std::move(then));
  if (!writing_) Write();
}

bool VitalsWriter::IsNews(const MinionVitals& vitals) const {
  return vitals.withdrawn != latest_.withdrawn ||
         std::abs(vitals.memory_bytes - latest_.memory_bytes) > latest_.memory_bytes / 8;
}

void VitalsWriter::Write() {
  writing_ = true;
  scope_.Await([store = store_, op = Op::Set(path_, Encode(latest_))] { return store->Multi({op}); },
               [this, served = waiting_.size()](const Status& written) {
                 if (!written.ok()) return scope_.Post([this] { Write(); }, kRewriteDelay);
                 std::vector<Callback> done = std::move(waiting_);
                 waiting_.assign(done.begin() + static_cast<ptrdiff_t>(served), done.end());
                 done.resize(served);
                 writing_ = false;
                 if (!waiting_.empty()) Write();
                 for (const Callback& then : done) then();
               });
}

}  // namespace tamp::minion
