// Swaps in the newest page, and keeps the reader's place and choices.
async function refresh() {
  const lost = document.getElementById("lost");
  try {
    const reply = await fetch("/");
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    for (const chosen of document.querySelectorAll("input:checked, details[open]")) {
      const twin = page.getElementById(chosen.id);
      if (twin) twin[chosen.checked ? "checked" : "open"] = true;
    }
    document.querySelector("main").replaceWith(page.querySelector("main"));
    lost.hidden = true;
  } catch {
    lost.hidden = false;
  }
}
setInterval(() => document.hidden || refresh(), 30000);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
