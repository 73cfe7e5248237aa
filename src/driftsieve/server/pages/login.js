const [token, problem] = ["token", "problem"].map((id) => document.getElementById(id));

document.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const headers = { Authorization: `Bearer ${token.value.trim().replace(/[^ -~]/g, "?")}` };
  const answer = await fetch("login", { method: "POST", headers }).catch(() => null);
  if (answer?.ok) return location.reload();
  problem.textContent = !answer
    ? "The server does not answer."
    : answer.status === 401 ? "That is not the token." : (await answer.json()).detail;
  problem.hidden = false;
  token.select();
});
