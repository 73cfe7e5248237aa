const token = document.getElementById("token");
const problem = document.getElementById("problem");

// Returns what went wrong, if anything did.
async function signIn() {
  const headers = { Authorization: `Bearer ${token.value.trim().replace(/[^ -~]/g, "?")}` };
  const answer = await fetch("login", { method: "POST", headers });
  if (answer.status === 401) return "That is not the token.";
  if (!answer.ok) return (await answer.json()).detail;
  if ((await fetch("review", { method: "HEAD" })).status === 401) return "Allow cookies for this address, to stay signed in.";
  location.replace(location.pathname);
}

document.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  problem.textContent = (await signIn().catch(() => "The server does not answer.")) ?? "";
  problem.hidden = !problem.textContent;
  token.select();
});
