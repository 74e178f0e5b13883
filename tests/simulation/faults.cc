#include "common/catalog/layout.h"
#include "tests/simulation/world.h"

namespace tamp::test {
namespace {

using std::chrono::seconds;

constexpr Millis kSessionTimeout = seconds(4);

}  // namespace

void World::Launch(Host& host) {
  if (host.minion_name.empty()) {
    host.process = &StartController();
  } else {
    host.process = &StartMinion(host.minion_name);
  }
  host.process->fault = [this](const Ops& ops) { return Mishandle(ops); };
  host.struck = false;
}

Fault World::Mishandle(const Ops& ops) {
  if (!stormy_ || !OneIn(loss_odds_)) return Fault::kNone;
  if (OneIn(2)) return Fault::kLoseReply;
  if (OneIn(2)) {
    outside_.Post(UpTo(OneIn(2) ? Millis(400) : seconds(10)),
                  [this, ops] { static_cast<void>(Must(outside_.connector()({}))->Multi(ops)); });
  }
  return Fault::kLoseRequest;
}

void World::Strike() {
  switch (Below(12)) {
    case 0:
      return BreakFor(store_down_, seconds(8));
    case 1:
      return BreakFor(broker_.down, seconds(12));
    case 2: {
      const auto partition = static_cast<int32_t>(Below(kOrderPartitions));
      broker_.leaderless.insert(partition);
      return outside_.Post(UpTo(seconds(10)), [this, partition] { broker_.leaderless.erase(partition); });
    }
    case 3:
      // The leader loses its seat and keeps its session, so only the epoch stops it.
      static_cast<void>(Must(outside_.connector()({}))->Multi({Op::Delete(layout::kLeader)}));
      return;
    default:
      Host& host = hosts_.at(Below(std::ssize(hosts_)));
      if (!std::exchange(host.struck, true)) StrikeHost(host);
  }
}

void World::BreakFor(bool& broken, Millis longest) {
  if (!std::exchange(broken, true)) outside_.Post(UpTo(longest), [&broken] { broken = false; });
}

void World::StrikeHost(Host& host) {
  switch (Below(6)) {
    case 0:
      host.process->ExpireSession();
      host.struck = false;
      return;
    case 1:
      return Isolate(host, &SimulatedProcess::cut_off);
    case 2:
    case 3:
      return Isolate(host, &SimulatedProcess::frozen);
    case 4:
      if (auto* process = dynamic_cast<MinionProcess*>(host.process)) {
        return process->minion->Drain(UpTo(seconds(3)),
                                      [this, &host] { outside_.Post(Millis(0), [this, &host] { Crash(host); }); });
      }
      return Crash(host);
    default:
      // A process that is killed leaves its session behind for a while.
      host.process->frozen = true;
      return outside_.Post(UpTo(kSessionTimeout), [this, &host] { Crash(host); });
  }
}

void World::Isolate(Host& host, bool SimulatedProcess::* state) {
  host.process->*state = true;
  const Millis length = UpTo(2 * kSessionTimeout);
  if (length > kSessionTimeout) outside_.Post(kSessionTimeout, [&host] { host.process->ExpireSession(); });
  outside_.Post(length, [&host, state] {
    host.process->*state = false;
    host.struck = false;
  });
}

void World::Crash(Host& host) {
  Kill(*std::exchange(host.process, nullptr));
  if (!host.minion_name.empty() && OneIn(2)) std::filesystem::remove_all(WorkDir(host.minion_name));
  outside_.Post(UpTo(seconds(5)), [this, &host] { Launch(host); });
}

}  // namespace tamp::test
