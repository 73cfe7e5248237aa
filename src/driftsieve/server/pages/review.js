// Users' text only ever reaches the page through `append` and `textContent`, which never read it as markup.
const LISTED_CLASSES = 10; // one for each digit key; with more there is a search box
const MATCHES = 6;
const LONG_CELL = 60;

const $ = (id) => document.getElementById(id);
const settings = document.querySelector("main").dataset;
const randomName = () => [...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(36)).join("_");
const reviewer = (localStorage.driftsieveReviewer ??= randomName());

let round = { rows: [], classes: [], kinds: {} };
let view = "waiting";
let match = 0; // the class among the search's results that Enter picks
let pending = Promise.resolve();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const isOpen = (row) => row.reviewed === null && !row.skipped;
const current = () => round.rows.find(isOpen);
const last = () => round.rows.findLast((row) => !isOpen(row));
const stateOf = (row) => (isOpen(row) ? "open" : row.skipped ? "skipped" : row.reviewed === row.given ? "kept" : "changed");

// Talking to the server

async function call(action, body = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const answer = await fetch(`review/${action}?reviewer=${reviewer}`, request).catch(() => {
    throw new Error("The server does not answer. Your earlier answers are safe: try again once it is back.");
  });
  if (answer.status === 401) location.reload();
  const content = await answer.json().catch(() => ({ detail: `The server failed, with status ${answer.status}.` }));
  if (!answer.ok) throw new Error(content.detail);
  notify(content.warnings.join("\n"));
  return content;
}

function notify(text) {
  Object.assign($("notice"), { textContent: text, hidden: !text });
}

// Actions run in turn, and the page moves on only once the server has stored an answer.
const inTurn = (action) => (...values) => {
  pending = pending.then(() => action(...values)).catch((error) => notify(error.message));
};

async function draw() {
  show("waiting");
  try {
    round = await call("draw");
    showRound();
  } catch (error) {
    $("reason").textContent = error.message;
    show("failed");
  }
}

async function record(row, reviewed, skipped = false) {
  await call("answer", { ticket: row.ticket, reviewed, skipped });
  Object.assign(row, { reviewed, skipped });
  showRound();
}

async function save() {
  if (!last() || $("progress").hidden) return;
  show("waiting");
  try {
    showSaved((round = await call("save")));
  } catch (error) {
    showRound();
    notify(`Nothing was saved. ${error.message}`);
  }
}

const answerInTurn = inTurn((choose) => view === "work" && record(current(), choose(current())));
function answer(choose) {
  $("search").blur();
  answerInTurn(choose);
}

const actions = {
  accept: () => answer((row) => row.suggested ?? row.given),
  keep: () => answer((row) => row.given),
  skip: inTurn(() => view === "work" && record(current(), null, true)),
  undo: inTurn(() => !$("progress").hidden && last() && record(last(), null)),
  save: inTurn(save),
  draw: inTurn(draw),
};

// Drawing the page

// A search may begin before the last answer is stored. Were it ended then, its next letters would be taken for keys.
const isSearching = () => document.activeElement === $("search");

function show(name) {
  view = name;
  for (const part of document.querySelectorAll("[data-view]")) part.hidden = part.id !== name;
  $("progress").hidden = name !== "work" && name !== "finished";
  if (name !== "work" || !isSearching()) $(name).focus({ preventScroll: true });
}

function showRound() {
  const { rows } = round;
  if (!rows.length) {
    notify(""); // the draw's warning says no more than this view
    return show("empty");
  }
  const row = current();
  const [kept, changed, skipped] = ["kept", "changed", "skipped"].map((state) => rows.filter((own) => stateOf(own) === state).length);
  $("place").textContent = row ? `Row ${rows.indexOf(row) + 1} of ${rows.length}` : `All ${count(rows.length, "row")} done`;
  $("tally").textContent = last() ? `${kept} kept · ${changed} changed · ${skipped} skipped` : "What is this row's true class?";
  $("steps").replaceChildren(...rows.map((own) => element("i", { className: own === row ? "current" : stateOf(own) })));
  Object.assign($("steps"), { ariaValueNow: kept + changed + skipped, ariaValueMax: rows.length });
  $("save").firstChild.textContent = kept + changed ? `Save (${kept + changed})` : "Save";
  $("save").disabled = $("undo").disabled = !last();
  if (row) {
    showRow(row);
    showChoices(row);
  }
  show(row ? "work" : "finished");
  scrollTo(0, 0);
}

function showRow(row) {
  const parts = [element("span", { className: "caption", id: "row-id" }, `id ${row.id}`)];
  const [cells, side] = [new Map(Object.entries(row.cells)), Number(settings.pixels)];
  const list = element("dl");
  if (side) parts.push(square(cells, side), element("p", { className: "hint" }, settings.hint));
  for (const [name, cell] of side ? [] : cells) {
    if (round.kinds[name] === "image") {
      parts.push(picture(row, name));
    } else if (round.kinds[name] === "text" && cell) {
      parts.push(element("span", { className: "caption" }, name), element("p", { className: "text", dir: "auto" }, cell));
    } else {
      const value = element("dd", { className: cell ? "" : "gap", dir: "auto" }, cell || "empty");
      list.append(element("div", { className: cell?.length > LONG_CELL ? "long" : "" }, term(name), value));
    }
  }
  $("row").replaceChildren(...parts, list);
}

// A long name may break after an underscore or a dot.
const term = (name) => element("dt", {}, ...name.split(/(?<=[_.])/).flatMap((part) => [part, element("wbr")]));

function picture(row, column) {
  const image = element("img", { alt: column, src: `review/picture?${new URLSearchParams({ ticket: row.ticket, column })}` });
  image.onerror = () => image.replaceWith(element("p", { className: "gap" }, "This row's image is not at hand."));
  return image;
}

// The columns x0, x1, ... as dark ink on white.
function square(cells, side) {
  const values = Array.from({ length: side * side }, (_, at) => Math.max(Number(cells.get(`x${at}`)) || 0, 0));
  const [top, pixels] = [Math.max(...values) || 1, new ImageData(side, side)];
  values.forEach((value, at) => pixels.data.set([29, 39, 51, (255 * value) / top], 4 * at));
  const canvas = element("canvas", { width: side, height: side, role: "img", ariaLabel: "The row's pixels" });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

function showChoices(row) {
  const suggested = row.suggested ?? row.given;
  $("accept").querySelector("small").textContent = suggested === row.given ? "Accept: given and suggested" : "Accept suggested";
  $("suggested").textContent = suggested;
  $("given").textContent = row.given;
  $("keep").hidden = suggested === row.given;
  Object.assign($("search"), {
    value: isSearching() ? $("search").value : "",
    hidden: round.classes.length <= LISTED_CLASSES,
    placeholder: `Search ${round.classes.length.toLocaleString("en")} classes ( / )`,
  });
  showClasses(0);
}

// A class that is itself a digit has that key.
function keyed() {
  const { classes } = round;
  if (classes.length > LISTED_CLASSES) return new Map();
  const areDigits = classes.every((label) => /^\d$/.test(label));
  return new Map(classes.map((label, at) => [areDigits ? label : String((at + 1) % 10), label]));
}

// An exact match comes first, and then the classes that start with the text.
function matches() {
  const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  const typed = $("search").value.trim();
  const wanted = plain(typed);
  const rank = (label) => (label === typed) + (plain(label) === wanted) + plain(label).startsWith(wanted);
  const found = round.classes.filter((label) => wanted.split(/\s+/).every((word) => plain(label).includes(word)));
  return found.sort((one, other) => rank(other) - rank(one));
}

function showClasses(marked) {
  const button = (label, key) =>
    element("button", { onclick: () => answer(() => label) }, key && key !== label ? element("kbd", {}, key) : "", element("bdi", {}, label));
  let buttons = [...keyed()].map(([key, label]) => button(label, key));
  const areDigits = buttons.length && [...keyed()].every(([key, label]) => key === label);
  document.querySelector("[for=search]").textContent = areDigits ? "Or press its digit" : "Or pick a class";
  $("classes").className = areDigits ? "digits" : buttons.length ? "" : "found";
  if (!buttons.length) {
    const found = matches();
    buttons = found.slice(0, MATCHES).map((label) => button(label));
    match = Math.max(Math.min(marked, buttons.length - 1), 0);
    if ($("search").value.trim() && buttons.length) buttons[match].ariaCurrent = "true";
    const rest = found.length ? `and ${found.length - MATCHES} more` : "No class matches.";
    if (!found.length || found.length > MATCHES) buttons.push(element("p", { className: "gap" }, rest));
  }
  $("classes").replaceChildren(...buttons);
}

function showSaved({ outcome, before, after }) {
  const cell = (estimate) => {
    if (!estimate) return element("td", { className: "gap" }, "not known yet");
    const [low, high] = estimate.ends;
    const range = element("i");
    Object.assign(range.style, { left: percent(low), width: percent(high - low) });
    const ends = `${percent(low)} to ${percent(high)}`;
    const figure = estimate.value === null ? "" : element("b", {}, percent(estimate.value));
    return element("td", {}, figure, element(figure ? "small" : "span", {}, ends), element("div", { className: "range" }, range));
  };
  const line = (title, name) => element("tr", {}, element("th", {}, title), cell(before[name]), cell(after[name]));
  $("moves").tBodies[0].replaceChildren(line("Wrong labels", "noise_rate"), line("The model's accuracy", "clean_accuracy"));
  $("outcome").textContent = "replaced" in outcome
    ? `You replaced ${count(outcome.replaced, "label")} and confirmed ${outcome.confirmed}.`
    : "There was no answer to save, so the model is as it was.";
  $("basis").textContent = after.estimates_from_reviews
    ? after.basis.replace(" (driftsieve review)", "")
    : `${count(after.reviewed_rows, "reviewed row")} so far: too few for the estimates to rest on. Review some more.`;
  show("saved");
}

// Keys and buttons

const buttons = { finish: "save", back: "undo", more: "draw", again: "draw", retry: "draw" };
for (const id of ["accept", "keep", "skip", "undo", "save", ...Object.keys(buttons)]) {
  $(id).onclick = () => actions[buttons[id] ?? id]();
}

$("search").oninput = () => showClasses(0);
$("search").onkeydown = (event) => {
  const label = $("search").value.trim() ? matches()[match] : undefined;
  if (event.isComposing) return;
  if (event.key === "Enter" && label !== undefined && !event.repeat) answer(() => label);
  else if (event.key === "Escape") {
    $("search").blur();
    showRound();
  } else if (event.key === "ArrowDown" || event.key === "ArrowUp") showClasses(match + (event.key === "ArrowUp" ? -1 : 1));
  else return;
  event.preventDefault();
};

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const isForTarget = event.target.matches("input") || (key === "enter" && event.target.matches("button, a"));
  if (isForTarget || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const label = keyed().get(key);
  const action = { a: "accept", g: "keep", s: "skip", u: "undo", backspace: "undo", w: "save" }[key];
  if (key === "enter") $(view).querySelector(".primary")?.click();
  else if (key === "/" && !$("search").hidden) $("search").focus();
  else if (label !== undefined) answer(() => label);
  else if (action) actions[action]();
  else return;
  event.preventDefault();
};

if (!("readOnly" in settings)) actions.draw();
