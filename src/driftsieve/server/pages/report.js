{
  const problem = document.getElementById("problem");
  const follow = async () => {
    const health = await fetch("health").then((answer) => answer.json()).catch(() => null);
    problem.textContent = health ? health.problem : "The server does not answer, so this report may be out of date.";
    problem.hidden = !problem.textContent;
    const isSearching = document.activeElement.matches("input");
    if (health && String(health.commit) !== problem.dataset.commit && !isSearching && !document.hidden) location.reload();
    else setTimeout(follow, 2000);
  };
  follow();
}
