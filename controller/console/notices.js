// Decides whether the cluster is keeping up, and if not, why. The limits are those of the alert rules.

import { counted, deadShare, duration, number, sentence, sum, targetKind } from "./format.js";

const LONG_WAIT_MS = 15 * 60_000;
const FAR_BEHIND_BUCKETS = 7;
const FAR_BEHIND_OFFSETS = 1_000_000;
const MANY_DEAD_ROWS = 1_000_000;

/** @param {Notice["tone"]} tone @param {string[] | null} tables @param {string} title @param {string} detail */
function notice(tone, tables, title, detail) {
  return { tone, tables, title, detail };
}

/** @param {Overview} overview @returns {Generator<Notice>} */
function* ofTargets({ targets, timeMs }) {
  for (const target of targets.filter(({ status }) => status === "UNHEALTHY")) {
    const down = duration(timeMs - Date.parse(target.since));
    const title = `${targetKind(target.category)} at ${target.address} has been down for ${down}`;
    const tables = target.category === "BROKER" ? [] : null;
    yield notice("bad", tables, title, `${sentence(target.reason ?? "")}. Work resumes by itself when it is back.`);
  }
}

/** @param {Overview} overview @returns {Generator<Notice>} */
function* ofFleet({ minions, demand, timeMs, stoppedTaskTypes }) {
  const noneOnline = minions.every(({ status }) => status !== "ONLINE");
  if (noneOnline) {
    const advice = minions.length === 0 ? "Start one." : "All are drained. Enable one.";
    const tone = demand.some(({ dispatchable }) => dispatchable > 0) ? "bad" : "warn";
    yield notice(tone, null, "No minion takes work", `Nothing is loaded or merged. ${advice}`);
  }
  for (const { minionTag, dispatchable, minions: takers, tables, waitingSinceMs } of noneOnline ? [] : demand) {
    const waited = timeMs - (waitingSinceMs ?? timeMs);
    const waiting = counted(dispatchable, "subtask");
    if (dispatchable > 0 && takers === 0) {
      yield notice("bad", tables, `No minion has the tag ${minionTag}`, `${waiting} cannot start until one does.`);
    } else if (waited > LONG_WAIT_MS) {
      const detail = `${waiting} for ${minionTag}, the oldest for ${duration(waited)}. Add minions or slots.`;
      yield notice("warn", tables, "Work is waiting for slots", detail);
    }
  }
  for (const type of stoppedTaskTypes) {
    yield notice("warn", null, `${type} is stopped`, `None is planned or started until: tamp task resume ${type}`);
  }
}

/** @param {Overview} overview @returns {Generator<Notice>} */
function* ofHeldWork({ held }) {
  for (const reason of new Set(held.map((each) => each.reason))) {
    const work = held.filter((each) => each.reason === reason);
    const total = sum(work, (each) => each.subtasks);
    const types = [...new Set(work.map((each) => each.taskType))].join(", ");
    const title = `${counted(total, "subtask")} of ${types} ${total === 1 ? "is" : "are"} held`;
    yield notice("warn", [...new Set(work.map((each) => each.table))], title, sentence(reason));
  }
}

/** @param {string} code @param {string} reason */
function whyStopped(code, reason) {
  if (code === "ADMINISTRATIVE") return `By an operator${reason ? `: ${reason}` : "."}`;
  // The target has a notice of its own, with the cause.
  return code === "OUTAGE" ? "For an outage. Reading goes on by itself from where it stopped." : sentence(reason);
}

/** @param {string} name @param {StreamSummary} stream @returns {Generator<Notice>} */
function* ofStream(name, stream) {
  for (const { state, reasonCode, reason, partitions } of stream.stopped) {
    const title = `${number(partitions)} of ${counted(stream.partitions, "partition")} ${state.toLowerCase()}`;
    const detail = whyStopped(reasonCode, reason);
    yield notice(state === "HALTED" || reasonCode === "TOPIC_UNREADABLE" ? "bad" : "warn", [name], title, detail);
  }
  if (stream.stopped.length > 0) return;
  for (const error of stream.errors) yield notice("bad", [name], "A topic cannot be read", error);
  if (stream.lag !== null && stream.lag > FAR_BEHIND_OFFSETS) {
    yield notice("warn", [name], "Ingestion is behind", `${number(stream.lag)} offsets are not yet read.`);
  }
}

/** @param {TableSummary} table @param {TypeSummary} type @returns {Generator<Notice>} */
function* ofTaskType(table, { taskType, error, lastFailure, levels, nextRunMs }) {
  const tables = [table.name];
  if (error !== null) yield notice("bad", tables, `${taskType} cannot be planned`, sentence(error));
  if (lastFailure !== null) yield notice("bad", tables, `The latest ${taskType} failed`, lastFailure);
  if (nextRunMs === null && table.running + table.waiting === 0 && levels.some((each) => each.pendingBuckets > 0)) {
    yield notice("warn", tables, `${taskType} has work due, and no schedule`, "It runs only when someone asks.");
  }
  for (const { level, pendingBuckets, delayBuckets } of levels) {
    if (delayBuckets <= FAR_BEHIND_BUCKETS) continue;
    const title = `${taskType} is ${counted(delayBuckets, "bucket")} behind at level ${level}`;
    yield notice("warn", tables, title, `${counted(pendingBuckets, "bucket")} left to do.`);
  }
}

/** @param {TableSummary} table @returns {Generator<Notice>} */
function* ofTable(table) {
  const tables = [table.name];
  if (table.quarantined) {
    yield notice("bad", tables, "Quarantined", "Its subtasks keep crashing minions. Nothing runs until it is retried.");
  }
  if (table.parked > 0) {
    yield notice("bad", tables, `${counted(table.parked, "subtask")} parked after failing`, table.parkedCause ?? "");
  }
  if (table.publishProblem !== null) {
    yield notice("bad", tables, "Readers do not see the latest commits", sentence(table.publishProblem));
  }
  if (table.paused)
    yield notice("warn", tables, "Tasks are paused", "Uploads and streams go on, but nothing is merged.");
  if (table.rows - table.liveRows > Math.max(table.liveRows, MANY_DEAD_ROWS)) {
    yield notice("warn", tables, `${deadShare(table)} of the stored rows are dead`, "Upsert compaction removes them.");
  }
  if (table.stream !== null) yield* ofStream(table.name, table.stream);
  for (const type of table.taskTypes) yield* ofTaskType(table, type);
}

/** The worst first. Tables that have the same trouble share a notice. @param {Overview} overview */
export function noticesOf(overview) {
  const ofTables = overview.tables.flatMap((table) => [...ofTable(table)]);
  /** @type {Map<string, Notice>} */
  const distinct = new Map();
  for (const each of [...ofTargets(overview), ...ofFleet(overview), ...ofHeldWork(overview), ...ofTables]) {
    const key = `${each.title}\n${each.detail}`;
    const earlier = distinct.get(key);
    if (earlier) earlier.tables &&= earlier.tables.concat(each.tables ?? []);
    else distinct.set(key, each);
  }
  return [...distinct.values()].sort((a, b) => Number(b.tone === "bad") - Number(a.tone === "bad"));
}

/** @param {Notice[]} notices @returns {{tone: Tone, title: string}} */
export function verdictOf(notices) {
  if (notices.length === 0) return { tone: "good", title: "Keeping up" };
  return notices.some(({ tone }) => tone === "bad")
    ? { tone: "bad", title: "Not keeping up" }
    : { tone: "warn", title: "Held or behind" };
}
