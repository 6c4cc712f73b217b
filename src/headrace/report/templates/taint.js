// The address is `#fingerprint/step`, so a link to a step outlives the report. The other sources follow the path.

const search = document.getElementById("search");
const list = document.getElementById("findings");
const main = document.querySelector("main");
const sourcePane = document.getElementById("source");
const CONTEXT = 200;
const MOST_INDENTS = 6;

for (const finding of data.findings) {
  finding.stops = [...finding.path, ...finding.others].map((index) => data.steps[index]);
  finding.sink = finding.stops[finding.path.length - 1];
  finding.text = [finding.rule, finding.message, finding.sink.function, place(finding.sink)].join(" ").toLowerCase();
}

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

function drawList() {
  const words = search.value.toLowerCase().split(/\s+/);
  matching = data.findings.filter((finding) => words.every((word) => finding.text.includes(word)));
  document.getElementById("matches").textContent = counted(matching.length, "finding");
  const entry = (finding) =>
    element("a", { href: address(finding), finding }, finding.rule, element("span", { className: "muted" }, where(finding.sink)));
  list.replaceChildren(growingList(matching, entry, Math.max(200, matching.indexOf(shown) + 50)));
  markCurrent(list, (link) => link.finding === shown);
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
      { href: address(finding, index), index },
      element("b", {}, index < count && `${index + 1}. `, prose(step.message)),
      element("span", { className: "muted" }, where(step)),
      text && sourceLine(text, step.word?.[0] ?? null),
    );
    if (index < count) link.style.marginLeft = `${0.7 * Math.min(step.depth - base, MOST_INDENTS)}rem`;
    return element("li", {}, link);
  });
  const button = (id, label, by) => element("button", { id, type: "button", onclick: () => moveAlong(by) }, label);
  const badges = [finding.rule, finding.cwe && `CWE-${finding.cwe}`].filter(Boolean);
  main.replaceChildren(
    element("h1", {}, prose(finding.message)),
    element("p", {}, badges.flatMap((text) => [element("span", { className: "badge" }, text), " "])),
    element("div", { className: "controls" }, button("previous", "Previous step", -1), button("next", "Next step", 1)),
    element("p", { className: "muted" }, "Keys: ← and → for steps, p and n for findings."),
    element("ol", { className: "steps", ariaLabel: "Path" }, items.slice(0, count)),
  );
  if (items.length > count) {
    const others = element("ul", { className: "steps", ariaLabel: "Other sources" }, items.slice(count));
    main.append(element("h2", {}, "Input also comes from"), others);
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
  const [id, number] = location.hash.slice(1).split("/");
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
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === search) {
    if (event.key === "Enter" && matching.length) go(address(matching[0]));
    if (event.key === "Enter" || event.key === "Escape") search.blur();
  } else if (Object.hasOwn(KEYS, event.key)) {
    event.preventDefault();
    KEYS[event.key]();
  }
}

if (data.findings.length) {
  search.oninput = drawList;
  document.onkeydown = onKey;
  window.onhashchange = show;
  show();
} else {
  document.querySelector(".panes").replaceWith(element("main", {}, element("h1", {}, "No findings to show")));
}
