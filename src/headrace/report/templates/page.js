"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

/** Strings become text nodes, so nothing from the user's files is read as markup. Empty children are left out. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** A list that starts with `step` items and grows on request, so that a view costs the same in any program. */
function growingList(items, draw, step, className = "") {
  const list = element("ul", { className });
  const more = element("button", { type: "button" });
  function grow() {
    const shown = list.children.length;
    const added = items.slice(shown, shown ? 4 * shown : step).map((item) => element("li", {}, draw(item)));
    list.append(...added);
    more.textContent = `Show more (${(items.length - list.children.length).toLocaleString("en")} left)`;
    if (list.children.length === items.length) more.remove();
    return added[0];
  }
  more.onclick = () => grow().querySelector("a")?.focus();
  const whole = element("div", {}, list, more);
  grow();
  return whole;
}

/** A line of source, with the word at `offset` marked. The offset counts code points, and may be null. */
function sourceLine(text, offset) {
  const reach = 160;
  const letters = Array.from(text);
  const at = offset ?? 0;
  const before = (at > reach ? "…" : "") + letters.slice(Math.max(at - reach, 0), at).join("");
  const rest = letters.slice(at, at + reach).join("") + (letters.length > at + reach ? "…" : "");
  if (offset === null) return element("code", { className: "source" }, rest.trim());
  const word = rest.match(/^[\p{L}\p{N}_$]+|^[^]?/u)[0];
  const parts = [before.trimStart(), element("mark", {}, word), rest.slice(word.length).trimEnd()];
  return element("code", { className: "source" }, parts);
}
