// Draws a table's segments: time across, size upwards, and a colour for each merge level.

import { h, svg } from "./dom.js";
import { counted, deadShare, duration, instant, size, sum } from "./format.js";
import { quiet } from "./widgets.js";

const HEIGHT = 250;
const [LEFT, RIGHT, TOP, BOTTOM] = [60, 14, 26, 26];
const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const TICK_STEPS = [
  MINUTE,
  5 * MINUTE,
  15 * MINUTE,
  HOUR,
  3 * HOUR,
  6 * HOUR,
  12 * HOUR,
  DAY,
  2 * DAY,
  7 * DAY,
  14 * DAY,
];
const COLOURS = 5;
// An edge that is further from the rows than this many times their span would squeeze them into a corner.
const NEAR = 2;
const GUTTER = 28;

/** @param {Mark} mark */
function meanSize(mark) {
  return Math.max(mark.bytes / mark.segments, 1);
}

/** @param {Timeline} timeline @param {number} width */
function scalesOf({ marks, retentionEdgeMs: edge, timeMs }, width) {
  const oldest = Math.min(...marks.map((mark) => mark.startTimeMs));
  const newest = Math.max(...marks.map((mark) => mark.endTimeMs));
  const span = Math.max(newest - oldest, 10 * MINUTE);
  const edgeIsFar = edge !== null && oldest - edge > NEAR * span;
  const shown = [oldest, newest, ...(edge === null || edgeIsFar ? [] : [edge])];
  if (Math.abs(timeMs - newest) <= NEAR * span) shown.push(timeMs);
  const margin = Math.max(Math.max(...shown) - Math.min(...shown), span) * 0.03;
  const [from, to] = [Math.min(...shown) - margin, Math.max(...shown) + margin];
  const left = LEFT + (edgeIsFar ? GUTTER : 0);
  const powers = marks.map((mark) => Math.log2(meanSize(mark)));
  const [low, high] = [Math.floor(Math.min(...powers) - 0.3), Math.ceil(Math.max(...powers) + 0.3)];
  return {
    from,
    to,
    low,
    high,
    edgeIsFar,
    oldest,
    width,
    x: (/** @type {number} */ ms) => Math.round(left + ((ms - from) / (to - from)) * (width - left - RIGHT)),
    y: (/** @type {number} */ power) => Math.round(TOP + ((high - power) / (high - low)) * (HEIGHT - TOP - BOTTOM)),
  };
}

/** @typedef {ReturnType<typeof scalesOf>} Scales */

/** @param {Scales} scales */
function axes({ from, to, low, high, width, x, y }) {
  const parts = [];
  for (let power = low; power <= high; power += Math.ceil((high - low) / 6)) {
    parts.push(svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(power), y2: y(power) }));
    parts.push(svg("text", { x: LEFT - 8, y: y(power) + 4, "text-anchor": "end" }, size(2 ** power)));
  }
  const least = (to - from) / Math.max((width - LEFT) / 110, 2);
  const step = TICK_STEPS.find((each) => each >= least) ?? Math.ceil(least / (30 * DAY)) * 30 * DAY;
  for (let ms = Math.ceil(from / step) * step; ms <= to; ms += step) {
    const label = ms % DAY === 0 ? instant(ms).slice(0, 10) : instant(ms).slice(step < HOUR ? 11 : 5, 16);
    parts.push(svg("line", { class: "grid", x1: x(ms), x2: x(ms), y1: TOP, y2: HEIGHT - BOTTOM + 4 }));
    if (x(ms) < width - 36) parts.push(svg("text", { x: x(ms), y: HEIGHT - 7, "text-anchor": "middle" }, label));
  }
  return parts;
}

/** @param {Timeline} timeline @param {Scales} scales */
function edges({ retentionEdgeMs: edge, timeMs }, { from, to, x, edgeIsFar, oldest, width }) {
  const parts = [];
  const upright = (/** @type {string} */ kind, /** @type {number} */ at) =>
    svg("line", { class: kind, x1: at, x2: at, y1: TOP - 6, y2: HEIGHT - BOTTOM });
  if (timeMs >= from && timeMs <= to) {
    parts.push(upright("now", x(timeMs)), svg("text", { x: x(timeMs), y: 14, "text-anchor": "end" }, "Now"));
  }
  if (edge === null) return parts;
  const at = edgeIsFar ? LEFT + GUTTER / 2 : x(edge);
  const label = edgeIsFar ? `← Retention edge, ${duration(oldest - edge)} before the oldest row` : "Retention edge";
  return [
    ...parts,
    svg("rect", { class: "expired", x: LEFT, y: TOP, width: Math.max(at - LEFT, 0), height: HEIGHT - TOP - BOTTOM }),
    upright("edge", at),
    svg("text", { class: "edge", x: at, y: 14, "text-anchor": at > width / 2 ? "end" : "start" }, label),
  ];
}

/** @param {Mark} mark */
function describe(mark) {
  const time = mark.datedByCreation
    ? `No time of its own; made ${instant(mark.startTimeMs)}`
    : `${instant(mark.startTimeMs)} to ${instant(mark.endTimeMs)}`;
  const name = mark.segments === 1 ? mark.name : counted(mark.segments, "segment");
  return `${name}\n${time}\n${size(mark.bytes)}, ${counted(mark.rows, "row")}, ${deadShare(mark)} dead`;
}

/** @param {Timeline} timeline @param {string[]} configuredLevels Shortest first. @param {number} width */
export function timelineChart(timeline, configuredLevels, width) {
  const { marks, retentionEdgeMs: edge } = timeline;
  if (marks.length === 0) return quiet("This table has no segments yet.");
  const scales = scalesOf(timeline, width);
  const levels = [...new Set([null, ...configuredLevels, ...marks.map((mark) => mark.mergeLevel)])];
  const colour = (/** @type {string | null} */ level) => `level-${Math.min(levels.indexOf(level), COLOURS - 1)}`;
  const bars = marks.map((mark) => {
    const [x, y] = [scales.x(mark.startTimeMs), scales.y(Math.log2(meanSize(mark))) - 5];
    const shape = { x, y, width: Math.max(scales.x(mark.endTimeMs) - x, 5), height: 10, rx: 2 };
    return svg("rect", { class: `mark ${colour(mark.mergeLevel)}`, ...shape }, svg("title", {}, describe(mark)));
  });
  const legend = levels.map((level) => {
    const own = marks.filter((mark) => mark.mergeLevel === level);
    const totals = `${counted(
      sum(own, (mark) => mark.segments),
      "segment",
    )}, ${size(sum(own, (mark) => mark.bytes))}`;
    const swatch = h("span", { class: `swatch ${colour(level)}` });
    return (
      own.length > 0 &&
      h("li", { class: "row" }, swatch, level === null ? "Not merged" : `Level ${level}`, quiet(totals))
    );
  });
  const undated = sum(marks, (mark) => (mark.datedByCreation ? mark.segments : 0));
  const frame = {
    class: "timeline",
    viewBox: `0 0 ${width} ${HEIGHT}`,
    role: "img",
    "aria-label": "Segments by time and size",
  };
  return [
    svg("svg", frame, svg("g", {}, axes(scales)), svg("g", {}, edges(timeline, scales)), svg("g", {}, bars)),
    h("ul", { class: "legend row" }, legend),
    quiet(
      "Times are UTC. ",
      edge === null ? "The table has no retention." : `Segments that end before ${instant(edge).slice(0, 16)} expire.`,
      undated > 0 && ` Drawn at the time of their making, for want of a time: ${counted(undated, "segment")}.`,
    ),
  ];
}
