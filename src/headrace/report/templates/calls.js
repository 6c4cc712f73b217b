const functions = data.functions.map(([name, label, file, line, external], id) => ({
  id, name, label, file, line, external, incoming: [], outgoing: [],
}));
const calls = data.calls.map(([caller, callees, file, line, column, offset, manner, noTarget, mayBeExternal]) => ({
  caller, callees, file, line, column, offset, manner, noTarget, mayBeExternal,
}));
for (const call of calls) {
  functions[call.caller].outgoing.push(call);
  for (const id of call.callees) functions[id].incoming.push(call);
}
const entries = new Set(data.entries);
const unreachable = new Set(data.unreachable);
const unknown = new Set(data.unknownExternals);
const byName = functions
  .map((each) => ({ ...each, key: each.name.toLowerCase(), path: (data.files[each.file] ?? "").toLowerCase() }))
  .sort((a, b) => a.external - b.external || (a.key < b.key ? -1 : a.key > b.key ? 1 : 0));

const main = document.querySelector("main");
const search = document.getElementById("search");
const results = document.getElementById("results");

const muted = (text) => element("span", { className: "muted" }, text);
const badge = (text, level = "") => element("span", { className: `badge ${level}` }, text);
const row = (...children) => element("div", { className: "row" }, ...children);
const heading = (...children) => element("h1", { tabIndex: -1 }, ...children);
const names = (ids, step = 60) => growingList(ids, link, step, "names");
const callList = (items, draw) => growingList(items, draw, 50, "calls");

function link(id) {
  const { label, external } = functions[id];
  return element("a", { href: `#f${id}`, className: external ? "name external" : "name" }, label);
}

function place({ file, line, column }) {
  const text = data.files[file] && [data.files[file], line, column].filter(Boolean).join(":");
  return text && element("span", { className: "muted place" }, text);
}

function source({ file, line, offset = null }) {
  const text = data.lines[file]?.[line];
  return text === undefined ? line && muted("The source line could not be read.") : sourceLine(text, offset);
}

function section(title, note, ...children) {
  const titled = element("h2", {}, title, " ", muted(note));
  return element("section", { ariaLabel: title }, titled, ...children);
}

function manner(call) {
  return call.manner && badge(`${call.manner} · ${counted(call.callees.length, "target")}`);
}

function incomingCall(call) {
  return [row(link(call.caller), manner(call), place(call)), source(call)];
}

function outgoingCall(call) {
  if (!call.manner) return [row(call.callees.map(link), place(call)), source(call)];
  return [row(manner(call), place(call)), source(call), ...targets(call, call.callees)];
}

function callWithBothEnds(call, callees) {
  if (callees.length !== 1) return [...incomingCall(call), ...targets(call, callees)];
  const ends = row(link(call.caller), muted("→"), link(callees[0]), manner(call), place(call));
  return [ends, source(call), ...targets(call, [])];
}

function targets(call, callees) {
  if (call.noTarget) {
    const [cause, cure] = data.noTarget[call.noTarget];
    return [element("p", { className: "advice warning" }, `No target: ${cause}. ${cure}`)];
  }
  return [names(callees, 20), call.mayBeExternal && muted("It may also call code outside the program.")];
}

function functionView(shown) {
  const badges = [
    entries.has(shown.id) && badge("entry"),
    shown.external && badge("external"),
    shown.external && unknown.has(shown.name) && badge("no model", "warning"),
    unreachable.has(shown.id) && badge("no entry reaches it", "warning"),
  ];
  const side = (title, sites, ends, draw, nothing) =>
    sites.length
      ? section(title, `${counted(new Set(ends).size, "function")}, ${counted(sites.length, "call")}`, callList(sites, draw))
      : section(title, "", muted(nothing));
  const { incoming, outgoing } = shown;
  const noCalls = shown.external ? "Its code is not in the program." : "It makes no call.";
  return [
    row(heading(element("span", { className: "name" }, shown.name)), badges, place(shown)),
    source(shown),
    element(
      "div",
      { className: "columns" },
      side("Callers", incoming, incoming.map((call) => call.caller), incomingCall, "Nothing in the program calls it."),
      side("Callees", outgoing, outgoing.flatMap((call) => call.callees), outgoingCall, noCalls),
    ),
  ];
}

function answerView({ question, headline, subjects, sites, why, noPath }) {
  const drawn = callList(sites, ([index, callees]) => callWithBothEnds(calls[index], callees));
  const step = ([file, line]) => [row(place({ file, line })), source({ file, line })];
  const located = (id) => [row(link(id), place(functions[id])), source(functions[id])];
  return [
    heading(headline),
    element("p", {}, element("a", { href: "#overview" }, "Overview of the whole program")),
    question === "unreachable" ? callList(data.unreachable, located) : sites.length ? drawn : names(subjects),
    ...why.map(([id, path]) =>
      section(`How ${functions[id].label} gets there`, "", path.length ? callList(path, step) : muted(noPath)),
    ),
  ];
}

function overview() {
  const part = (title, items, ...children) => items.length && section(title, items.length.toLocaleString("en"), ...children);
  const resolved = calls.filter((call) => call.manner && !call.noTarget);
  const externals = functions.filter((each) => each.external && unknown.has(each.name)).map((each) => each.id);
  const withoutTarget = Object.entries(data.noTarget).map(([reason, [cause, cure]]) => {
    const sites = calls.filter((call) => call.noTarget === reason);
    const advice = element("p", { className: "advice warning" }, cure);
    return part(`No target: ${cause}`, sites, advice, growingList(sites, incomingCall, 5, "calls"));
  });
  const mainFirst = [...entries].sort((a, b) => (functions[b].name === "main") - (functions[a].name === "main"));
  const entryNote = "Code outside the program may call these, by name or because it is handed their address.";
  const pointerCalls = growingList(resolved, (call) => callWithBothEnds(call, call.callees), 10, "calls");
  return [
    heading("Overview"),
    muted("Pick a function to see its callers and callees. The browser's Back button retraces your steps."),
    part("Entries", data.entries, entries.size > 1 && element("p", {}, muted(entryNote)), names(mainFirst)),
    part("Calls through pointers", resolved, pointerCalls),
    ...withoutTarget,
    part("External functions with no model", externals, element("p", {}, muted(data.unknownExternalsAdvice)), names(externals)),
    part("Functions that no entry reaches", data.unreachable, names(data.unreachable)),
  ];
}

// Back returns to a view as it was left: grown lists, scroll position and focus.
const visits = new Map();
let visit = null;

function show() {
  if (visit) visit.scroll = main.scrollTop;
  if (!visits.has(history.state)) {
    const shown = functions[location.hash.match(/^#f(\d+)$/)?.[1]];
    const asked = data.answer && location.hash !== "#overview";
    const view = element("div", {}, shown ? functionView(shown) : asked ? answerView(data.answer) : overview());
    history.replaceState(`${performance.timeOrigin} ${visits.size}`, "");
    visits.set(history.state, { view, scroll: 0, focus: view.querySelector("h1") });
  }
  visit = visits.get(history.state);
  main.replaceChildren(visit.view);
  main.scrollTop = visit.scroll;
  visit.focus.focus({ preventScroll: true });
  document.title = `${main.querySelector("h1").textContent} · Headrace`;
  for (const result of results.querySelectorAll("a")) markIfCurrent(result);
}

function markIfCurrent(result) {
  result.ariaCurrent = result.hash === location.hash ? "page" : null;
  return result;
}

/** Whole names first, then beginnings, then any part. `file:name` also looks at the path. */
function find() {
  const query = search.value.trim().toLowerCase();
  const colon = query.lastIndexOf(":");
  const [path, name] = [query.slice(0, Math.max(colon, 0)), query.slice(colon + 1)];
  const rank = (each) => (each.key === name ? 0 : each.key.startsWith(name) ? 1 : 2);
  const found = byName.filter((each) => each.key.includes(name) && each.path.includes(path));
  found.sort((a, b) => rank(a) - rank(b));
  const draw = ({ id, name, file, external }) => {
    const where = external ? "external" : (data.files[file] ?? "");
    const parts = [element("span", { className: "name" }, name), muted(where.split("/").pop())];
    return markIfCurrent(element("a", { href: `#f${id}`, title: `${name}\n${where}`, tabIndex: -1 }, parts));
  };
  document.getElementById("matches").textContent = `${counted(found.length, "function")} · ↑ ↓ and Enter`;
  results.replaceChildren(growingList(found, draw, 100));
  results.scrollTop = 0;
}

// The results are walked with the arrows, so that Tab does not have to pass through them all.
document.querySelector("nav").onkeydown = (event) => {
  const stops = [search, ...results.querySelectorAll("a, button")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) stops[stops.indexOf(event.target) + step]?.focus();
  else if (event.key === "Enter" && event.target === search) stops[1]?.click();
  else return;
  event.preventDefault();
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
  search.select();
};
main.addEventListener("focusin", (event) => {
  if (event.target !== main) visit.focus = event.target;
});
search.oninput = find;
window.onhashchange = show;
find();
show();
