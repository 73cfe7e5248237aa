for (const box of document.querySelectorAll("input[data-searches]")) {
  box.hidden = false;
  box.addEventListener("input", () => {
    const words = box.value.toLowerCase().split(/\s+/);
    for (const row of document.querySelectorAll(`#${box.dataset.searches} tbody tr`)) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
}

// A bar of the timeline leads to its input's row, which may be in a closed section.
for (const bar of document.querySelectorAll("#timeline a")) {
  bar.addEventListener("click", () => document.querySelector(bar.hash).closest("details")?.setAttribute("open", ""));
}

// Paper has no way to open a section or to end a search.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  const filtered = document.querySelectorAll("tr[hidden]");
  const show = (isShown) => {
    for (const section of closed) section.open = isShown;
    for (const row of filtered) row.hidden = !isShown;
  };
  show(true);
  addEventListener("afterprint", () => show(false), { once: true });
});
