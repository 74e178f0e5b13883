// Chooses the page, keeps it fresh, and signs in.

import { CHANGED } from "./actions.js";
import { ApiError, call, hasToken, messageOf, setToken } from "./api.js";
import { byId, h, show } from "./dom.js";
import { instant, sentence } from "./format.js";
import { overviewPage } from "./overview_page.js";
import { tablePage } from "./table_page.js";
import { shortName, tasksPage } from "./task_list.js";
import { taskPage } from "./task_page.js";
import { deadEnd, quiet } from "./widgets.js";

const REFRESH_MS = 2000;
const THEME_KEY = "tamp.theme";

const page = byId("page", HTMLElement);
const trouble = byId("trouble", HTMLElement);
const updated = byId("updated", HTMLElement);
const signIn = byId("sign-in", HTMLFormElement);
const signOut = byId("sign-out", HTMLButtonElement);
const tokenField = byId("token", HTMLInputElement);
const tokenError = byId("token-error", HTMLElement);
const theme = byId("theme", HTMLSelectElement);

let round = 0; // Tells the current refresh from those that a later one has overtaken.
let timer = 0;
/** @type {number | null} */
let shownAtMs = null;

/** @param {string} text */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** @returns {{title: string, tab?: string, draw: (overview: Overview) => Child | Promise<Child>}} */
function route() {
  const [kind = "", name = ""] = location.hash.split("/").slice(1).map(decoded);
  if (kind === "") return { title: "Overview", tab: "to-overview", draw: overviewPage };
  if (kind === "tables") return { title: name, draw: (overview) => tablePage(overview, name, page.clientWidth) };
  if (kind === "tasks" && name) return { title: shortName(name), draw: () => taskPage(name) };
  if (kind === "tasks" || kind === "types")
    return { title: "Tasks", tab: "to-tasks", draw: (overview) => tasksPage(overview, name) };
  return { title: "No such page", draw: () => deadEnd("No such page", "the address may be mistyped") };
}

/** @param {string} why */
function askForToken(why) {
  setToken(null);
  for (const part of [page, trouble, updated]) show(part, null);
  shownAtMs = null;
  signOut.hidden = true;
  signIn.hidden = false;
  show(tokenError, why);
  tokenField.focus();
}

/** @param {unknown} error */
function showTrouble(error) {
  if (shownAtMs === null) show(page, null);
  page.classList.add("stale");
  const age = shownAtMs !== null && ` What is below is from ${instant(shownAtMs)}.`;
  const text = h("p", {}, `${sentence(messageOf(error))}. Trying again.`, age);
  show(trouble, h("section", { class: "banner bad" }, h("h2", {}, "The cluster's state is unknown"), text));
}

async function refresh() {
  const own = ++round;
  clearTimeout(timer);
  try {
    /** @type {Overview} */
    const overview = await call("GET", "overview");
    const content = await route().draw(overview);
    if (own !== round) return;
    shownAtMs = overview.timeMs;
    show(page, content);
    show(trouble, null);
    show(updated, `As of ${instant(shownAtMs).slice(11)}`);
    page.classList.remove("stale");
  } catch (error) {
    if (own !== round) return;
    if (error instanceof ApiError && error.status === 401)
      return askForToken(hasToken() ? "That token is not valid." : "");
    showTrouble(error);
  }
  signIn.hidden = true;
  signOut.hidden = !hasToken();
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

function openPage() {
  const { title, tab } = route();
  document.title = `${title} · Tamp`;
  for (const link of document.querySelectorAll("header nav a")) link.ariaCurrent = link.id === tab ? "page" : null;
  shownAtMs = null;
  show(page, quiet("Loading…"));
  refresh();
}

function applyTheme() {
  document.documentElement.dataset.theme = theme.value;
  localStorage.setItem(THEME_KEY, theme.value);
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  const token = tokenField.value.trim();
  // A header takes nothing else.
  if (!/^[!-~]+$/.test(token)) return askForToken("A token has only ASCII characters, and no space.");
  setToken(token);
  signIn.reset();
  refresh();
});
signOut.onclick = () => {
  ++round;
  clearTimeout(timer);
  askForToken("");
};
theme.value = localStorage.getItem(THEME_KEY) ?? "system";
theme.onchange = applyTheme;
addEventListener(CHANGED, refresh);
addEventListener("hashchange", () => {
  openPage();
  page.focus({ preventScroll: true });
  scrollTo(0, 0);
});
document.addEventListener("visibilitychange", () => !document.hidden && signIn.hidden && refresh());
applyTheme();
openPage();
