// The table of runs: ticking whole rows and columns, and keeping up with runs that are going.
"use strict";

const form = document.getElementById("runs");
const compare = document.getElementById("compare");

// In the order in which they were ticked, as the first is the baseline.
function picked() {
  const ticked = new Set(new FormData(form).getAll("run"));
  const earlier = new URL(location).searchParams.getAll("run").filter((run) => ticked.has(run));
  return [...new Set([...earlier, ...ticked])];
}

function boxesUnder(box) {
  const cell = box.closest("th");
  const selector = box.dataset.all === "row" ? "[name=run]" : `td:nth-child(${cell.cellIndex + 1}) [name=run]`;
  return [...cell.closest(box.dataset.all === "row" ? "tr" : "table").querySelectorAll(selector)];
}

function update() {
  for (const box of form.querySelectorAll("[data-all]")) {
    const own = boxesUnder(box);
    box.checked = own.length > 0 && own.every((each) => each.checked);
  }
  const runs = picked();
  compare.textContent = runs.length > 1 ? `Compare ${runs.length}` : runs.length ? "Open" : "Compare";
  const address = new URL(location);
  address.searchParams.delete("run");
  for (const run of runs) address.searchParams.append("run", run);
  history.replaceState(null, "", address);
}

form.addEventListener("change", ({ target }) => {
  if (target.dataset.all) for (const box of boxesUnder(target)) box.checked = target.checked;
  if (target.type === "checkbox") update();
});
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.target.type !== "checkbox") return;
  event.preventDefault();
  if (!picked().length) event.target.click();
  compare.click();
});
compare.addEventListener("click", (event) => {
  event.preventDefault();
  location.assign(`/compare?${new URLSearchParams(picked().map((run) => ["run", run]))}`.replaceAll("%2F", "/"));
});

let shown = "";
async function refresh() {
  const live = document.getElementById("live");
  const address = new URL(location);
  const response = document.hidden ? null : await fetch(address).catch(() => null);
  const page = new DOMParser().parseFromString(response?.ok ? await response.text() : "", "text/html");
  const fresh = page.getElementById("live");
  // What was ticked while it was fetched would be lost.
  if (fresh && fresh.innerHTML !== shown && address.href === location.href) {
    const focused = document.activeElement.id;
    const scrolled = [...live.querySelectorAll(".wide")].map((table) => table.scrollLeft);
    shown = fresh.innerHTML;
    live.replaceWith(fresh);
    fresh.querySelectorAll(".wide").forEach((table, at) => table.scrollTo(scrolled[at] ?? 0, 0));
    document.getElementById(focused)?.focus({ preventScroll: true });
    update();
  }
  schedule();
}

function schedule() {
  setTimeout(refresh, document.querySelector("[data-unread]") ? 200 : 3000);
}

shown = document.getElementById("live").innerHTML;
update();
schedule();
