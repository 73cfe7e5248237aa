// What the report and the review page share.
const POLL_MS = 2000;
const HEALTH_TIMEOUT_MS = 10000;

document.getElementById("leave").onclick = async () => {
  await fetch("logout", { method: "POST" }).catch(() => null);
  location.reload();
};

// Calls `onHealth` again and again while the page is in view, with null if the server does not answer.
async function watchHealth(onHealth) {
  if (!document.hidden) {
    const asked = fetch("health", { signal: AbortSignal.timeout(HEALTH_TIMEOUT_MS) });
    onHealth(await asked.then((answer) => answer.json()).catch(() => null));
  }
  setTimeout(watchHealth, POLL_MS, onHealth);
}
