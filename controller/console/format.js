/** @param {number} value */
export function number(value) {
  return value.toLocaleString("en-US");
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @template T @param {T[]} items @param {(item: T) => number} valueOf */
export function sum(items, valueOf) {
  return items.reduce((total, item) => total + valueOf(item), 0);
}

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const value = bytes / 1024 ** power;
  return `${Number(value.toFixed(value < 10 ? 1 : 0))} ${units[power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.round(Math.abs(ms) / 1000);
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${number(Math.round(seconds / 86_400))} days`;
}

/** Such as "2026-03-10 12:00:00 UTC". @param {number} ms */
export function instant(ms) {
  const date = new Date(ms);
  return Number.isNaN(date.getTime()) ? `${ms} ms` : date.toISOString().replace("T", " ").replace(/\..*/, " UTC");
}

/** "IN_PROGRESS" gives "In progress". @param {string} code */
export function words(code) {
  return sentence(code.toLowerCase().replaceAll("_", " "));
}

/** @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** The share of stored rows that are superseded or deleted. @param {{rows: number, liveRows: number}} table */
export function deadShare({ rows, liveRows }) {
  const percent = rows === 0 ? 0 : (100 * (rows - liveRows)) / rows;
  return percent > 0 && percent < 1 ? "<1%" : `${Math.floor(percent)}%`;
}

/** @param {number | null} count */
export function keyCount(count) {
  if (count === null) return "–";
  return count < 0 ? "Not counted" : number(count);
}

/** @param {StreamSummary | null} stream */
export function streamLag(stream) {
  if (stream === null) return "–";
  // While the leader cannot see the topic, its last figure says nothing.
  return stream.lag === null || stream.errors.length > 0 ? "Unknown" : number(stream.lag);
}

/** @param {string} category */
export function targetKind(category) {
  return { BROKER: "Kafka", METADATA_SERVICE: "Metastore", DEEP_STORE: "Deep store" }[category] ?? words(category);
}
