// The address is `#fingerprint/step`, so a link to a step outlives the report. The other sources follow the path.

const search = document.getElementById("search");
const list = document.getElementById("findings");
const main = document.querySelector("main");
const sourcePane = document.getElementById("source");
const CONTEXT = 200;
const MOST_INDENTS = 6;
const MOST_NAMES = 3;

// Findings come the worst first, and routes are numbered in that order, so a group stands where its worst one would.
data.findings.sort((one, other) => one.route - other.route);
for (const finding of data.findings) {
  finding.stops = [...finding.path, ...finding.others].map((index) => data.steps[index]);
  finding.sink = finding.stops[finding.path.length - 1];
  finding.caller = data.steps[finding.caller];
  const places = [finding.sink, finding.caller].filter(Boolean).map(where);
  finding.text = [finding.rule, finding.message, ...places].join(" ").toLowerCase();
}

const filters = [
  filter("severity", "Severity", "Any severity", data.severities),
  filter("kind", "Source kind", "Any source", data.kinds),
  filter("rule", "Rule", "Any rule", [...new Set(data.findings.map((finding) => finding.rule))].sort()),
];
const folded = new Set();
let matching = data.findings;
let shown = null;
let position = 0;

function place(step) {
  return [data.files[step.file] ?? "(no line)", step.line].filter(Boolean).join(":");
}

function where(step) {
  return place(step) + (step.function ? ` in ${step.function}` : "");
}

function address(finding, index = 0) {
  return `#${finding.id}/${index + 1}`;
}

/** Messages put names between backticks. */
function prose(message) {
  return message.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
}

function badge(text, level = "") {
  return [element("span", { className: `badge ${level}` }, text), " "];
}

/** A menu of the values that findings have under `key`. */
function filter(key, ariaLabel, any, values) {
  const options = values.map((value) => {
    const count = data.findings.filter((finding) => finding[key] === value).length;
    return count && element("option", { value }, `${value} (${count.toLocaleString("en")})`);
  });
  return element("select", { key, ariaLabel, onchange: onFilter }, element("option", { value: "" }, any), options);
}

function onFilter() {
  drawList();
  if (matching.length && !matching.includes(shown)) go(address(matching[0]));
}

function drawList() {
  const words = search.value.toLowerCase().split(/\s+/);
  matching = data.findings.filter(
    (finding) =>
      filters.every((menu) => !menu.value || finding[menu.key] === menu.value) &&
      words.every((word) => finding.text.includes(word)),
  );
  const groups = new Map(matching.map((finding) => [finding.route, []]));
  for (const finding of matching) groups.get(finding.route).push(finding);
  const routes = groups.size < matching.length ? ` on ${counted(groups.size, "route")}` : "";
  document.getElementById("matches").textContent = counted(matching.length, "finding") + routes;
  matching = matching.filter((finding) => !folded.has(finding.route) || finding === groups.get(finding.route)[0]);
  const entry = (finding) => listEntry(finding, groups.get(finding.route));
  list.replaceChildren(growingList(matching, entry, Math.max(200, matching.indexOf(shown) + 50)));
  markCurrent(list, (link) => link.finding === shown);
}

function muted(text) {
  return element("span", { className: "muted" }, text);
}

/** A click folds the group to its first finding. */
function groupHeading(group) {
  const { route, stops } = group[0];
  const names = data.routes[route].filter(Boolean);
  const through = names.length > MOST_NAMES ? ["…", ...names.slice(-MOST_NAMES)] : names;
  function onclick() {
    const top = list.scrollTop;
    if (!folded.delete(route)) folded.add(route);
    drawList();
    list.scrollTop = top;
    [...list.querySelectorAll("h2 button")].find((each) => each.route === route)?.focus();
  }
  const button = element(
    "button",
    { type: "button", ariaExpanded: `${!folded.has(route)}`, route, onclick },
    `${counted(group.length, "finding")} on one route`,
    muted(`from ${where(stops[0])}`),
    names.length && muted(`through ${through.join(" → ")}`),
  );
  return element("h2", {}, button);
}

function listEntry(finding, group) {
  const link = element(
    "a",
    { href: address(finding), finding },
    badge(finding.severity, finding.severity),
    finding.rule,
    muted(where(finding.sink)),
    finding.caller && muted(`called from ${where(finding.caller)}`),
  );
  if (group.length === 1) return link;
  return element("div", { className: "grouped" }, finding === group[0] && groupHeading(group), link);
}

function markCurrent(parent, isCurrent) {
  parent.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const link = [...parent.querySelectorAll("a")].find(isCurrent);
  link?.setAttribute("aria-current", "true");
  link?.scrollIntoView({ block: "nearest" });
  return link;
}

function drawFinding(finding) {
  const count = finding.path.length;
  const base = finding.stops.reduce((least, step) => Math.min(least, step.depth), 0);
  const items = finding.stops.map((step, index) => {
    const text = data.lines[step.file]?.[step.line];
    const link = element(
      "a",
      { href: address(finding, index), index, className: step.guessed ? "guessed" : "" },
      element("b", {}, index < count && `${index + 1}. `, prose(step.message), " ", step.guessed && badge("guessed", "warning")),
      element("span", { className: "muted" }, where(step)),
      text && sourceLine(text, step.word?.[0] ?? null),
    );
    if (index < count) link.style.marginLeft = `${0.7 * Math.min(step.depth - base, MOST_INDENTS)}rem`;
    return element("li", {}, link);
  });
  const button = (id, label, by) => element("button", { id, type: "button", onclick: () => moveAlong(by) }, label);
  const badges = [finding.rule, `${finding.kind} input`, finding.cwe && `CWE-${finding.cwe}`].filter(Boolean);
  main.replaceChildren(
    element("h1", {}, prose(finding.message)),
    element("p", {}, badge(finding.severity, finding.severity), badges.flatMap((text) => badge(text))),
    finding.caller ? element("p", {}, `For the call at ${where(finding.caller)}.`) : "",
    element("div", { className: "controls" }, button("previous", "Previous step", -1), button("next", "Next step", 1)),
    element("p", { className: "muted" }, "Keys: ← and → for steps, p and n for findings."),
    element("ol", { className: "steps", ariaLabel: "Path" }, items.slice(0, count)),
  );
  if (items.length > count) {
    const others = element("ul", { className: "steps", ariaLabel: "Other sources" }, items.slice(count));
    main.append(element("h2", {}, "Input also comes from"), others);
    const rest = finding.sourceCount - 1 - finding.others.length;
    if (rest > 0) main.append(element("p", { className: "muted" }, `And ${rest.toLocaleString("en")} more.`));
  }
  main.scrollTop = 0;
}

function drawSource(finding, step) {
  const heading = element("h2", { className: "name" }, where(step));
  const lines = data.lines[step.file];
  if (lines?.[step.line] === undefined) {
    const cause = step.line ? "This line could not be read when the report was made." : "This step has no source line.";
    sourcePane.replaceChildren(heading, element("p", { className: "muted" }, cause));
    return;
  }
  const stopsAt = {};
  finding.stops.slice(0, finding.path.length).forEach((stop, index) => {
    if (stop.file === step.file) (stopsAt[stop.line] ??= []).push(index);
  });
  const listing = element("div", { className: "listing" });
  const numbers = Object.keys(lines).map(Number).filter((number) => Math.abs(number - step.line) <= CONTEXT);
  numbers.forEach((number, row) => {
    if (row && numbers[row - 1] !== number - 1) listing.append(element("hr", { className: "gap" }));
    const stops = (stopsAt[number] ?? []).slice(0, 4);
    const links = stops.map((index) => element("a", { href: address(finding, index), ariaLabel: `Step ${index + 1}` }, `${index + 1}`));
    const isCurrent = number === step.line;
    listing.append(
      element(
        "div",
        { className: `line ${isCurrent ? "current" : stops.length ? "on-path" : ""}` },
        element("span", { className: "number" }, `${number}`),
        element("span", { className: "stops" }, links),
        element("code", {}, isCurrent && step.word ? marked(lines[number], ...step.word) : lines[number]),
      ),
    );
  });
  sourcePane.replaceChildren(heading, listing);
  listing.querySelector(".current").scrollIntoView({ block: "center" });
}

/** `start` and `end` count code points. */
function marked(text, start, end) {
  const letters = Array.from(text);
  const part = (...range) => letters.slice(...range).join("");
  return [part(0, start), element("mark", {}, part(start, end)), part(end)];
}

function show() {
  // The fingerprint of a finding with a caller has a slash too.
  const [, id, number] = location.hash.match(/^#?(.*?)(?:\/(\d+))?$/);
  const finding = data.findings.find((each) => each.id === id) ?? data.findings[0];
  const hadFocus = document.activeElement.closest(".steps, .listing");
  position = finding.id === id && finding.stops[number - 1] ? number - 1 : 0;
  if (finding !== shown) drawFinding((shown = finding));
  if (!markCurrent(list, (link) => link.finding === finding)) drawList();
  const link = markCurrent(main, (each) => each.index === position);
  document.getElementById("previous").disabled = position === 0;
  document.getElementById("next").disabled = position >= finding.path.length - 1;
  drawSource(finding, finding.stops[position]);
  if (hadFocus) link.focus();
}

/** Draws at once, since the next key may come before `hashchange` does. */
function go(target) {
  location.replace(target);
  show();
}

/** Stepping ends at the sink: the other sources are not on the path. */
function moveAlong(by) {
  const next = Math.max(0, Math.min(position + by, shown.path.length - 1));
  if (next !== position) go(address(shown, next));
}

function moveToFinding(by) {
  const finding = matching[matching.indexOf(shown) + by];
  if (finding) go(address(finding));
}

const KEYS = {
  ArrowRight: () => moveAlong(1),
  ArrowLeft: () => moveAlong(-1),
  n: () => moveToFinding(1),
  p: () => moveToFinding(-1),
  "/": () => search.select(),
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || filters.includes(event.target)) return;
  if (event.target === search) {
    if (event.key === "Enter" && matching.length) go(address(matching[0]));
    if (event.key === "Enter" || event.key === "Escape") search.blur();
  } else if (Object.hasOwn(KEYS, event.key)) {
    event.preventDefault();
    KEYS[event.key]();
  }
}

if (data.findings.length) {
  document.getElementById("filters").append(...filters);
  search.oninput = drawList;
  document.onkeydown = onKey;
  window.onhashchange = show;
  show();
} else {
  document.querySelector(".panes").replaceWith(element("main", {}, element("h1", {}, "No findings to show")));
}
