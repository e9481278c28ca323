// @ts-check
// Everything from the server goes into the page as text nodes, never as markup.

/**
 * @typedef {{at_uptime_seconds: number, queries: number, errors: number}} Rate
 * @typedef {object} Fault
 * @property {string} severity
 * @property {string} object
 * @property {?string} file
 * @property {?number} line
 * @property {string} message
 * @typedef {object} Status
 * @property {string} version
 * @property {number} uptime_seconds
 * @property {string[]} problems
 * @property {boolean} restart_needed
 * @property {string[]} zones
 * @property {number} names
 * @property {number} data_age_seconds
 * @property {{name: string, age_seconds: number, error: ?string, rejected: number}[]} sources
 * @property {Fault[]} faults
 * @property {number} more_faults
 * @property {{address: string, healthy: boolean}[]} upstreams
 * @property {?string} feeder
 * @property {string[]} followers
 * @property {{name: string, address: string}[]} members
 * @property {Rate[]} rates
 * @typedef {object} Explanation
 * @property {{name: string, ttl: number, type: string, data: string}[]} records
 * @property {{object: string, source: string}[]} origins
 * @property {string[]} reasons
 * @property {string[]} similar
 */

const REFRESH_MILLISECONDS = 2500;
const input = /** @type {HTMLInputElement} */ (byId("name"));

/** @param {string} id @returns {HTMLElement} */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} style @param {...(string|Node)} children @returns {HTMLElement} */
function element(tag, style, ...children) {
  const node = document.createElement(tag);
  node.className = style;
  node.append(...children);
  return node;
}

/** @param {string} tag @param {Record<string, string|number>} attributes @param {string} text @returns {SVGElement} */
function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([key, value]) => node.setAttribute(key, String(value)));
  node.append(text);
  return node;
}

/** @param {string[]} headings @param {(string|Node)[][]} rows @returns {HTMLElement} */
function table(headings, rows) {
  if (rows.length === 0) return element("span", "faint", "None");
  const head = element("tr", "", ...headings.map((text) => element("th", "", text)));
  const body = rows.map((row) => element("tr", "", ...row.map((cell) => element("td", "", cell))));
  return element("table", "", head, ...body);
}

/** @param {number} seconds @returns {string} */
function duration(seconds) {
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return `${Math.round(seconds / 3600)} h`;
}

/** @param {string} path @returns {Promise<any>} */
async function load(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(10000) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {"queries"|"errors"} key @param {Rate[]} rates @returns {void} */
function plot(key, rates) {
  const left = 48;
  const right = 476;
  const top = 10;
  const bottom = 108;
  const peak = Math.max(1, ...rates.map((rate) => rate[key]));
  const step = 10 ** Math.floor(Math.log10(peak));
  const ceiling = Math.ceil(peak / step) * step;
  const end = rates.at(-1)?.at_uptime_seconds ?? 0;
  const span = Math.max(60, end - (rates[0]?.at_uptime_seconds ?? 0));
  const points = rates.map((rate) => [
    right - ((end - rate.at_uptime_seconds) / span) * (right - left),
    bottom - (rate[key] / ceiling) * (bottom - top),
  ]);
  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  const levels = [[top, ceiling], [bottom, 0]].flatMap(([y, value]) => [
    shape("line", { x1: left, x2: right, y1: y, y2: y }),
    shape("text", { x: left - 6, y: y + 4, "text-anchor": "end" }, compact.format(value)),
  ]);
  const latest = `now: ${compact.format(rates.at(-1)?.[key] ?? 0)}`;
  byId(key).replaceChildren(
    shape("title", {}, latest),
    ...levels,
    shape("text", { x: left, y: 126 }, `${duration(span)} ago`),
    shape("text", { x: right, y: 126, "text-anchor": "end" }, latest),
    shape("polyline", { points: points.join(" ") }),
  );
}

/** @param {string} text @param {boolean} isGood @returns {void} */
function showState(text, isGood) {
  byId("state").replaceChildren(element("span", isGood ? "good" : "bad", text));
}

/** @param {Status} status @returns {void} */
function showFaults({ faults, more_faults }) {
  const rows = faults.map(({ severity, object, file, line, message }) => [
    element("span", severity === "error" ? "bad" : "", severity),
    object,
    [file, line].filter((part) => part !== null).join(":"),
    message,
  ]);
  const more = more_faults > 0 ? [element("p", "faint", `And ${more_faults} more; see the log.`)] : [];
  byId("faults").replaceChildren(table(["Severity", "Origin", "Where", "Cause"], rows), ...more);
}

/** @param {Status} status @returns {void} */
function showStatus(status) {
  const age = status.data_age_seconds;
  const problems = [...status.problems];
  if (age > 0) problems.push(`The cluster's names were last known to be right ${duration(age)} ago.`);
  if (status.restart_needed) problems.push("A changed setting needs a restart.");
  showState(status.problems.length > 0 ? "not ready" : "ready", status.problems.length === 0);
  byId("problems").replaceChildren(...problems.map((text) => element("li", "", text)));
  byId("summary").textContent =
    `${status.version}, up ${duration(status.uptime_seconds)}, ` +
    `${status.names.toLocaleString("en")} stored names in ${status.zones.join(", ") || "no zone"}`;
  showFaults(status);
  plot("queries", status.rates);
  plot("errors", status.rates);
  const sources = status.sources.map((source) => [
    source.name,
    source.error === null
      ? element("span", "good", "current")
      : element("span", "bad", `${duration(source.age_seconds)} old: ${source.error}`),
    String(source.rejected),
  ]);
  byId("sources").replaceChildren(table(["Source", "Age", "Skipped"], sources));
  const peers = [
    ...status.upstreams.map(({ address, healthy }) => [
      "upstream", address, element("span", healthy ? "good" : "bad", healthy ? "healthy" : "down"),
    ]),
    ...(status.feeder === null ? [] : [["feeder", status.feeder, ""]]),
    ...status.members.map(({ name, address }) => ["gossip member", address, name]),
    ...status.followers.map((address) => ["follower", address, ""]),
  ];
  byId("peers").replaceChildren(table(["Role", "Address", ""], peers));
}

/** @param {Explanation} explanation @returns {HTMLElement[]} */
function describe({ records, origins, reasons, similar }) {
  const lines = records.map((row) => `${row.name} ${row.ttl} IN ${row.type} ${row.data}`);
  return [
    lines.length > 0 ? element("pre", "", lines.join("\n")) : element("p", "bad", "No records here."),
    ...origins.map(({ object, source }) => element("p", "", `From ${object}, by the source ${source}`)),
    ...reasons.map((reason) => element("p", "", `Note: ${reason}`)),
    ...similar.map((name) => {
      const link = element("a", "", name);
      link.setAttribute("href", `#${new URLSearchParams({ name })}`);
      return element("p", "", "Did you mean ", link);
    }),
  ];
}

/** The name is in the address, so that an explanation can be linked to. @returns {Promise<void>} */
async function explain() {
  const asked = location.hash;
  const name = new URLSearchParams(asked.slice(1)).get("name") ?? "";
  input.value = name;
  const parts = name === ""
    ? []
    : await load(`explain?${new URLSearchParams({ name })}`)
      .then(describe, (/** @type {Error} */ error) => [element("p", "bad", error.message)]);
  if (location.hash === asked) byId("explanation").replaceChildren(...parts);
}

/** @returns {Promise<void>} */
async function refresh() {
  await load("status").then(showStatus, () => showState("not answering", false));
  setTimeout(refresh, REFRESH_MILLISECONDS);
}

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  history.pushState(null, "", `#${new URLSearchParams({ name: input.value.trim() })}`);
  explain();
});
addEventListener("hashchange", explain);
explain();
refresh();
