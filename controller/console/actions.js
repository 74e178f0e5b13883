// Buttons that change something.

import { call, messageOf } from "./api.js";
import { byId, h, show } from "./dom.js";
import { sentence } from "./format.js";
import { message } from "./widgets.js";

export const CHANGED = "tamp-changed";
const SUCCESS_SHOWN_MS = 8000;

const outcome = byId("outcome", HTMLElement);
const dialog = byId("confirm", HTMLDialogElement);
/** @type {Set<string>} */
const underWay = new Set();
let outcomeTimer = 0;

/** An error stays until it is dismissed. @param {Child} text @param {boolean} failed */
function tell(text, failed) {
  const dismiss = () => show(outcome, null);
  const close = h("button", { type: "button", onclick: dismiss }, "Dismiss");
  show(outcome, h("section", { class: failed && "bad" }, h("div", { class: "row" }, message(text), close)));
  clearTimeout(outcomeTimer);
  if (!failed) outcomeTimer = setTimeout(dismiss, SUCCESS_SHOWN_MS);
}

/** @param {string} name @param {string} consequence @returns {Promise<boolean>} */
function confirmed(name, consequence) {
  const choice = (/** @type {string} */ label, /** @type {string} */ answer) =>
    h("button", { type: "button", class: answer && "primary", onclick: () => dialog.close(answer) }, label);
  const choices = h("div", { class: "row" }, choice("Go back", ""), choice("Confirm", "yes"));
  show(dialog, [h("h2", { id: "question" }, `${name}?`), h("p", {}, consequence), choices]);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {string} [on] What it acts on, where the label does not say.
 * @property {string} method
 * @property {string} target
 * @property {string} [consequence] If given, the user is asked first.
 * @property {string | ((reply: any) => Child)} [done] By default, the reply's own words. It may throw.
 */

/** @param {string} name @param {Action} action */
async function perform(name, { method, target, consequence, done }) {
  if (underWay.has(target) || (consequence && !(await confirmed(name, consequence)))) return;
  underWay.add(target);
  try {
    const reply = await call(method, target);
    tell(typeof done === "function" ? done(reply) : (done ?? reply.status), false);
  } catch (error) {
    tell(`${name} failed. ${sentence(messageOf(error))}`, true);
  }
  underWay.delete(target);
  dispatchEvent(new Event(CHANGED));
}

/** @param {Action} action */
export function actionButton(action) {
  const name = action.on ? `${action.label} ${action.on}` : action.label;
  return h("button", { type: "button", "aria-label": name, onclick: () => perform(name, action) }, action.label);
}
