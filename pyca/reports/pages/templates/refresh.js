// Brings the page up to date in place, so focus, scroll, open rows and chart ranges all stay.
const PERIOD = 30000;
const PATIENCE = 10000;

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (old.localName === "rule-charts") {
    if (old.dataset.series !== fresh.dataset.series) old.dataset.series = fresh.dataset.series;
  } else {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      if (name === "open") continue; // the reader's choice
      if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
      else old.removeAttribute(name);
    }
    morphChildren(old, fresh);
  }
}

// Nodes that stay are not moved, since moving one takes its focus away.
function morphChildren(old, fresh) {
  const left = new Set(old.childNodes);
  const pairs = [...fresh.childNodes].map((child) => {
    const twin = [...left].find((each) => each.nodeName === child.nodeName && each.id === child.id && (each.id || each.className === child.className));
    left.delete(twin);
    return [twin, child];
  });
  left.forEach((gone) => gone.remove());
  let next = old.firstChild;
  for (const [twin, child] of pairs) {
    while (twin instanceof Element && next !== twin && next instanceof Text) next = next.nextSibling;
    if (twin && twin === next) next = next.nextSibling;
    else old.insertBefore(twin ?? child, next);
    if (twin) morph(twin, child);
  }
}

// What the reader is looking at stays where it is when a banner comes or goes above it.
function keepingPlace(change) {
  const top = (element) => element.getBoundingClientRect().top;
  const marks = [document.activeElement, ...document.querySelectorAll("main [id]")]
    .filter((each) => scrollY && each.closest("main") && each.offsetHeight && top(each) >= 0 && top(each) < innerHeight)
    .map((each) => [each, top(each)]);
  change();
  const [kept, before] = marks.find(([each]) => each.isConnected) ?? [];
  if (kept) scrollBy(0, top(kept) - before);
}

async function refresh() {
  const lost = document.getElementById("lost");
  const request = new AbortController();
  // A slow page is still worth waiting for once the reader has been told, but not past the next try.
  const timers = [setTimeout(() => (lost.hidden = false), PATIENCE), setTimeout(() => request.abort(), PERIOD - 1000)];
  try {
    const reply = await fetch(location.origin + location.pathname, { signal: request.signal });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const main = page.querySelector("main");
    if (!main) throw new Error(`the reply is not pyca's page (${reply.status})`);
    // The page of an error comes without the charts' scripts.
    if (page.getElementById("bokeh") && !document.getElementById("bokeh")) location.reload();
    else keepingPlace(() => morph(document.querySelector("main"), main));
    document.title = page.title;
    lost.querySelector("time").textContent = page.querySelector("#lost time").textContent;
    lost.hidden = true;
  } catch {
    lost.hidden = false;
  }
  timers.forEach(clearTimeout);
}
setInterval(() => document.hidden || refresh(), PERIOD);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
