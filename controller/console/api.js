// Calls the controller that served the page. Paths are relative, so a proxy may put it under a prefix.

const TOKEN_KEY = "tamp.token";
// Longer than a controller waits for an election, so that its own explanation arrives.
const READ_TIMEOUT_MS = 12_000;
const WRITE_TIMEOUT_MS = 60_000;

export class ApiError extends Error {
  /** @param {number} status 0 if there was no reply. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

/** @param {string | null} token */
export function setToken(token) {
  if (token === null) sessionStorage.removeItem(TOKEN_KEY);
  else sessionStorage.setItem(TOKEN_KEY, token);
}

/** A template tag that escapes each value. @param {TemplateStringsArray} parts @param {(string | number)[]} values */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** @param {string} text */
function causeIn(text) {
  try {
    return JSON.parse(text).error;
  } catch {
    return undefined; // A proxy's page.
  }
}

/** @param {string} method @param {string} target @returns {Promise<any>} */
export async function call(method, target) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const headers = { "X-Requested-With": "console", ...(token !== null && { Authorization: `Bearer ${token}` }) };
  const signal = AbortSignal.timeout(method === "GET" ? READ_TIMEOUT_MS : WRITE_TIMEOUT_MS);
  let response, text;
  try {
    response = await fetch(target, { method, headers, signal, cache: "no-store" });
    text = await response.text();
  } catch {
    const silence = signal.aborted ? "the controller does not answer" : "the controller cannot be reached";
    throw new ApiError(0, method === "GET" ? silence : `${silence}, so this may or may not have been done`);
  }
  if (!response.ok) throw new ApiError(response.status, causeIn(text) ?? `the reply was HTTP ${response.status}`);
  return JSON.parse(text);
}

/** For one part of a page, whose failure is shown in its place. @param {string} target @returns {Promise<any>} */
export function getOrError(target) {
  return call("GET", target).catch((error) => new ApiError(error.status ?? 0, messageOf(error)));
}
