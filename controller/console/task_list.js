import { actionButton } from "./actions.js";
import { getOrError, path } from "./api.js";
import { h } from "./dom.js";
import { duration, number } from "./format.js";
import { card, grid, orError, quiet, relativeTime, stateBadge, tableLinks } from "./widgets.js";

/** @type {Record<string, string>} */
const TRIGGERS = {
  MANUAL_TRIGGER: "Request",
  ADHOC_TRIGGER: "Request",
  CRON_TRIGGER: "Schedule",
  AUTO_TRIGGER: "Tamp",
};

/** "Task_MergeRollupTask_1c9a77e0-…_1772323200000" gives "MergeRollupTask 1c9a77e0". @param {string} name */
export function shortName(name) {
  const [, type, id] = name.split("_");
  return id === undefined ? name : `${type} ${id.slice(0, 8)}`;
}

/** @param {string} name */
export function taskLink(name) {
  return h("a", { href: path`#/tasks/${name}`, title: name }, shortName(name));
}

/** @param {string} name @param {SubtaskCount} count */
export function cancelButton(name, { waiting, running, parked = 0 }) {
  return (
    waiting + running + parked > 0 &&
    actionButton({
      label: "Cancel",
      on: shortName(name),
      method: "POST",
      target: path`tasks/task/${name}/cancel`,
      consequence: "Subtasks that have not completed end, and change nothing. A later run plans their work again.",
      done: `${shortName(name)} is cancelled.`,
    })
  );
}

/** @param {TaskSummary} task */
function completion({ subtaskCount: { completed, total, error, timedOut } }) {
  const bar = h("progress", { value: completed, max: total, "aria-label": "Completed subtasks" });
  const failed = error + timedOut > 0 && h("span", { class: "bad" }, `${number(error + timedOut)} failed`);
  return h("span", { class: "row" }, bar, `${number(completed)} of ${number(total)}`, failed);
}

/** @param {RecentTasks} recent @param {number} nowMs */
export function taskList({ tasks, total }, nowMs) {
  if (tasks.length === 0) return quiet("No task is listed.");
  return [
    grid(tasks, (task) => task.name, [
      ["Task", (task) => taskLink(task.name)],
      ["Tables", (task) => tableLinks(task.tables)],
      ["State", (task) => stateBadge(task.state)],
      ["Subtasks", completion],
      ["By", (task) => TRIGGERS[task.triggeredBy] ?? task.triggeredBy],
      ["Planned", (task) => relativeTime(task.createdMs, Math.max(nowMs, task.createdMs))],
      ["Took", (task) => (task.finishedMs === null ? "–" : duration(task.finishedMs - task.createdMs)), "number"],
      ["Action", (task) => cancelButton(task.name, task.subtaskCount), "number"],
    ]),
    total > tasks.length &&
      quiet(`${number(tasks.length)} of ${number(total)}: unfinished and failed tasks, and then the newest.`),
  ];
}

/** @param {Overview} overview @param {string} taskType Empty for all. */
export async function tasksPage(overview, taskType) {
  const recent = await getOrError(path`tasks/recent?taskType=${taskType}`);
  const types = new Set(overview.tables.flatMap((table) => table.taskTypes.map((type) => type.taskType)));
  const filters = ["", ...[...types].sort()].map((type) =>
    h(
      "a",
      { href: type ? path`#/types/${type}` : "#/tasks", "aria-current": type === taskType && "page" },
      type || "All",
    ),
  );
  return [
    h("div", { class: "row spread" }, h("h1", {}, "Tasks"), h("nav", { "aria-label": "Task types" }, filters)),
    card(
      taskType || "All types",
      orError(recent, (reply) => taskList(reply, overview.timeMs)),
    ),
  ];
}
