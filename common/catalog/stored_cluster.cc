#include "common/catalog/stored_cluster.h"

#include "common/base/log.h"
#include "common/catalog/layout.h"

namespace tamp {
namespace {

Status CreateCluster(const Stores& stores, IdSource& ids) {
  const ClusterIdentity identity{ids.Uuid()};
  TAMP_TRY(stores.deep->Write(layout::ClusterMarker(identity.id), Encode(identity)));
  Transaction ops{Op::Create(layout::kCluster, Encode(identity)),
                  Op::Create(layout::kClusterConfig, Encode(ClusterConfig())),
                  Op::Create(layout::kEpoch, Encode(EpochRecord()))};
  for (const char* folder : layout::kFolders) ops.push_back(Op::Create(folder));
  const Status created = stores.meta->Multi(ops);
  // After a conflict another controller has most likely won the race.
  if (created.code() == Code::kConflict) return stores.deep->Delete(layout::ClusterMarker(identity.id));
  TAMP_TRY(created);
  if (stores.deep->Write(layout::kFirstClusterMarker, Encode(identity)).status().code() == Code::kConflict) {
    LogWarning(
        "this is a new, empty cluster, but another has used {}: check that the metastore is the right one. If its "
        "data is lost, and no controller of that cluster still runs, 'tamp restore' brings the tables back",
        stores.deep->Uri(""));
  }
  return {};
}

template <typename Record>
Status LoadRecords(const Stores& stores, const std::string& folder, const std::vector<std::string>& names,
                   StringMap& large_records, const std::function<void(Record)>& keep) {
  return VisitChildren(*stores.meta, folder, names, [&](const std::string& name, const std::string& data) -> Status {
    const std::string path = layout::Child(folder, name);
    if (const auto reference = AsReference(data)) large_records[path] = reference->file;
    TAMP_ASSIGN(Record record, ReadRecord<Record>(*stores.deep, path, data));
    keep(std::move(record));
    return {};
  });
}

// A cluster that format 3 or an earlier one made lacks these.
Status AddNodesOfFormat4(Metastore& store) {
  TAMP_ASSIGN(const std::optional<Node> controls, store.Get(layout::kControls, nullptr));
  if (controls) return {};
  const Status added =
      store.Multi({Op::Create(layout::kControls, Encode(ControlsRecord())), Op::Create(layout::kSchedules)});
  return added.code() == Code::kConflict ? Status() : added;
}

Result<ClusterIdentity> ReadIdentity(Metastore& store) {
  TAMP_ASSIGN(const std::optional<Node> node, store.Get(layout::kCluster, nullptr));
  if (!node) return NotFound("the metastore's root holds something that is not a Tamp cluster: choose another root");
  return Decode<ClusterIdentity>(node->data).In(layout::kCluster);
}

}  // namespace

Status JoinCluster(const Stores& stores, IdSource& ids) {
  if (ReadIdentity(*stores.meta).status().code() == Code::kNotFound) TAMP_TRY(CreateCluster(stores, ids));
  TAMP_TRY(CheckDeepStore(stores));
  return AddNodesOfFormat4(*stores.meta);
}

Status CheckDeepStore(const Stores& stores) {
  TAMP_ASSIGN(const ClusterIdentity identity, ReadIdentity(*stores.meta));
  const std::string marker = layout::ClusterMarker(identity.id);
  Status found = stores.deep->Open(marker).status();
  if (found.code() == Code::kNotFound) {
    return Invalid("{} is not this cluster's deep store: it lacks {}", stores.deep->Uri(""), marker);
  }
  return found;
}

Status CheckMounted(DeepStore& store) {
  TAMP_ASSIGN(const Listing markers, store.List("_tamp"));
  return markers.files.empty() ? IoError("{} is empty or not mounted", Printable(store.Uri(""))) : Status();
}

Result<StoredCluster> LoadCluster(const Stores& stores) {
  StoredCluster cluster;
  Metastore& meta = *stores.meta;
  TAMP_ASSIGN(const ClusterIdentity identity, ReadIdentity(meta));
  cluster.id = identity.id;
  TAMP_TRY(LoadRecords<ClusterConfig>(stores, layout::kCluster, {"configs"}, cluster.large_records,
                                      [&](ClusterConfig config) { cluster.config = std::move(config); }));

  TAMP_TRY(LoadRecords<ControlsRecord>(stores, layout::kCluster, {"controls"}, cluster.large_records,
                                       [&](ControlsRecord controls) { cluster.controls = std::move(controls); }));

  TAMP_ASSIGN(const auto marks, meta.List(layout::kSchedules, nullptr));
  TAMP_TRY(
      VisitChildren(meta, layout::kSchedules, marks, [&](const std::string& name, const std::string& data) -> Status {
        TAMP_ASSIGN(cluster.schedule_marks[name],
                    Decode<ScheduleMark>(data).In(layout::Child(layout::kSchedules, name)));
        return {};
      }));

  TAMP_ASSIGN(const auto schemas, meta.List(layout::kSchemas, nullptr));
  TAMP_TRY(LoadRecords<Schema>(stores, layout::kSchemas, schemas, cluster.large_records,
                               [&](const Schema& schema) { cluster.schemas[schema.name] = schema; }));

  TAMP_ASSIGN(const auto roots, meta.List(layout::kTables, nullptr));
  for (const std::string& root : roots) {
    TAMP_ASSIGN(CommitLog log, CommitLog::Load(stores, root, cluster.large_records));
    cluster.tables.push_back(std::move(log));
  }

  TAMP_ASSIGN(const auto pages, meta.List(layout::kSubtasks, nullptr));
  for (const std::string& page : pages) {
    const std::string folder = layout::Child(layout::kSubtasks, page);
    TAMP_ASSIGN(const auto ids, meta.List(folder, nullptr));
    TAMP_TRY(LoadRecords<Subtask>(stores, folder, ids, cluster.large_records,
                                  [&](Subtask subtask) { cluster.subtasks.push_back(std::move(subtask)); }));
  }

  TAMP_ASSIGN(cluster.inboxes, meta.List(layout::kAssignments, nullptr));
  for (const std::string& session : cluster.inboxes) {
    TAMP_ASSIGN(auto attempts, meta.List(layout::Inbox(session), nullptr));
    std::erase_if(attempts, [](const std::string& name) { return name.ends_with(layout::kWindDownSuffix); });
    TAMP_TRY(LoadRecords<WorkOrder>(stores, layout::Inbox(session), attempts, cluster.large_records,
                                    [](const WorkOrder&) {}));
  }
  return cluster;
}

}  // namespace tamp
