import { actionButton } from "./actions.js";
import { path } from "./api.js";
import { h } from "./dom.js";
import { counted, deadShare, duration, keyCount, number, size, streamLag, sum, targetKind } from "./format.js";
import { noticesOf, verdictOf } from "./notices.js";
import { badge, banner, card, grid, quiet, relativeTime, stateBadge, stats, tableLinks } from "./widgets.js";

const MOST_TABLES = 15;

/** @param {Overview} overview */
function figures({ minions, demand, held, tables, timeMs }) {
  const online = minions.filter(({ status }) => status === "ONLINE");
  const drained = minions.length - online.length;
  const oldest = Math.min(...demand.map((each) => each.waitingSinceMs ?? Infinity));
  const heldTotal = sum(held, (each) => each.subtasks);
  const waiting = sum(tables, (table) => table.waiting) - heldTotal;
  return stats([
    ["Minions", number(online.length), drained > 0 ? `and ${number(drained)} drained` : "taking work"],
    [
      "Running",
      number(sum(demand, (each) => each.running)),
      `in ${counted(
        sum(online, (each) => each.slots),
        "slot",
      )}`,
    ],
    [
      "Waiting",
      number(waiting),
      oldest === Infinity ? "for a slot or a turn" : `the oldest for ${duration(timeMs - oldest)}`,
    ],
    ["Held", number(heldTotal), "by an outage or an operator"],
    ["Parked", number(sum(tables, (table) => table.parked)), "failed, awaiting a retry"],
  ]);
}

/** @param {TableSummary[]} tables @param {Notice[]} notices */
function tableList(tables, notices) {
  if (tables.length === 0)
    return quiet("There are no tables yet. Make one with ", h("code", {}, "tamp table create"), ".");
  const rows = tables.map((table) => ({
    ...table,
    verdict: verdictOf(notices.filter((each) => each.tables?.includes(table.name) ?? each.tone === "bad")),
  }));
  const worstFirst = ["bad", "warn", "good"].flatMap((tone) => rows.filter(({ verdict }) => verdict.tone === tone));
  const pending = (/** @type {TableSummary} */ { taskTypes }) => {
    const levels = taskTypes.flatMap((type) => type.levels);
    return levels.length === 0 ? "–" : number(sum(levels, (level) => level.pendingBuckets));
  };
  const list = (/** @type {typeof rows} */ some) =>
    grid(some, (table) => table.name, [
      ["Table", (table) => tableLinks([table.name])],
      ["Status", ({ verdict }) => badge(verdict.tone, verdict.title)],
      ["Segments", (table) => number(table.segments), "number"],
      ["Size", (table) => size(table.bytes), "number"],
      ["Live rows", (table) => number(table.liveRows), "number"],
      ["Dead rows", deadShare, "number"],
      ["Keys", (table) => keyCount(table.keyCount), "number"],
      ["Stream lag", (table) => streamLag(table.stream), "number"],
      ["Buckets due", pending, "number"],
      ["Subtasks", (table) => number(table.running + table.waiting), "number"],
    ]);
  const rest = worstFirst.slice(MOST_TABLES);
  return [
    list(worstFirst.slice(0, MOST_TABLES)),
    rest.length > 0 && h("details", {}, h("summary", {}, counted(rest.length, "more table")), list(rest)),
  ];
}

/** @param {Minion} minion */
function minionButton({ instanceId, status }) {
  const drains = status === "ONLINE";
  return actionButton({
    label: drains ? "Drain" : "Enable",
    on: instanceId,
    method: "PUT",
    target: path`instances/${instanceId}/state?state=${drains ? "drain" : "enable"}`,
    consequence: drains
      ? "It finishes what it has, and gets no more work until it is enabled, even after a restart."
      : undefined,
    done: `${instanceId} is ${drains ? "drained" : "enabled"}.`,
  });
}

/** @param {Minion[]} minions */
function minionList(minions) {
  if (minions.length === 0) return quiet("No minion is running. Start one with ", h("code", {}, "tamp minion"), ".");
  const byName = minions.toSorted((a, b) => a.instanceId.localeCompare(b.instanceId, "en", { numeric: true }));
  return grid(byName, (minion) => minion.instanceId, [
    ["Name", (minion) => h("code", {}, minion.instanceId)],
    ["Status", (minion) => stateBadge(minion.status)],
    ["Tags", (minion) => minion.tags.join(", ")],
    ["Busy", (minion) => `${minion.runningTaskCount} of ${minion.slots}`, "number"],
    ["Action", minionButton, "number"],
  ]);
}

/** @param {Overview} overview */
function targetList({ targets, timeMs }) {
  if (targets.length === 0) return quiet("Nothing is being watched.");
  return grid(targets, (target) => target.category + target.address, [
    ["Kind", (target) => targetKind(target.category)],
    ["Address", (target) => h("code", {}, target.address)],
    ["Status", (target) => stateBadge(target.status)],
    ["Since", (target) => relativeTime(Date.parse(target.since), timeMs)],
    ["Holds", (target) => number(target.heldSubtasks), "number"],
  ]);
}

/** @param {Overview} overview */
export function overviewPage(overview) {
  const notices = noticesOf(overview);
  const { url, epoch } = overview.leader;
  return [
    banner(notices, { allWell: "Nothing is held, failing or far behind.", ofCluster: true }),
    figures(overview),
    card("Tables", tableList(overview.tables, notices)),
    h("div", { class: "pair" }, card("Minions", minionList(overview.minions)), card("Targets", targetList(overview))),
    quiet("The leader is ", h("code", {}, url), `, in epoch ${number(epoch)}.`),
  ];
}
