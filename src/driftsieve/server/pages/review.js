// Users' text only ever reaches the page through `append` and `textContent`, which never read it as markup.
const LISTED_CLASSES = 10; // one for each digit key; with more there is a search box
const LONG_CELL = 60;
const SEEING_MS = 300; // a double tap is quicker than this, and nobody judges a row in it
const DIGIT_KEYS = [..."1234567890"];

const $ = (id) => document.getElementById(id);
const main = document.querySelector("main");
const settings = main.dataset;
const reviewer = reviewerName();

let round = { rows: [], classes: [], kinds: {}, commit: null };
let keys = new Map(); // from a digit to its class
let view = "waiting";
let match = 0; // the class among the search's results that Enter picks
let isWorking = false;
let question = ""; // what is on screen, to tell when that changes
let unseen = null; // a timer that runs while the screen is too new to have been read

// Where the browser allows no storage, the name lasts as long as the tab.
function reviewerName() {
  const random = [...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(36)).join("_");
  try {
    if (!localStorage.getItem("driftsieveReviewer")) localStorage.setItem("driftsieveReviewer", random);
    return localStorage.getItem("driftsieveReviewer");
  } catch {
    if (!history.state) history.replaceState(random, "");
    return history.state;
  }
}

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
const hasManyClasses = () => round.classes.length > LISTED_CLASSES;
const stateOf = (row) => (isOpen(row) ? "open" : row.skipped ? "skipped" : row.reviewed === row.given ? "kept" : "changed");

// Talking to the server

// The server may have acted on a request whose reply did not arrive.
class NoReply extends Error {
  message = "The server does not answer. Your earlier answers are safe: try again once it is back.";
}

// Every reply holds the round as it now is.
async function call(action, body = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const answer = await fetch(`review/${action}?reviewer=${reviewer}`, request).catch(() => null);
  const content = await answer?.json().catch(() => null);
  if (!content) throw new NoReply();
  if (answer.status === 401) location.reload();
  if (!answer.ok) throw new Error(content.detail);
  if (action !== "draw" || content.rows.length) content.warnings.forEach(notify); // an empty draw has its own view
  if (String(content.classes) !== String(round.classes)) {
    if (round.classes.length) notify("The model's classes have changed. Look at them, and at their keys, before you go on.");
    keys = assignedKeys(content.classes);
  }
  round = content;
  return content;
}

// Notices stay until the reviewer's next action.
function notify(text) {
  const lines = new Set([...$("notice").textContent.split("\n"), text].filter(Boolean));
  Object.assign($("notice"), { textContent: [...lines].join("\n"), hidden: false });
}

const isBusy = () => isWorking || unseen !== null;
const showIfBusy = () => main.setAttribute("aria-busy", isBusy());

async function work(task) {
  isWorking = true;
  showIfBusy();
  await task().catch((error) => notify(error.message));
  isWorking = false;
  showIfBusy();
}

// An action is meant for what was on screen. So one that comes while that is changing is dropped, and never queued.
const onScreen = (action) => (...values) => {
  if (isBusy()) return;
  Object.assign($("notice"), { textContent: "", hidden: true });
  work(() => action(...values));
};

async function draw() {
  show("waiting");
  try {
    await call("round"); // it tells of lost answers, even if no rows can be drawn
    if (!round.rows.length) await call("draw");
    showRound();
  } catch (error) {
    $("reason").textContent = error.message;
    show("failed");
  }
}

async function refresh() {
  await call("round");
  if (round.rows.length) showRound();
  else await draw();
}

async function record(row, reviewed, skipped = false) {
  const typed = $("search").value;
  try {
    await call("answer", { ticket: row.ticket, reviewed, skipped, was_reviewed: row.reviewed, was_skipped: row.skipped });
  } catch (error) {
    notify(error.message);
    return error instanceof NoReply || refresh();
  }
  if ($("search").value === typed) endSearch(); // or else the search for the next row has begun
  showRound();
}

async function save() {
  const sent = new Set(round.rows.filter((row) => !isOpen(row)).map((row) => row.ticket));
  show("waiting");
  try {
    showSaved(await call("save"));
  } catch (error) {
    const isKnown = !(error instanceof NoReply);
    const now = isKnown ? null : await call("round").catch(() => null);
    if (now && !now.warnings.length && !now.rows.some((row) => sent.has(row.ticket))) return showSaved(now);
    showRound();
    notify(isKnown ? `Nothing was saved. ${error.message}` : "No reply came, so the answers may or may not be saved. Save again: none counts twice.");
  }
}

const isInRound = () => view === "work" || view === "finished";
const pick = onScreen(async (label) => view === "work" && record(current(), label));
const actions = {
  accept: () => view === "work" && pick(current().suggested ?? current().given),
  keep: () => view === "work" && pick(current().given),
  skip: onScreen(async () => view === "work" && record(current(), null, true)),
  undo: onScreen(async () => isInRound() && last() && record(last(), null)),
  save: onScreen(async () => isInRound() && last() && save()),
  draw: onScreen(draw),
};

// Drawing the page

function endSearch() {
  $("search").value = "";
  $("search").blur();
}

function show(name) {
  view = name;
  for (const part of document.querySelectorAll("[data-view]")) part.hidden = part.id !== name;
  $("progress").hidden = !isInRound();
  const row = name === "work" ? current() : {};
  const asked = JSON.stringify([name, row.ticket, row.given, row.suggested, round.classes]);
  if (asked === question) return;
  question = asked;
  if (name === "work") showRow(row);
  if (name !== "work" || document.activeElement !== $("search")) $(name).focus({ preventScroll: true });
  scrollTo(0, 0);
  clearTimeout(unseen);
  unseen = setTimeout(() => {
    unseen = null;
    showIfBusy();
  }, SEEING_MS);
  showIfBusy();
}

function showRound() {
  const { rows } = round;
  if (!rows.length) return show("empty");
  const row = current();
  const [kept, changed, skipped] = ["kept", "changed", "skipped"].map((state) => rows.filter((own) => stateOf(own) === state).length);
  $("place").textContent = row ? `Row ${rows.indexOf(row) + 1} of ${rows.length}` : `All ${count(rows.length, "row")} done`;
  $("tally").textContent = last() ? `${kept} kept · ${changed} changed · ${skipped} skipped` : "What is this row's true class?";
  $("steps").replaceChildren(...rows.map((own) => element("i", { className: own === row ? "current" : stateOf(own) })));
  Object.assign($("steps"), { ariaValueNow: kept + changed + skipped, ariaValueMax: rows.length });
  $("save").firstChild.textContent = kept + changed ? `Save (${kept + changed})` : "Save";
  $("save").disabled = $("undo").disabled = !last();
  main.classList.toggle("many", hasManyClasses());
  show(row ? "work" : "finished");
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
  $("row").scrollTop = 0;
  showChoices(row);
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
  $("search").hidden = !hasManyClasses();
  $("search").placeholder = `Type to search ${round.classes.length.toLocaleString("en")} classes`;
  showClasses(0);
}

// A class that is itself a digit has that key. Any other keeps the key that it had, unless a digit now needs it.
function assignedKeys(classes) {
  if (classes.length > LISTED_CLASSES) return new Map();
  const assigned = new Map(classes.filter((label) => DIGIT_KEYS.includes(label)).map((label) => [label, label]));
  for (const [key, label] of keys) {
    if (classes.includes(label) && !assigned.has(key)) assigned.set(key, label);
  }
  for (const label of classes) {
    if (![...assigned.values()].includes(label)) assigned.set(DIGIT_KEYS.find((key) => !assigned.has(key)), label);
  }
  return assigned;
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
    element("button", { onclick: () => pick(label) }, key && key !== label ? element("kbd", {}, key) : "", element("bdi", {}, label));
  const areDigits = round.classes.every((label) => keys.get(label) === label);
  document.querySelector("[for=search]").textContent = areDigits ? "Or press its digit" : "Or pick a class";
  $("classes").className = areDigits ? "digits" : hasManyClasses() ? "found" : "";
  if (!hasManyClasses()) return $("classes").replaceChildren(...[...keys].map(([key, label]) => button(label, key)));
  const buttons = matches().map((label) => button(label));
  if (!buttons.length) return $("classes").replaceChildren(element("p", { className: "gap" }, "No class matches."));
  $("classes").replaceChildren(...buttons);
  match = Math.max(Math.min(marked, buttons.length - 1), 0);
  $("classes").scrollTop = 0;
  if ($("search").value.trim()) {
    buttons[match].setAttribute("aria-current", "true");
    buttons[match].scrollIntoView({ block: "nearest" });
  }
}

function describe(outcome) {
  if (!outcome) return "The server's reply was lost, but your answers are saved.";
  if (!("replaced" in outcome)) return "There was no answer to save, so the model is as it was.";
  const sentences = [`You replaced ${count(outcome.replaced, "label")} and confirmed ${outcome.confirmed}.`];
  if (outcome.too_old) sentences.push(`${count(outcome.too_old, "row")} had become too old to be relabelled. Those answers count for the estimates alone.`);
  if (outcome.unchanged) sentences.push(`${count(outcome.unchanged, "answer")} had been saved before.`);
  return sentences.join(" ");
}

function showSaved({ outcome, before, after }) {
  $("outcome").textContent = describe(outcome);
  $("moves").hidden = $("basis").hidden = !after;
  if (after) showMoves(before, after);
  show("saved");
}

function showMoves(before, after) {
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
  $("basis").textContent = after.estimates_from_reviews
    ? after.basis.replace(" (driftsieve review)", "")
    : `${count(after.reviewed_rows, "reviewed row")} so far: too few for the estimates to rest on. Review some more.`;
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
  if (event.key === "Enter" && label !== undefined && !event.repeat) pick(label);
  else if (event.key === "Escape") {
    endSearch();
    showClasses(0);
  } else if (event.key === "ArrowDown" || event.key === "ArrowUp") showClasses(match + (event.key === "ArrowUp" ? -1 : 1));
  else return;
  event.preventDefault();
};

// With many classes, letters are for typing a name, and a shortcut needs Alt.
const LETTERS = { a: "accept", g: "keep", s: "skip", u: "undo", w: "save" };

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.repeat) return;
  if (event.altKey) {
    const letter = key in LETTERS ? key : event.code.replace("Key", "").toLowerCase(); // on a Mac, Alt changes the key
    if (!hasManyClasses() || !(letter in LETTERS)) return;
    actions[LETTERS[letter]]();
  } else if (event.target.matches("input") || ([" ", "enter"].includes(key) && event.target.matches("button, a"))) return;
  else if (key === "enter") $(view).querySelector(".primary")?.click();
  else if (key === "backspace") actions.undo();
  else if (hasManyClasses()) {
    if (view === "work" && (/^\S$/u.test(key) || key === "dead" || key === "process")) $("search").focus();
    if (key !== "/") return; // the letter goes on to the search box
  } else if (keys.has(key)) pick(keys.get(key));
  else if (key in LETTERS) actions[LETTERS[key]]();
  else return;
  event.preventDefault();
};

// Another tab may have answered, and the model may have learnt.
const catchUp = () => isInRound() && !isWorking && !document.hidden && work(refresh);
if (!("readOnly" in settings)) {
  actions.draw();
  document.addEventListener("visibilitychange", catchUp);
  watchHealth((health) => health && health.commit !== round.commit && catchUp());
}
