// Keyboard shortcuts. Every page also works without them.
"use strict";

const points = [...document.querySelectorAll(".point")];
let current = 0;

function goToPoint(at) {
  current = Math.min(at, points.length - 1);
  points.forEach((point, place) => point.classList.toggle("current", place === current));
}

function answerPoint(key) {
  const radio = points[current]?.querySelector(`[data-point-key="${CSS.escape(key)}"]`);
  if (!radio) return false;
  radio.checked = true;
  goToPoint(current + 1);
  const next = points[current];
  (next.querySelector(":checked") ?? next.querySelector("input")).focus();
  return true;
}

function press(key) {
  const target = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!target) return false;
  const box = target.closest(".comment");
  if (box) {
    box.open = true;
    box.querySelector("textarea").focus();
  } else {
    target.click();
    if (target.matches("summary")) target.scrollIntoView({ block: "nearest" });
  }
  return true;
}

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const command = event.ctrlKey || event.metaKey;
  let handled = false;
  if (event.isComposing || event.altKey) return;
  if (event.target.matches("textarea, input:not([type=radio])")) {
    if (key === "escape" || (key === "enter" && command)) event.target.blur();
    handled = key === "enter" && command && press(key);
  } else if (!command && !(key === "enter" && event.target.matches("a, button, summary"))) {
    // A key that is held down must not vote on the next item too.
    handled = !event.repeat && (answerPoint(key) || press(key));
  }
  if (handled) event.preventDefault();
});

points.forEach((point, at) => point.addEventListener("focusin", () => goToPoint(at)));
goToPoint(0);

// A comment outlasts a look back at the last item.
const ballot = document.forms.ballot;
if (ballot) {
  const name = `${ballot.elements.key.value} ${ballot.elements.revision.value}`;
  const box = ballot.elements.comment;
  box.value = sessionStorage.getItem(name) ?? box.value;
  if (box.value) box.closest("details").open = true;
  box.addEventListener("input", () => sessionStorage.setItem(name, box.value));
}

// The second half of a double click may land on the next item, once that has loaded.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});
document.addEventListener("focusin", (event) => {
  if (event.target.matches(".link")) event.target.select();
});
