// Keyboard shortcuts. Every page also works without them. This runs after drafts.js has ticked.

const points = [...document.querySelectorAll(".point")];
let current = 0;

// The style sheet keeps a new page's buttons shut for a moment, and their keys wait with them.
const isShut = (control) => getComputedStyle(control).pointerEvents === "none";

// Where the layout has no Latin letters, or its digits need Shift, a key goes by its place.
function keyOf(event) {
  const [, letter, digit] = event.code.match(/^(?:Key([A-Z])|Digit(\d))$/) ?? [];
  const isLatin = /^[\p{ASCII}\p{Script=Latin}]+$/u.test(event.key) && event.key !== "Process";
  if (digit && !event.shiftKey && !/^\d$/.test(event.key)) return digit;
  return (letter && !isLatin ? letter : event.key).toLowerCase();
}

function markPoint(at) {
  current = Math.max(0, Math.min(at, points.length - 1));
  points.forEach((point, place) => point.classList.toggle("current", place === current));
}

// The point has the focus, and not its radio buttons, which Space and the arrows would tick.
function goToPoint(at) {
  markPoint(at);
  points[current].focus();
  return true;
}

function answerPoint(key) {
  const label = points[current]?.querySelector(`[data-point-key="${CSS.escape(key)}"]`);
  if (!label || isShut(label)) return false;
  label.control.click();
  return goToPoint(current + 1);
}

function press(key) {
  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!control || isShut(control)) return false;
  if (control.closest(".comment")) {
    openComment();
  } else {
    control.click();
    if (control.matches("summary")) control.scrollIntoView({ block: "nearest" });
  }
  return true;
}

// What is typed next must go to the box, and not be taken for votes.
function openComment() {
  const box = document.querySelector(".comment textarea");
  box.closest("details").open = true;
  box.focus();
  box.setSelectionRange(box.value.length, box.value.length);
}

function handle(event) {
  const key = keyOf(event);
  const command = event.ctrlKey || event.metaKey;
  const step = { arrowup: -1, arrowdown: 1 }[key];
  if (event.target.matches("textarea, input:not([type=radio], [type=checkbox])")) {
    if (key === "escape" || (key === "enter" && command)) event.target.blur();
    return key === "enter" && command && press(key);
  }
  if (command || (key === "enter" && event.target.matches("a, button, summary"))) return false;
  if (step && event.target.closest(".point")) {
    const isInside = points[current + step] !== undefined;
    goToPoint(current + step);
    return isInside || event.target.matches("input"); // past either end, the page scrolls
  }
  // A key that is held down must not vote on the next item too.
  return !event.repeat && (answerPoint(key) || press(key));
}

document.addEventListener("keydown", (event) => {
  if (event.key && !event.isComposing && !event.altKey && handle(event)) event.preventDefault();
});
points.forEach((point, at) => point.addEventListener("focusin", () => markPoint(at)));
markPoint(points.findIndex((point) => !point.querySelector(":checked")));
document.querySelector(".comment summary")?.addEventListener("click", (event) => {
  const comment = event.currentTarget.parentElement;
  if (comment.open && !comment.querySelector("textarea").value) return;
  event.preventDefault();
  openComment();
});
