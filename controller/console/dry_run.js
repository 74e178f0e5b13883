// What a scheduling run would do now, and why it would leave the rest.

import { CHANGED } from "./actions.js";
import { ApiError, getOrError, path } from "./api.js";
import { h } from "./dom.js";
import { counted, number, sentence, sum, words } from "./format.js";
import { card, grid, message, orError, quiet, relativeTime } from "./widgets.js";

// Planning a larger table is too much work for the leader to do at each refresh.
const MOST_SEGMENTS_LIVE = 2000;
const MOST_LISTED = 50;

/** @type {{table: string, timeMs: number, plan: Plan} | null} */
let latest = null;
addEventListener(CHANGED, () => (latest = null));

/** @param {Child[]} items @param {string} summary */
function foldedList(items, summary) {
  const more = items.length - MOST_LISTED;
  const list = h(
    "ul",
    {},
    items.slice(0, MOST_LISTED).map((item) => h("li", {}, item)),
  );
  return h("details", {}, h("summary", {}, summary), list, more > 0 && quiet(`and ${number(more)} more`));
}

/** @param {Plan} plan */
function outcomes({ subtasks, spent, skipped }) {
  const rewrites = [...Map.groupBy(subtasks, (each) => each.taskType)].map(([taskType, planned]) => ({
    taskType,
    outcome: h("strong", {}, `Would run ${counted(planned.length, "subtask")}`),
    key: "run",
    segments: sum(planned, (each) => (each.files ?? each.segments).length),
    details:
      planned.some((each) => each.segments.length > 0) &&
      foldedList(
        planned.map((each) => `${counted(each.segments.length, "segment")}, ${counted(each.rows, "row")}`),
        `${counted(
          sum(planned, (each) => each.rows),
          "row",
        )} in all`,
      ),
  }));
  const removals = [...Map.groupBy(spent, (each) => each.taskType)].map(([taskType, segments]) => ({
    taskType,
    outcome: h("strong", {}, "Would remove"),
    key: "remove",
    segments: segments.length,
    details: foldedList(
      segments.map((each) => h("code", {}, each.segment)),
      "Every row is superseded",
    ),
  }));
  const skips = [...Map.groupBy(skipped, (each) => `${each.taskType} ${each.reason}`).values()].map((group) => {
    const [{ taskType, reason, detail }] = group;
    const items = group.map((each) => [h("code", {}, each.segment), `: ${each.detail}`]);
    const summary = group.every((each) => each.detail === detail) ? sentence(detail) : `For example: ${detail}`;
    return {
      taskType,
      outcome: words(reason),
      key: reason,
      segments: group.length,
      details: foldedList(items, summary),
    };
  });
  return [...rewrites, ...removals, ...skips];
}

/** @param {Plan} plan */
function planView(plan) {
  const rows = outcomes(plan);
  return [
    plan.warnings.map((warning) => h("p", { class: "warn" }, message(warning))),
    rows.length === 0
      ? quiet("A run would find nothing to do.")
      : grid(rows, (row) => `${row.taskType} ${row.key}`, [
          ["Task type", (row) => row.taskType],
          ["Outcome", (row) => row.outcome],
          ["Segments", (row) => number(row.segments), "number"],
          ["Details", (row) => message(row.details)],
        ]),
  ];
}

/** Such a plan costs a listing, which on S3 is billed. @param {Plan} plan */
function listsFolders({ subtasks, skipped }) {
  return subtasks.some((each) => each.files) || skipped.some((each) => each.segment.includes("/"));
}

/** @param {TableSummary} table @param {number} nowMs */
export async function dryRunCard(table, nowMs) {
  const live = table.segments <= MOST_SEGMENTS_LIVE && !(latest?.table === table.name && listsFolders(latest.plan));
  const kept = !live && latest?.table === table.name ? latest : null;
  /** @type {Plan | ApiError} */
  const plan = kept?.plan ?? (await getOrError(path`tables/${table.name}/plan`));
  if (kept === null && !(plan instanceof ApiError)) latest = { table: table.name, timeMs: nowMs, plan };
  const again = h("button", { type: "button", onclick: () => dispatchEvent(new Event(CHANGED)) }, "Run again");
  const age = h("span", { class: "row" }, relativeTime(kept?.timeMs ?? nowMs, nowMs), again);
  return card("Dry run", orError(plan, planView), !live && age);
}
