/** What stands between backquotes is code. */
function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
}

function drawFunction(body) {
  const unit = body.file ? "line" : "point";
  const place = (key) => key && `${unit} ${key}`;
  const laneCount = body.lanes.reduce((most, lane) => Math.max(most, lane + 1), 0);
  const rows = new Map();
  for (const { key, text } of body.rows) {
    const lanes = Array.from({ length: laneCount }, () => element("td", { className: "lane" }));
    const cells = [element("th", { scope: "row" }, key), element("td", { className: "text" }, text)];
    rows.set(key, element("tr", {}, lanes, cells));
  }
  const account = element("div", { className: "account", ariaLive: "polite" });
  const marks = new Map();
  const choices = new Map();

  function drawReason(reason, key) {
    const links = reason.chain.map((link) =>
      element(
        "li",
        {},
        element("span", { className: "name" }, link.origins.join(": ")),
        element("span", { className: "muted" }, prose([place(link.row), link.cause].filter(Boolean).join(", "))),
        link.code && element("code", { className: "source" }, link.code),
      ),
    );
    const end = reason.conclusion + (reason.use_row ? `, at ${unit} ${reason.use_row}` : "");
    return [
      element("p", {}, `It is live at ${unit} ${key}${links.length ? ", since each origin outlives the next" : ""}:`),
      element("ol", { className: "chain" }, links, element("li", { className: "conclusion" }, prose(end))),
    ];
  }

  function choose(loan, wanted) {
    // A loan may be live only from the row after its issue.
    const reason = loan.reasons.find((each) => each.rows.includes(wanted)) ?? loan.reasons[0];
    const key = !reason || reason.rows.includes(wanted) ? wanted : reason.rows[0];
    for (const row of rows.values()) row.className = "";
    const paint = (keys, name) => keys.forEach((each) => rows.get(each)?.classList.add(name));
    paint(loan.live, "live");
    paint(reason?.chain.map((link) => link.row) ?? [], "link");
    paint([reason?.use_row], "use");
    paint(loan.conflicts, "invalid");
    paint([key], "asked");
    for (const each of body.loans) {
      marks.get(each).forEach((mark) => mark.classList.toggle("chosen", each === loan));
      choices.get(each).ariaPressed = each === loan;
    }
    const conflicts = loan.conflicts.map((row) => `Invalidated at ${place(row)} while it is live.`);
    account.replaceChildren(
      element("h2", {}, `${loan.loan}: `, prose(loan.description)),
      element("p", { className: "muted" }, `Issued at ${unit} ${loan.issued}, with the origin ${loan.origin}.`),
      ...conflicts.map((text) => element("p", { className: "messages error" }, text)),
      ...(reason ? drawReason(reason, key) : [element("p", {}, "It is never live, since nothing uses it.")]),
    );
  }

  const chooseLoan = (loan) => choose(loan, loan.conflicts[0] ?? loan.live.at(-1) ?? loan.issued);
  body.loans.forEach((loan, index) => {
    const drawn = [...new Set([loan.issued, ...loan.live])].map((key) => {
      const isConflict = loan.conflicts.includes(key);
      const state = isConflict ? "conflict" : key === loan.issued ? "issued" : "live";
      const title = `${loan.loan} is ${isConflict ? "invalidated" : state} at ${unit} ${key}`;
      const onclick = () => choose(loan, key);
      const tabIndex = state === "live" ? -1 : 0;
      const properties = { type: "button", className: state, title, ariaLabel: title, onclick, tabIndex };
      const mark = element("button", properties, key === loan.issued ? loan.loan : isConflict && "✕");
      rows.get(key).cells[body.lanes[index]].append(mark);
      return mark;
    });
    marks.set(loan, drawn);
    const onclick = () => {
      chooseLoan(loan);
      drawn[0].scrollIntoView({ block: "nearest" });
    };
    const badge = loan.conflicts.length > 0 && element("span", { className: "badge error" }, "conflict");
    const label = [`${loan.loan}, ${unit} ${loan.issued}: `, ...prose(loan.description), " ", badge];
    choices.set(loan, element("button", { type: "button", onclick }, label));
  });

  const table = element("table", {}, element("tbody", {}, [...rows.values()]));
  const listing = element("div", {}, element("div", { className: "listing" }, table));
  const name = element("span", { className: "name" }, body.function);
  const headline = element("span", { className: "muted" }, body.headline);
  const section = element("section", {}, element("h1", {}, name, headline));
  if (body.loans.length) {
    const hint = `A bar covers the ${unit}s at which a loan is live. Choose any part of one to see why.`;
    const list = [...choices.values()].map((choice) => element("li", {}, choice));
    section.append(element("p", { className: "muted" }, hint));
    listing.append(element("h2", {}, "Loans"), element("ul", { className: "loans" }, list));
    chooseLoan(body.loans.find((loan) => loan.conflicts.length) ?? body.loans[0]);
  }
  section.append(element("div", { className: "panes" }, listing, element("aside", {}, account)));
  return section;
}

document.getElementById("functions").append(...data.map(drawFunction));
