// The keys of every page, and lists that apply as soon as a pointer chooses from them.
"use strict";

const isTyping = (element) => element.matches("input[type=search], select");

function step(by) {
  const steps = [...document.querySelectorAll(".step")];
  const at = steps.indexOf(document.activeElement.closest(".step"));
  const inView = steps.findIndex((each) => each.getBoundingClientRect().bottom > 0);
  const next = steps[at < 0 ? inView : at + by];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: next.matches(".card") ? "start" : "nearest" });
}

function toggleFolds() {
  const folds = [...(document.activeElement.closest(".card") ?? document).querySelectorAll(".fold")];
  const open = folds.some((fold) => !fold.open);
  for (const fold of folds) fold.open = open;
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.activeElement.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || isTyping(event.target)) return;
  // On a keyboard of another alphabet, a letter goes by its place.
  const key = /^[ -~]$/.test(event.key) ? event.key : event.code.replace(/^Key/, "").toLowerCase();
  const target = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else if (key === "o") toggleFolds();
  else if (!target) return;
  else if (target.matches("input")) target.select();
  else {
    target.focus();
    target.click();
  }
  event.preventDefault();
});

// The arrow keys change a list at each step, so from the keyboard it waits for Enter.
let byPointer = false;
document.addEventListener("pointerdown", () => (byPointer = true));
document.addEventListener("keydown", (event) => {
  byPointer = false;
  if (event.key === "Enter" && event.target.matches("select")) event.target.form.requestSubmit();
});
document.addEventListener("change", (event) => {
  if (byPointer && event.target.matches("select")) event.target.form.requestSubmit();
});

// An address to send has no empty parameters.
document.addEventListener("formdata", ({ formData }) => {
  const filled = [...formData].filter(([, value]) => value !== "");
  for (const name of new Set(formData.keys())) formData.delete(name);
  for (const [name, value] of filled) formData.append(name, value);
});

// Large runs take a while to open for the first time, and the page says that it is at work.
const wait = () => document.body.classList.add("waiting");
document.addEventListener("submit", wait);
document.addEventListener("click", (event) => {
  const staysHere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (!staysHere && event.target.closest("#compare, a:not([download], [href^='#'])")) wait();
});
addEventListener("pageshow", () => document.body.classList.remove("waiting"));
