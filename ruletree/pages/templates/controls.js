// Builds the page's controls. Text only ever goes in as text nodes, and so cannot become markup.

const ROWS_AT_ONCE = 50;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(text, onclick) {
  return element("button", { type: "button", onclick }, text);
}

function liveRegion(className) {
  const region = element("div", { className });
  region.setAttribute("role", "status");
  return region;
}

function count(number) {
  return number.toLocaleString("en");
}

function share(part, whole) {
  const percent = whole ? ` (${((100 * part) / whole).toFixed(1)}%)` : "";
  return `${count(part)} of ${count(whole)}${percent}`;
}

function lightUp(marks) {
  const lit = new Set(marks);
  for (const marked of document.querySelectorAll("[data-mark]")) {
    const isLit = lit.has(marked.dataset.mark);
    marked.classList.toggle("lit", isLit);
    if (isLit && marked.parentElement.matches("summary")) marked.closest("details").open = true;
  }
}

function field(column) {
  if (column.kind !== "category") {
    const type = column.kind === "date" ? "date" : "text";
    const placeholder = column.words?.toReversed().join(" or ") ?? "";
    return element("input", { type, placeholder, autocomplete: "off" });
  }
  const known = column.categories.map((name, code) => new Option(name, code));
  const other = new Option("(none of these)", UNKNOWN);
  return element("select", {}, new Option("(missing)", ""), ...known, other);
}

function calculator(box, model) {
  const fields = model.columns.map(field);
  const labels = fields.map((own, at) => element("label", {}, model.columns[at].name, own));
  const answer = liveRegion("answer");
  const rows = model.rows.map((row, at) => new Option(row.name, at));
  const picker = element("select", { className: "picker" }, new Option("", ""), ...rows);

  function decide() {
    const values = fields.map((own, at) =>
      own.validity.badInput ? undefined : parsed(model.columns[at], own.value),
    );
    const faults = model.columns.map((column, at) => fault(column, values[at]));
    fields.forEach((own, at) => own.setAttribute("aria-invalid", Boolean(faults[at])));
    if (faults.some(Boolean)) {
      answer.replaceChildren(element("p", {}, faults.find(Boolean)));
      return lightUp([]);
    }
    const result = DECIDERS[model.form](model, values);
    const decision = element("span", { className: "decided" }, result.decision);
    const headline = element("p", { className: "decision" }, `${model.target}: `, decision);
    headline.dataset.output = result.output ?? "";
    const steps = result.steps.map((step) => element("li", {}, step));
    const notes = model.columns.flatMap((column, at) => doubts(column, values[at], fields[at].value));
    const missing = model.columns.filter((_, at) => values[at] === null);
    if (missing.length) notes.unshift(`Missing: ${missing.map((own) => own.name).join(", ")}.`);
    if (picker.value) notes.push(`Its real outcome was ${model.rows[picker.value].outcome}.`);
    answer.replaceChildren(
      headline,
      element("p", {}, result.risk ?? ""),
      element("ul", {}, ...steps),
      element("p", {}, notes.join(" ")),
    );
    lightUp(result.marks);
  }

  function fault(column, value) {
    if (value === undefined || (Math.abs(value) === Infinity && !model.allowsInfinity)) {
      const wanted = column.kind === "date" ? "a whole date" : "a number, such as 1200 or 0.5";
      return `“${column.name}” needs ${wanted}.`;
    }
    // A file's code is read as missing, and a table's as a number, so neither answer is given.
    if (!column.missingCodes?.includes(value)) return "";
    return `In “${column.name}”, ${value} stands for a missing value. Leave the field empty.`;
  }

  function doubts(column, value, text) {
    if (GROUPED.test(text.trim())) return [`“${column.name}” is read as ${value}.`];
    const isInvalid = value < (column.low ?? -Infinity) || value > (column.high ?? Infinity);
    return value !== null && isInvalid ? [`“${column.name}” is outside its valid range.`] : [];
  }

  function clear() {
    for (const own of [...fields, picker]) {
      own.value = "";
      own.removeAttribute("aria-invalid");
    }
    answer.replaceChildren();
    lightUp([]);
  }

  for (const own of fields) {
    own.oninput = () => {
      picker.value = "";
      decide();
    };
  }
  picker.oninput = () => {
    if (!picker.value) return clear();
    model.rows[picker.value].values.forEach((text, at) => (fields[at].value = text));
    decide();
  };
  if (rows.length) labels.unshift(element("label", {}, model.rowsName, picker));
  box.append(
    element("h3", {}, "Try a row"),
    element("p", {}, "An empty field is a missing value. Nothing that you type leaves this page."),
    element("div", { className: "fields" }, ...labels),
    button("Clear", clear),
    answer,
  );
}

function cutOffSlider(box, data) {
  const steps = data.steps;
  const own = steps.findIndex((step) => step.cutOff === data.cutOff);
  const slider = element("input", { type: "range", min: 0, max: steps.length - 1 });
  const effect = liveRegion("effect");

  function show() {
    const step = steps[slider.value];
    const whose = step.cutOff === data.cutOff ? "the card's own" : `the card's own is ${data.cutOff}`;
    const lines = [
      `Flagged: ${share(step.flagged, data.rows)}`,
      `Found, of those with the outcome ${data.event}: ${share(step.found, data.events)}`,
      `Wrongly flagged, of the others: ${share(step.flagged - step.found, data.rows - data.events)}`,
      `Right, of the flagged: ${share(step.found, step.flagged)}`,
    ];
    slider.setAttribute("aria-valuetext", `${step.cutOff} points`);
    effect.replaceChildren(
      element("p", { className: "decision" }, `A cut-off of ${step.cutOff} (${whose})`),
      element("ul", {}, ...lines.map((line) => element("li", {}, line))),
    );
  }

  function reset() {
    slider.value = own;
    show();
  }

  slider.oninput = show;
  reset();
  box.append(
    element("h3", {}, "Try another cut-off"),
    element("label", {}, data.about, slider),
    effect,
    button("Back to the card's own", reset),
  );
}

// The table that follows the box holds the first rows, for a reader without scripts.
function search(box, data) {
  const body = box.nextElementSibling.querySelector("tbody");
  const pattern = body.rows[0];
  const query = element("input", { type: "search" });
  const status = liveRegion("found");
  const more = button("Show more", () => show(body.rows.length + ROWS_AT_ONCE));
  const lower = (cells) => cells.flat().map((cell) => (cell.text ?? cell).toLowerCase());
  const names = data.rows.map((row) => lower(row.slice(0, data.nNames)));
  const texts = data.rows.map((row) => lower(row.slice(data.nNames, data.nNames + 2)).join(" "));

  function part(cell) {
    return element("span", {}, cell.href ? element("a", { href: cell.href }, cell.text) : cell);
  }

  function line(row) {
    const made = pattern.cloneNode(true);
    row.forEach((cell, at) => made.cells[at].replaceChildren(...[cell].flat().map(part)));
    return made;
  }

  function show(most) {
    const wanted = query.value.trim().toLowerCase();
    const words = wanted.split(/\s+/);
    const named = data.rows.filter((_, at) => wanted && names[at].includes(wanted));
    // A number that is nobody's would otherwise match every reason with that digit.
    const hasWords = (_, at) => words.every((word) => texts[at].includes(word));
    const found = named.length || /^\d+$/.test(wanted) ? named : data.rows.filter(hasWords);
    body.replaceChildren(...found.slice(0, most).map(line));
    status.textContent =
      `${count(found.length)} of ${count(data.rows.length)} decisions match. ` +
      `${count(body.rows.length)} shown.`;
    more.hidden = found.length <= most;
  }

  query.oninput = () => show(ROWS_AT_ONCE);
  box.append(element("label", {}, data.prompt, query), status);
  box.nextElementSibling.after(element("div", { className: "more" }, more));
  show(ROWS_AT_ONCE);
}

function treeButtons(parts) {
  const folds = parts.flatMap((part) => [...part.querySelectorAll("details")]);
  if (!folds.length) return;
  let zoom = 1;

  function zoomBy(factor) {
    zoom = Math.min(2.5, Math.max(0.5, zoom * factor));
    for (const part of parts) part.style.fontSize = `${0.92 * zoom}em`;
  }

  const buttons = [
    button("Unfold all", () => folds.forEach((fold) => (fold.open = true))),
    button("Fold all", () => folds.forEach((fold, at) => (fold.open = at === 0))),
    button("Zoom in", () => zoomBy(1.25)),
    button("Zoom out", () => zoomBy(0.8)),
  ];
  parts[0].before(element("div", { className: "tree-buttons" }, ...buttons));
}

const CONTROLS = { calculator, "cut-off": cutOffSlider, search };

for (const box of document.querySelectorAll(".control")) {
  CONTROLS[box.classList[1]](box, JSON.parse(box.firstElementChild.textContent));
  box.hidden = false;
}
if (document.querySelector(".tree")) treeButtons([...document.querySelectorAll(".tree")]);

// Not every browser lets a style sheet print what is folded.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...folded, ...document.querySelectorAll("details:not([open])")];
  for (const fold of folded) fold.open = true;
});
addEventListener("afterprint", () => {
  for (const fold of folded.splice(0)) fold.open = false;
});
