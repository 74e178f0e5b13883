#pragma once

#include <array>
#include <string_view>
#include <type_traits>

#include "common/catalog/records.h"

// The names under which records' fields and enums' values are stored. They are a stored format. For records.cc alone.
namespace tamp::record_fields {

// Each Fields function names a record's stored fields once, for writing and for reading.
// `R` is the struct, const or not.
#define TAMP_FIELDS(Type)                                 \
  template <typename R, typename F>                       \
    requires std::is_same_v<std::remove_const_t<R>, Type> \
  void Fields(R& r, F&& f)

// Marks a field that earlier formats lack. Where it is absent, it keeps its default.
struct Added {};
inline constexpr Added kSince2;
inline constexpr Added kSince3;
inline constexpr Added kSince4;

TAMP_FIELDS(TimeRange) {
  f("startMs", r.start);
  f("endMs", r.end);
}

TAMP_FIELDS(TaskMark) {
  f("note", r.note);
  f("timeMs", r.time);
}

TAMP_FIELDS(Segment) {
  f("name", r.name);
  f("file", r.file);
  f("rows", r.rows);
  f("bytes", r.bytes);
  f("checksum", r.checksum);
  f("time", r.time);
  f("partition", r.partition);
  f("partitionScheme", r.partition_scheme);
  f("mergeLevel", r.merge_level);
  f("createdMs", r.created);
  f("firstRowId", r.first_row_id);
  f("keptIds", r.kept_ids, kSince2);
  f("uploadedAs", r.uploaded_as, kSince2);
  f("minorRewrites", r.minor_rewrites, kSince2);
  f("statistics", r.statistics, kSince3);
  f("arrivedIn", r.arrived_in, kSince4);
  f("marks", r.marks, kSince4);
}

TAMP_FIELDS(LoadMark) {
  f("attemptId", r.attempt_id);
  f("nextRowId", r.next_row_id);
}

TAMP_FIELDS(PartitionKeys) {
  f("count", r.count);
  f("epoch", r.epoch);
  f("stored", r.stored);
  f("superseded", r.superseded);
  f("deletes", r.deletes);
  f("largestValue", r.largest_value);
  f("loads", r.loads);
  f("loader", r.loader, kSince2);
}

TAMP_FIELDS(KeyAudit) {
  f("version", r.version);
  f("timeMs", r.time);
  f("drift", r.drift);
  f("splitKeys", r.split_keys);
}

TAMP_FIELDS(KeyState) {
  f("set", r.set);
  f("counted", r.counted);
  f("partitions", r.partitions);
  f("audit", r.audit);
  f("epoch", r.epoch);
  f("changedAt", r.changed_at);
  f("loadedAt", r.loaded_at);
  f("loader", r.loader);
}

TAMP_FIELDS(KeyChange) {
  f("created", r.created);
  f("deleted", r.deleted);
  f("superseded", r.superseded);
  f("deletes", r.deletes);
  f("largestValue", r.largest_value);
}

TAMP_FIELDS(Recount) {
  f("counts", r.counts);
  f("audit", r.audit);
}

TAMP_FIELDS(RecordMark) {
  f("offset", r.offset);
  f("fingerprint", r.fingerprint);
}

TAMP_FIELDS(Halt) {
  f("cause", r.cause);
  f("detail", r.detail);
}

TAMP_FIELDS(OffsetRange) {
  f("first", r.first);
  f("end", r.end);
}

TAMP_FIELDS(StreamSeek) {
  f("kind", r.kind);
  f("timeMs", r.time);
}

TAMP_FIELDS(StreamPosition) {
  f("nextOffset", r.next_offset);
  f("lastRecord", r.last_record);
  f("committedAtMs", r.committed_at);
  f("seek", r.seek);
  f("halt", r.halt);
  f("absent", r.absent);
  f("doubtful", r.doubtful);
  f("lost", r.lost);
  f("deadLetters", r.dead_letters);
  f("nullValues", r.null_values);
}

TAMP_FIELDS(ConsumptionPause) {
  f("paused", r.paused);
  f("comment", r.comment);
  f("timeMs", r.time);
}

TAMP_FIELDS(StreamState) {
  f("positions", r.positions);
  f("pause", r.pause);
  f("definedAtMs", r.defined_at);
}

TAMP_FIELDS(TableHold) {
  f("held", r.held);
  f("reason", r.reason);
  f("timeMs", r.time);
}

TAMP_FIELDS(Commit) {
  f("id", r.id);
  f("operation", r.operation);
  f("timeMs", r.time);
  f("author", r.author);
  f("definition", r.definition);
  f("added", r.added);
  f("removed", r.removed);
  f("keepRemovedForMs", r.keep_removed_for);
  f("changesRows", r.changes_rows);
  f("condemned", r.condemned);
  f("purged", r.purged);
  f("taskType", r.task_type);
  f("pluginState", r.plugin_state);
  f("resetPluginState", r.reset_plugin_state);
  f("idempotencyKey", r.idempotency_key);
  f("sourceChecksum", r.source_checksum);
  f("set", r.set, kSince2);
  f("replaceFrom", r.replace_from, kSince2);
  f("replaceTo", r.replace_to, kSince2);
  f("forgotten", r.forgotten, kSince2);
  f("uploadedAs", r.uploaded_as, kSince2);
  f("attemptId", r.attempt_id, kSince2);
  f("minion", r.minion, kSince2);
  f("keys", r.keys, kSince2);
  f("losesKeyCount", r.loses_key_count, kSince2);
  f("recount", r.recount, kSince2);
  f("positions", r.positions, kSince2);
  f("pause", r.pause, kSince2);
  f("deadLetterFiles", r.dead_letter_files, kSince2);
  f("caller", r.caller, kSince3);
  f("condemnedFiles", r.condemned_files, kSince3);
  f("hold", r.hold, kSince3);
  f("undeleted", r.undeleted, kSince3);
  f("mark", r.mark, kSince4);
  f("marked", r.marked, kSince4);
  f("purges", r.purges, kSince4);
  f("altersValues", r.alters_values, kSince4);
  f("moved", r.moved, kSince4);
}

TAMP_FIELDS(ArchivedCommit) {
  f("version", r.version);
  f("commit", r.commit);
  f("replaced", r.replaced);
  f("segmentsAdded", r.segments_added);
  f("segmentsRemoved", r.segments_removed);
  f("liveRowsGained", r.live_rows_gained);
}

TAMP_FIELDS(HiddenRows) {
  f("superseded", r.superseded);
  f("deletes", r.deletes);
}

TAMP_FIELDS(RetiredSegment) {
  f("segment", r.segment);
  f("removedBy", r.removed_by);
  f("removedAtMs", r.removed_at);
  f("keepForMs", r.keep_for);
  f("removedIn", r.removed_in, kSince3);
  f("hidden", r.hidden, kSince3);
}

TAMP_FIELDS(RetiredEntry) {
  f("key", r.key);
  f("retired", r.retired);
}

TAMP_FIELDS(LoadReceipt) {
  f("key", r.key);
  f("sourceChecksum", r.source_checksum);
  f("segments", r.segments);
  f("rows", r.rows);
}

TAMP_FIELDS(Replacement) {
  f("state", r.state);
  f("timeMs", r.time);
  f("version", r.version);
  f("from", r.from);
  f("to", r.to);
  f("uploaded", r.uploaded);
  f("made", r.made);
  f("wholeTable", r.whole_table);
  f("segments", r.segments);
  f("keys", r.keys);
}

TAMP_FIELDS(Renumbering) {
  f("idSpace", r.id_space);
  f("firstRowId", r.first_row_id);
  f("former", r.former);
}

TAMP_FIELDS(TableState) {
  f("root", r.root);
  f("version", r.version);
  f("definition", r.definition);
  f("dropped", r.dropped);
  f("segments", r.segments);
  f("retired", r.retired);
  f("condemned", r.condemned);
  f("nextRowId", r.next_row_id);
  f("pluginState", r.plugin_state);
  f("receipts", r.receipts);
  f("keys", r.keys, kSince2);
  f("replacements", r.replacements, kSince2);
  f("streams", r.streams, kSince2);
  f("removedColumns", r.removed_columns, kSince3);
  f("hold", r.hold, kSince3);
  f("purgedIn", r.purged_in, kSince4);
  f("indexedSince", r.indexed_since, kSince4);
  f("renumbered", r.renumbered, kSince4);
  f("moved", r.moved, kSince4);
}

TAMP_FIELDS(DeletionVector) {
  f("version", r.version);
  f("offset", r.offset);
  f("bytes", r.bytes);
  f("rows", r.rows);
}

TAMP_FIELDS(DeltaState) {
  f("declaresVectors", r.declares_vectors);
  f("vectors", r.vectors);
  f("spent", r.spent);
}

TAMP_FIELDS(ClusterIdentity) { f("id", r.id); }

TAMP_FIELDS(EpochRecord) {
  f("epoch", r.epoch);
  f("lastWrite", r.last_write);
}

TAMP_FIELDS(LeaderRecord) {
  f("session", r.session);
  f("url", r.url);
  f("deepStore", r.deep_store);
}

TAMP_FIELDS(TableHead) {
  f("version", r.version);
  f("commitId", r.commit_id);
  f("createdAt", r.created_at, kSince3);
}

TAMP_FIELDS(FileReference) {
  f("file", r.file);
  f("checksum", r.checksum);
}

TAMP_FIELDS(CheckpointRecord) {
  f("version", r.version);
  f("state", r.state);
}

TAMP_FIELDS(MinionRecord) {
  f("name", r.name);
  f("host", r.host);
  f("port", r.port);
  f("slots", r.slots);
  f("tags", r.tags);
}

TAMP_FIELDS(MinionVitals) {
  f("memoryBytes", r.memory_bytes);
  f("begun", r.begun);
  f("withdrawn", r.withdrawn, kSince4);
}

TAMP_FIELDS(MinionControls) {
  f("mode", r.mode);
  f("tags", r.tags);
}

TAMP_FIELDS(TableControls) {
  f("paused", r.paused);
  f("quarantined", r.quarantined);
  f("crashesMs", r.crashes);
}

TAMP_FIELDS(ControlsRecord) {
  f("stoppedTypes", r.stopped_types);
  f("tables", r.tables);
  f("minions", r.minions);
}

TAMP_FIELDS(ScheduleMark) {
  f("expression", r.expression);
  f("throughMs", r.through);
}

TAMP_FIELDS(TaskInfo) {
  f("name", r.name);
  f("type", r.type);
  f("triggeredBy", r.triggered_by);
  f("minionTag", r.minion_tag);
  f("createdMs", r.created);
  f("timeoutMs", r.timeout);
  f("maxAttempts", r.max_attempts);
  f("maxPerMinion", r.max_per_minion, kSince4);
}

TAMP_FIELDS(StreamRead) {
  f("topic", r.topic);
  f("partition", r.partition);
  f("offsets", r.offsets);
  f("lastRecord", r.last_record);
  f("doubtful", r.doubtful);
}

TAMP_FIELDS(SubtaskSpec) {
  f("segments", r.segments);
  f("configs", r.configs);
  f("pluginState", r.plugin_state);
  f("readsSet", r.reads_set, kSince2);
  f("reads", r.reads, kSince2);
  f("partition", r.partition, kSince2);
  f("undeletes", r.undeletes, kSince3);
  f("viewed", r.viewed, kSince4);
  f("preferredMinion", r.preferred_minion, kSince4);
  f("imports", r.imports, kSince4);
  f("targetRoot", r.target_root, kSince4);
}

TAMP_FIELDS(NamedUpload) {
  f("name", r.name);
  f("replacement", r.replacement);
  f("allowRefresh", r.allow_refresh);
  f("ifMatch", r.if_match);
}

TAMP_FIELDS(Subtask) {
  f("id", r.id);
  f("name", r.name);
  f("task", r.task);
  f("tableRoot", r.table_root);
  f("tableName", r.table_name);
  f("spec", r.spec);
  f("idempotencyKey", r.idempotency_key);
  f("sourceChecksum", r.source_checksum);
  f("state", r.state);
  f("attempts", r.attempts);
  f("attemptId", r.attempt_id);
  f("minionSession", r.minion_session);
  f("minionName", r.minion_name);
  f("startedMs", r.started);
  f("finishedMs", r.finished);
  f("retryAtMs", r.retry_at);
  f("info", r.info);
  f("named", r.named, kSince2);
  f("tableVersion", r.table_version, kSince2);
  f("inputKeys", r.input_keys, kSince2);
  f("result", r.result, kSince2);
  f("windingDown", r.winding_down, kSince2);
  f("crashes", r.crashes, kSince4);
  f("memoryBytes", r.memory_bytes, kSince4);
  f("parked", r.parked, kSince4);
}

TAMP_FIELDS(RemovedRows) {
  f("segment", r.segment);
  f("skipped", r.skipped);
}

TAMP_FIELDS(WorkOrder) {
  f("taskType", r.task_type);
  f("subtask", r.subtask);
  f("attemptId", r.attempt_id);
  f("tableRoot", r.table_root);
  f("definition", r.definition);
  f("inputs", r.inputs);
  f("configs", r.configs);
  f("keys", r.keys, kSince2);
  f("reads", r.reads, kSince2);
  f("undeletes", r.undeletes, kSince3);
  f("imports", r.imports, kSince4);
  f("sourceRoot", r.source_root, kSince4);
  f("moved", r.moved, kSince4);
}

TAMP_FIELDS(RowAccount) {
  f("read", r.read);
  f("combined", r.combined);
  f("dropped", r.dropped);
}

TAMP_FIELDS(PartitionTally) {
  f("counted", r.counted);
  f("recorded", r.recorded);
}

TAMP_FIELDS(KeyTally) {
  f("partitions", r.partitions);
  f("splitKeys", r.split_keys);
}

TAMP_FIELDS(StreamProgress) {
  f("topic", r.topic);
  f("partition", r.partition);
  f("nextOffset", r.next_offset);
  f("lastRecord", r.last_record);
  f("halt", r.halt);
  f("lost", r.lost);
  f("restarted", r.restarted);
  f("records", r.records);
  f("nullValues", r.null_values);
  f("deadLetters", r.dead_letters);
  f("deadLetterFile", r.dead_letter_file);
  f("unknownFields", r.unknown_fields);
}

TAMP_FIELDS(Outage) {
  f("address", r.address);
  f("topic", r.topic);
  f("partition", r.partition);
  f("wholeCluster", r.whole_cluster);
  f("reason", r.reason);
}

TAMP_FIELDS(Proposal) {
  f("added", r.added);
  f("removed", r.removed);
  f("rows", r.rows);
  f("changesRows", r.changes_rows);
  f("warnings", r.warnings);
  f("result", r.result, kSince2);
  f("keys", r.keys, kSince2);
  f("tally", r.tally, kSince2);
  f("changesKeys", r.changes_keys, kSince2);
  f("inputKeys", r.input_keys, kSince2);
  f("outputKeys", r.output_keys, kSince2);
  f("progress", r.progress, kSince2);
  f("outage", r.outage, kSince2);
  f("pluginState", r.plugin_state, kSince4);
  f("mark", r.mark, kSince4);
  f("purgedRows", r.purged_rows, kSince4);
  f("altersValues", r.alters_values, kSince4);
  f("moved", r.moved, kSince4);
}

TAMP_FIELDS(Report) {
  f("proposal", r.proposal);
  f("error", r.error);
  f("badInput", r.bad_input);
  f("storeFailed", r.store_failed, kSince3);
  f("declined", r.declined, kSince4);
  f("memoryBytes", r.memory_bytes, kSince4);
  f("tableRoot", r.table_root);
}

constexpr auto EnumNames(Operation /*tag*/) { return kOperationNames; }
constexpr std::array<std::string_view, 3> EnumNames(ReplacementState /*tag*/) {
  return {"IN_PROGRESS", "COMPLETED", "REVERTED"};
}
constexpr std::array<std::string_view, 3> EnumNames(StreamSeek::Kind /*tag*/) {
  return {"SMALLEST", "LARGEST", "TIME"};
}
constexpr std::array<std::string_view, 5> EnumNames(HaltCause /*tag*/) { return kHaltCauseNames; }
constexpr std::array<std::string_view, 3> EnumNames(MinionMode /*tag*/) { return {"ONLINE", "DRAINED", "DISABLED"}; }

constexpr std::array<std::string_view, 7> EnumNames(SubtaskState /*tag*/) {
  return {"WAITING", "RUNNING", "COMPLETED", "FAILED", "TIMED_OUT", "DROPPED", "ABORTED"};
}

#undef TAMP_FIELDS

}  // namespace tamp::record_fields
