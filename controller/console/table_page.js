import { actionButton } from "./actions.js";
import { getOrError, path } from "./api.js";
import { h } from "./dom.js";
import { dryRunCard } from "./dry_run.js";
import { counted, deadShare, keyCount, number, size, streamLag } from "./format.js";
import { noticesOf } from "./notices.js";
import { taskLink, taskList } from "./task_list.js";
import { timelineChart } from "./timeline.js";
import {
  badge,
  banner,
  card,
  deadEnd,
  grid,
  message,
  orError,
  quiet,
  relativeTime,
  stateBadge,
  stats,
} from "./widgets.js";

const LISTED_TASKS = 10;
const CARD_MARGINS = 66;

/** @param {string} label @param {string} target @param {string} [done] */
function post(label, target, done) {
  return actionButton({ label, method: "POST", target, done });
}

/** @param {TableSummary} table */
function heading({ name, paused, parked, quarantined, onHold, stream }) {
  const streamStopped = stream !== null && (stream.paused || stream.stopped.some(({ state }) => state === "HALTED"));
  const buttons = [
    paused
      ? post("Resume tasks", path`tables/${name}/resumeTasks`)
      : post("Pause tasks", path`tables/${name}/pauseTasks`),
    stream !== null &&
      (streamStopped
        ? post("Resume stream", path`tables/${name}/resumeConsumption`, `${name} is being read again.`)
        : post("Pause stream", path`tables/${name}/pauseConsumption`, `${name} is no longer being read.`)),
    (parked > 0 || quarantined) && post("Retry parked", path`tasks/retry?tableName=${name}`),
  ];
  const title = h("div", { class: "row" }, h("h1", {}, name), onHold && badge("warn", "On hold: nothing expires"));
  return h("div", { class: "row spread", "data-key": "heading" }, title, h("div", { class: "row" }, buttons));
}

/** @param {TableSummary} table */
function figures(table) {
  return stats([
    ["Segments", number(table.segments), size(table.bytes)],
    ["Live rows", number(table.liveRows), `of ${number(table.rows)} stored`],
    ["Dead rows", deadShare(table), "superseded or deleted"],
    ["Keys", keyCount(table.keyCount), table.keyCount === null ? "no primary key" : "distinct and live"],
    [
      "Stream lag",
      streamLag(table.stream),
      table.stream ? `in offsets, over ${counted(table.stream.partitions, "partition")}` : "no stream",
    ],
  ]);
}

/** @param {string} table @param {string} taskType */
function scheduleButton(table, taskType) {
  const done = (/** @type {Record<string, string>} */ reply) => {
    const refusal = reply.schedulingErrors || reply.generationErrors;
    if (refusal) throw new Error(refusal);
    const [task] = (reply[taskType] ?? "").split(",");
    return task ? ["Scheduled ", taskLink(task), "."] : "There is nothing to do now. The dry run says why.";
  };
  const target = path`tasks/schedule?tableName=${table}&taskType=${taskType}`;
  return actionButton({ label: "Schedule", on: taskType, method: "POST", target, done });
}

/** @param {TableSummary} table @param {number} nowMs */
function typeList({ name, taskTypes }, nowMs) {
  if (taskTypes.length === 0) return quiet("The table's config lists no task, so nothing merges or compacts it.");
  const time = (/** @type {number | null} */ ms) => (ms === null ? "–" : relativeTime(ms, nowMs));
  const due = (/** @type {TypeSummary} */ { levels }) =>
    levels.map(({ level, pendingBuckets }) => `${level}: ${number(pendingBuckets)}`).join(", ") || "–";
  return grid(taskTypes, (type) => type.taskType, [
    ["Task type", (type) => type.taskType],
    ["Buckets due", due],
    ["Last completed", (type) => time(type.lastCompletedMs)],
    ["Next scheduled", (type) => time(type.nextRunMs)],
    ["Action", (type) => scheduleButton(name, type.taskType), "number"],
  ]);
}

/** @param {{partitions: Partition[], errors: string[]}} status */
function partitionList({ partitions, errors }) {
  if (partitions.length === 0) return quiet("No partition has been seen yet.");
  const known = (/** @type {number | null} */ value) => (value === null ? "Unknown" : number(value));
  return grid(partitions, (each) => `${each.partition} ${each.topic}`, [
    ["Partition", (each) => `${each.topic}-${each.partition}`],
    ["State", (each) => stateBadge(each.state)],
    ["Next offset", (each) => known(each.nextOffset), "number"],
    ["Lag", (each) => known(errors.some((error) => error.startsWith(`${each.topic}: `)) ? null : each.lag), "number"],
    ["Dead letters", (each) => number(each.deadLetters), "number"],
    ["Reason", (each) => message(each.reason)],
  ]);
}

/** @param {Overview} overview @param {string} name @param {number} width */
export async function tablePage(overview, name, width) {
  const table = overview.tables.find((each) => each.name === name);
  if (table === undefined) return deadEnd("No such table", `the cluster has no table named ${name}`);
  const [timeline, tasks, stream, dryRun] = await Promise.all([
    getOrError(path`tables/${name}/timeline`),
    getOrError(path`tasks/recent?tableName=${name}&limit=${LISTED_TASKS}`),
    table.stream && getOrError(path`tables/${name}/pauseStatus`),
    dryRunCard(table, overview.timeMs),
  ]);
  const notices = noticesOf(overview).filter(({ tables }) => tables?.includes(name) ?? true);
  const levels = table.taskTypes.flatMap((type) => type.levels.map(({ level }) => level));
  return [
    heading(table),
    notices.length > 0 && banner(notices, { allWell: "", ofCluster: false }),
    figures(table),
    card(
      "Segments",
      orError(timeline, (reply) => timelineChart(reply, levels, width - CARD_MARGINS)),
    ),
    stream && card("Stream", orError(stream, partitionList)),
    card("Task types", typeList(table, overview.timeMs)),
    dryRun,
    card(
      "Tasks",
      orError(tasks, (reply) => taskList(reply, overview.timeMs)),
    ),
  ];
}
