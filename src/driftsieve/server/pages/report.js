// A new commit reloads the page, and the browser's history carries the searches and the open sections across.
const TYPING_MS = 3000; // a reload within a word would lose letters

addEventListener("load", () => {
  const problem = document.getElementById("problem");
  const boxes = [...document.querySelectorAll("input[data-searches]")];
  const sections = [...document.querySelectorAll("details")];
  let typedAt = -Infinity;

  function remember() {
    const searches = Object.fromEntries(boxes.map((box) => [box.dataset.searches, box.value]));
    const open = Object.fromEntries(sections.map((section) => [section.id, section.open]));
    history.replaceState({ searches, open, focus: document.activeElement.dataset.searches, scroll: scrollY }, "");
  }

  function restore({ searches, open, focus, scroll }) {
    for (const section of sections) section.open = open[section.id] ?? section.open;
    for (const box of boxes) {
      box.value = searches[box.dataset.searches] ?? "";
      box.dispatchEvent(new Event("input"));
      if (box.dataset.searches === focus) box.focus({ preventScroll: true });
    }
    scrollTo(0, scroll);
    history.replaceState(null, "");
  }

  if (history.state) restore(history.state);
  addEventListener("input", () => (typedAt = performance.now()));
  watchHealth((health) => {
    problem.textContent = health ? health.problem : "The server does not answer, so this report may be out of date.";
    problem.hidden = !problem.textContent;
    if (health && String(health.commit) !== problem.dataset.commit && performance.now() - typedAt > TYPING_MS) {
      remember();
      location.reload();
    }
  });
});
