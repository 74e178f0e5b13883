#include "controller/fleet.h"

#include <algorithm>

#include "common/archive/parallel.h"
#include "common/base/log.h"
#include "common/catalog/layout.h"
#include "common/catalog/stored_cluster.h"

namespace tamp::controller {
namespace {

constexpr Millis kBlockedSlotsInterval = std::chrono::seconds(1);

std::vector<std::string> Unknown(const std::vector<std::string>& names, const std::set<std::string>& known) {
  std::vector<std::string> unknown;
  std::ranges::copy_if(names, std::back_inserter(unknown), [&](const auto& name) { return !known.contains(name); });
  return unknown;
}

// A minion whose path leads to a copy of the deep store would otherwise replace rows with files that nobody else has.
Result<Report> ReadReport(DeepStore& store, const std::string& attempt_id, const std::string& data) {
  TAMP_ASSIGN(Report report, ReadRecord<Report>(store, layout::ReportNode(attempt_id), data));
  if (!report.proposal) return report;
  const std::vector<Segment>& added = report.proposal->added;
  if (added.empty()) return report;
  TAMP_TRY(archive::CallSideBySide(added.size() + 1, [&](size_t index) -> Status {
    if (index == added.size()) return CheckMounted(store);
    const std::string path = layout::Child(report.table_root, added[index].file);
    TAMP_ASSIGN(const StoredFile file, store.Stat(path).In("the leader does not see what the minion wrote"));
    if (file.bytes == added[index].bytes) return {};
    return Corrupt("{} has {} bytes, but the minion wrote {}", store.Uri(path), file.bytes, added[index].bytes);
  }));
  return report;
}

}  // namespace

Fleet::Fleet(Term& term, const Controls& controls, const std::vector<std::string>& inboxes)
    : term_(term),
      controls_(controls),
      scope_(term.loop),
      inboxes_(inboxes.begin(), inboxes.end()),
      watcher_(term.loop, [this] { return PrepareRead(); }, [this](View view) { OnView(std::move(view)); }) {}

MinionMode Fleet::ModeOf(const std::string& session) const {
  const MinionMode mode = controls_.OfMinion(minions_.at(session).name).mode;
  return mode == MinionMode::kOnline && leaving_.contains(session) ? MinionMode::kDrained : mode;
}

const std::vector<std::string>& Fleet::TagsOf(const std::string& session) const {
  const MinionRecord& minion = minions_.at(session);
  const std::vector<std::string>& given = controls_.OfMinion(minion.name).tags;
  return given.empty() ? minion.tags : given;
}

int Fleet::UsableSlots(const std::string& session) const {
  const auto blocked = blocked_slots_.find(session);
  return std::max(minions_.at(session).slots - (blocked == blocked_slots_.end() ? 0 : blocked->second), 0);
}

bool Fleet::AnyOnline() const {
  return std::ranges::any_of(minions_, [&](const auto& entry) { return ModeOf(entry.first) == MinionMode::kOnline; });
}

void Fleet::NoteBlockedSlot(const std::string& session) {
  if (blocked_slots_.emplace(session, 1).second) RecountBlockedSlots(session);
}

void Fleet::RecountBlockedSlots(const std::string& session) {
  scope_.Await([meta = term_.stores.meta, session] { return ReadVitals(*meta, session); },
               [this, session](const Result<MinionVitals>& vitals) {
                 if (vitals.ok()) blocked_slots_[session] = vitals->withdrawn;
                 if (blocked_slots_.at(session) > 0) {
                   scope_.Post([this, session] { RecountBlockedSlots(session); }, kBlockedSlotsInterval);
                 } else {
                   blocked_slots_.erase(session);
                 }
                 on_change();
               });
}

Result<MinionVitals> Fleet::ReadVitals(Metastore& store, const std::string& session) {
  TAMP_ASSIGN(const std::optional<Node> inbox, store.Get(layout::Inbox(session), nullptr));
  if (!inbox || inbox->data.empty()) return MinionVitals();
  const Result<MinionVitals> vitals = Decode<MinionVitals>(inbox->data);
  LogIfFailed(vitals.status().In(layout::Inbox(session)));
  return vitals.ok() ? *vitals : MinionVitals();
}

// Minions are listed before reports, so a minion that reported and then died is never seen as having only died.
Watcher<Fleet::View>::Read Fleet::PrepareRead() const {
  Known known{.inboxes = inboxes_, .reports = handled_reports_};
  for (const auto& [session, minion] : minions_) known.sessions.insert(session);
  return [stores = term_.stores, known](const Watch& watch) -> Result<View> {
    View view;
    TAMP_TRY(ReadMinions(*stores.meta, known, watch, view));
    TAMP_TRY(ReadReports(stores, known, watch, view));
    return view;
  };
}

Status Fleet::ReadMinions(Metastore& store, const Known& known, const Watch& watch, View& view) {
  TAMP_ASSIGN(const auto names, store.List(layout::kMinions, watch));
  std::vector<std::string> live;
  for (const std::string& name : names) {
    if (name.ends_with(layout::kLeavingSuffix)) {
      view.leaving.insert(name.substr(0, name.size() - layout::kLeavingSuffix.size()));
    } else {
      live.push_back(name);
    }
  }
  for (const std::string& session : Unknown({known.inboxes.begin(), known.inboxes.end()}, {live.begin(), live.end()})) {
    TAMP_ASSIGN(view.lost[session], ReadVitals(store, session));
  }
  return VisitChildren(store, layout::kMinions, Unknown(live, known.sessions),
                       [&](const std::string& session, const std::string& data) {
                         const Result<MinionRecord> minion = Decode<MinionRecord>(data);
                         LogIfFailed(minion.status().In("a minion will get no work"));
                         view.joined[session] = minion.ok() ? *minion : MinionRecord{.name = session, .slots = 0};
                         return Status();
                       });
}

Status Fleet::ReadReports(const Stores& stores, const Known& known, const Watch& watch, View& view) {
  TAMP_ASSIGN(const auto reported, stores.meta->List(layout::kReports, watch));
  view.reported.insert(reported.begin(), reported.end());
  return VisitChildren(*stores.meta, layout::kReports, Unknown(reported, known.reports),
                       [&](const std::string& attempt, const std::string& data) {
                         Result<Report> report = ReadReport(*stores.deep, attempt, data);
                         if (const Status error = report.status(); !error.ok()) {
                           report = Report{.error = error.message(), .store_failed = error.code() == Code::kIo};
                         }
                         view.new_reports.push_back({attempt, std::move(*report)});
                         if (const auto large = AsReference(data))
                           view.large_reports[layout::ReportNode(attempt)] = large->file;
                         return Status();
                       });
}

void Fleet::OnView(View view) {
  leaving_ = std::move(view.leaving);
  std::erase_if(handled_reports_, [&](const std::string& attempt) { return !view.reported.contains(attempt); });
  for (const auto& [node, file] : view.large_reports) term_.journal.AdoptLargeRecord(node, file);
  for (const ReceivedReport& received : view.new_reports) {
    handled_reports_.insert(received.attempt_id);
    on_report(received);
  }
  for (const auto& [session, vitals] : view.lost) {
    on_lost(session, vitals);
    if (const auto lost = minions_.extract(session)) LogInfo("{} has left", lost.mapped().name);
    inboxes_.erase(session);
    term_.journal.Submit({Op::Delete(layout::Inbox(session))});
  }
  for (auto& [session, minion] : view.joined) {
    LogInfo("{} is here, with {} slot(s)", minion.name, minion.slots);
    if (inboxes_.insert(session).second) term_.journal.Submit({Op::Create(layout::Inbox(session))});
    minions_[session] = std::move(minion);
  }
  on_change();
}

}  // namespace tamp::controller
