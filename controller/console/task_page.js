import { actionButton } from "./actions.js";
import { ApiError, getOrError, path } from "./api.js";
import { h } from "./dom.js";
import { counted, number, size } from "./format.js";
import { cancelButton, shortName } from "./task_list.js";
import { card, deadEnd, grid, message, quiet, stateBadge, stats, tableLinks } from "./widgets.js";

const LISTED_SUBTASKS = 100;

/** @param {Subtask} subtask */
function stateOf({ state, held, parked, attempts }) {
  if (parked) return "PARKED";
  if (held) return "HELD";
  if (state === undefined) return attempts > 0 ? "RETRYING" : "WAITING";
  return { TASK_ERROR: "FAILED", TASK_ABORTED: "ABORTED" }[state] ?? state;
}

/** @param {Progress[string] | undefined} reported */
function progressView(reported) {
  const latest = Array.isArray(reported) ? reported.at(-1) : undefined;
  if (latest === undefined) return quiet(typeof reported === "string" ? reported : "Starting");
  const { stage, done, total } = latest;
  const bar = h("progress", { value: total > 0 && done, max: total > 0 && total, "aria-label": stage });
  return h("span", { class: "row" }, bar, total > 0 ? `${stage}: ${number(done)} of ${number(total)}` : stage);
}

/** @param {Subtask} subtask @param {Progress | ApiError} progress */
function details(subtask, progress) {
  const { taskId, state, held, info, crashes, memoryBytes } = subtask;
  const running = state === "RUNNING";
  const said = held ?? (state === "COMPLETED" ? undefined : info);
  return [
    running && progressView(progress instanceof ApiError ? progress.message : progress[taskId]),
    said && message(running ? `The attempt before: ${said}` : said),
    crashes !== undefined &&
      quiet(`Lost ${counted(crashes, "minion")}`, memoryBytes !== undefined && `, at ${size(memoryBytes)} in use`),
  ];
}

/** @param {string} name */
export async function taskPage(name) {
  const target = path`tasks/task/${name}/debug?limit=${LISTED_SUBTASKS}`;
  /** @type {TaskDetails | ApiError} */
  let task = await getOrError(`${target}&verbosity=1`);
  // Completed subtasks must not crowd out the others.
  if (!(task instanceof ApiError) && task.omittedSubtasks && task.taskState !== "COMPLETED")
    task = await getOrError(target);
  if (task instanceof ApiError) {
    if (task.status !== 404) throw task;
    return deadEnd("No such task", `${task.message}. Finished tasks stay listed only for a while.`);
  }
  const { subtaskCount: count, subtaskInfos: subtasks } = task;
  const running = subtasks.filter(({ state }) => state === "RUNNING").map(({ taskId }) => taskId);
  const progress =
    running.length > 0 ? await getOrError(path`tasks/subtask/${name}/progress?subtaskNames=${running.join(",")}`) : {};
  const retry =
    count.parked !== undefined &&
    actionButton({ label: "Retry parked", method: "POST", target: path`tasks/retry?taskName=${name}` });
  const title = h("div", { class: "row" }, h("h1", {}, shortName(name)), stateBadge(task.taskState));
  const list = grid(subtasks, (subtask) => subtask.taskId, [
    ["No.", (subtask) => subtask.taskId.split("_").at(-1)],
    ["Table", (subtask) => tableLinks([subtask.taskConfig.tableName])],
    ["State", (subtask) => stateBadge(stateOf(subtask))],
    ["Attempts", (subtask) => subtask.attempts, "number"],
    ["Minion", (subtask) => h("code", {}, subtask.participant ?? "–")],
    ["Progress or cause", (subtask) => details(subtask, progress)],
  ]);
  return [
    h("div", { class: "row spread" }, title, h("div", { class: "row" }, retry, cancelButton(name, count))),
    quiet(h("code", {}, name), `, planned at ${task.startTime}`),
    stats([
      ["Completed", number(count.completed), `of ${counted(count.total, "subtask")}`],
      ["Running", number(count.running)],
      ["Waiting", number(count.waiting)],
      ["Failed", number(count.error + count.timedOut), count.parked !== undefined && `${number(count.parked)} parked`],
      ["Cancelled or dropped", number(count.aborted + count.dropped)],
    ]),
    card("Subtasks", [
      list,
      subtasks.length < count.total && quiet(`${number(count.total - subtasks.length)} more are not listed.`),
    ]),
  ];
}
