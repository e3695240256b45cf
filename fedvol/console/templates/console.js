// Keeps a page up to date, and what is typed into it. Every page also works without this.
const PAUSE = 2000, PATIENCE = 15000;  // milliseconds
const main = document.querySelector("main");
const connection = document.getElementById("connection");
const markupOf = parent => [...parent.children].map(part => part.outerHTML);
let shown = markupOf(main), isLeaving = false;

function say(text, isTrouble) {
  connection.className = !text ? "" : isTrouble ? "refusal" : "unseen";
  if (connection.textContent !== text) connection.textContent = text;
}

// Only the parts that changed are replaced, so typing, selections and the focus stay.
function update(fresh) {
  const focused = main.contains(document.activeElement) && document.activeElement;
  const before = main.querySelector("[data-announce]")?.textContent;
  const markup = markupOf(fresh), parts = [...fresh.children];
  if (markup.length !== shown.length) main.replaceChildren(...parts);
  else parts.forEach((part, n) => markup[n] === shown[n] || main.children[n].replaceWith(part));
  shown = markup;
  if (focused && !focused.isConnected) {
    [...main.querySelectorAll("a")].find(link => link.href === focused.href)?.focus();
  }
  const after = main.querySelector("[data-announce]")?.textContent;
  say(after === before ? "" : after, false);  // for a screen reader
}

async function refresh() {
  const stale = "This page shows what was last known, and will catch up by itself.";
  try {
    const method = "waiting" in main.dataset ? "HEAD" : "GET";
    const options = {method, headers: {"X-Refresh": "1"}, signal: AbortSignal.timeout(PATIENCE)};
    const answer = await fetch(location.href, options);
    if (answer.status === 503) {
      if ("live" in main.dataset) say(`The coordinator is down. ${stale}`, true);
    } else if (answer.status >= 500) {
      say(`The console is not answering. ${stale}`, true);
    } else if (answer.headers.get("Content-Disposition")?.startsWith("attachment")) {
      // A file replaces no page, so another page is opened, and that one fetches it.
      sessionStorage.setItem("file", location.href);
      isLeaving = true;
      location.replace(main.dataset.waiting);
    } else if (!answer.ok || "waiting" in main.dataset) {
      isLeaving = true;
      location.reload();
    } else {
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      update(page.querySelector("main"));
    }
  } catch {
    say(`The console or the coordinator is not answering. ${stale}`, true);
  }
}

for (const input of document.querySelectorAll("input[data-limit]")) {
  input.addEventListener("change", () => {
    const isTooLarge = input.files[0]?.size > input.dataset.limit;
    input.setCustomValidity(isTooLarge ? "This file is too large. Use its first rows." : "");
  });
}

// What is typed stays in the browser until the console has it, which changes the form's data-keep.
for (const form of document.querySelectorAll("form[data-keep]")) {
  const key = form.dataset.draft ?? location.pathname, revision = form.dataset.keep;
  const kept = JSON.parse(localStorage.getItem(key));
  const fields = [...form.querySelectorAll("input:not([type=hidden]), select, textarea")];
  const isTick = field => ["checkbox", "radio"].includes(field.type);
  const nameOf = field => isTick(field) ? `${field.name}=${field.value}` : field.name;
  const stateOf = field => isTick(field) ? "checked" : "value";
  if (kept?.revision !== revision) localStorage.removeItem(key);
  else for (const field of fields) field[stateOf(field)] = kept.typed[nameOf(field)] ?? field[stateOf(field)];
  form.addEventListener("input", () => {
    const typed = Object.fromEntries(fields.map(field => [nameOf(field), field[stateOf(field)]]));
    localStorage.setItem(key, JSON.stringify({revision, typed}));
  });
}
document.querySelector("[data-forget]")?.addEventListener("click", () => localStorage.clear());
addEventListener("pageshow", event => event.persisted && location.reload());

for (const button of document.querySelectorAll("[data-tick-all]")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    for (const box of button.form.querySelectorAll("[type=checkbox]")) box.checked = true;
  });
}

const file = sessionStorage.getItem("file");
sessionStorage.removeItem("file");
if (file) addEventListener("load", () => location.assign(file));

while (!isLeaving && ("live" in main.dataset || "waiting" in main.dataset)) {
  await new Promise(wake => setTimeout(wake, PAUSE));
  if (!document.hidden) await refresh();
}
