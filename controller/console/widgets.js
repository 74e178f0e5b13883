import { ApiError, path } from "./api.js";
import { h } from "./dom.js";
import { duration, instant, number, sentence, words } from "./format.js";
import { verdictOf } from "./notices.js";

const MOST_NOTICES = 6;
const MOST_TABLES_NAMED = 8;

/** @type {Record<string, Tone>} */
const TONES = {
  ONLINE: "good",
  HEALTHY: "good",
  CONSUMING: "good",
  COMPLETED: "good",
  IN_PROGRESS: "busy",
  RUNNING: "busy",
  DRAINED: "warn",
  OFFLINE: "warn",
  HELD: "warn",
  PAUSED: "warn",
  RESUMING: "warn",
  RETRYING: "warn",
  STOPPED: "warn",
  UNHEALTHY: "bad",
  HALTED: "bad",
  FAILED: "bad",
  PARKED: "bad",
  TIMED_OUT: "bad",
};

/** @param {Tone} tone @param {string} text */
export function badge(tone, text) {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {string} state */
export function stateBadge(state) {
  return badge(TONES[state] ?? "quiet", words(state));
}

/** @param {Child[]} children */
export function quiet(...children) {
  return h("p", { class: "quiet" }, children);
}

/** Text of any length that came from elsewhere. @param {Child} text */
export function message(text) {
  return h("span", { class: "message" }, text);
}

/** @param {number} ms @param {number} nowMs */
export function relativeTime(ms, nowMs) {
  return h("time", { title: instant(ms) }, ms > nowMs ? `in ${duration(ms - nowMs)}` : `${duration(nowMs - ms)} ago`);
}

/** @param {string[]} names */
export function tableLinks(names) {
  const links = names.slice(0, MOST_TABLES_NAMED).map((name) => h("a", { href: path`#/tables/${name}` }, name));
  const more = names.length - links.length;
  return [links.map((link, index) => [index > 0 && ", ", link]), more > 0 && ` and ${number(more)} more`];
}

/** @param {string} title @param {Child} content @param {Child} [beside] */
export function card(title, content, beside) {
  const heading = h("div", { class: "row spread" }, h("h2", {}, title), beside);
  return h("section", { "data-key": title, "aria-label": title }, heading, content);
}

/** @template T @param {T | ApiError} reply @param {(value: T) => Child} draw */
export function orError(reply, draw) {
  return reply instanceof ApiError ? h("p", { class: "bad" }, `Not available: ${reply.message}`) : draw(reply);
}

/** @param {[label: string, figure: Child, note?: Child][]} entries */
export function stats(entries) {
  const tiles = entries.map(([label, figure, note]) =>
    h("div", {}, h("dt", {}, label), h("dd", { class: "figure" }, figure), h("dd", { class: "quiet" }, note)),
  );
  return h("dl", { class: "stats", "data-key": "stats" }, tiles);
}

/**
 * @template T
 * @param {T[]} rows
 * @param {(row: T) => string} keyOf
 * @param {[heading: string, cell: (row: T) => Child, kind?: "number"][]} columns
 */
export function grid(rows, keyOf, columns) {
  const head = columns.map(([heading, , kind]) => h("th", { class: kind, scope: "col" }, heading));
  const cells = (/** @type {T} */ row) => columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row)));
  const body = rows.map((row) => h("tr", { "data-key": keyOf(row) }, cells(row)));
  return h("div", { class: "scrolls" }, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/** @param {Notice[]} notices @param {boolean} namesTables */
function noticeList(notices, namesTables) {
  const items = notices.map(({ tone, tables, title, detail }) => {
    const named = namesTables && tables !== null && tables.length > 0 && [tableLinks(tables), ": "];
    return h("li", {}, named, h("strong", { class: tone }, title), message(detail));
  });
  return h("ul", { class: "notices" }, items);
}

/** @param {Notice[]} notices @param {{allWell: string, ofCluster: boolean}} options */
export function banner(notices, { allWell, ofCluster }) {
  const { tone, title } = verdictOf(notices);
  const rest = notices.slice(MOST_NOTICES);
  return h(
    "section",
    { class: `banner ${tone}`, "data-key": "banner", "aria-label": "Status" },
    h(ofCluster ? "h1" : "h2", { "aria-live": "polite" }, title),
    notices.length === 0 ? h("p", {}, allWell) : noticeList(notices.slice(0, MOST_NOTICES), ofCluster),
    rest.length > 0 && h("details", {}, h("summary", {}, `${rest.length} more`), noticeList(rest, ofCluster)),
  );
}

/** In place of a page. @param {string} title @param {string} cause */
export function deadEnd(title, cause) {
  const back = h("a", { href: "#/" }, "Back to the overview");
  return h("section", {}, h("h1", {}, title), message(sentence(cause)), h("p", {}, back));
}
