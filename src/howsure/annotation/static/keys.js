// Keyboard shortcuts. Every page also works without them. This runs after drafts.js.

const TYPING_MS = 400; // so soon after a key that meant nothing, another is typing too
const NEXT_DIGIT_MS = 700;

const points = [...document.querySelectorAll(".point")];
const comment = document.querySelector(".comment textarea");
const numbered = [...document.querySelectorAll("[data-number]")];
let current = 0;
let isWriting = Boolean(comment) && comment.value !== comment.defaultValue;
let lastTyped = -Infinity;
let number = ""; // as far as it is typed
let numberTimer;

// The style sheet keeps a new page's buttons shut for a moment, and their keys wait with them.
const isShut = (control) => getComputedStyle(control).pointerEvents === "none";
const firstOpenPoint = () => points.findIndex((point) => !point.querySelector(":checked"));
const startingWith = (start) => numbered.filter((each) => each.dataset.number.startsWith(start));

// Where the layout has no Latin letters, or its digits need Shift, a key goes by its place.
function keyOf(event) {
  const [, letter, digit] = event.code.match(/^(?:Key([A-Z])|Digit(\d))$/) ?? [];
  const isLatin = /^[\p{ASCII}\p{Script=Latin}]+$/u.test(event.key) && event.key !== "Process";
  const isMinus = event.key === "-" && startingWith("-").length > 0;
  if (digit && !event.shiftKey && !/^\d$/.test(event.key) && !isMinus) return digit;
  return (letter && !isLatin ? letter : event.key).toLowerCase();
}

// Past the last point none is current, so that a key too many changes nothing.
function markPoint(at) {
  current = Math.max(0, Math.min(at, points.length));
  points.forEach((point, place) => point.classList.toggle("current", place === current));
}

// The point has the focus, and not its radio buttons, which Space and the arrows would tick.
function goToPoint(at) {
  points[Math.max(0, Math.min(at, points.length - 1))].focus();
  markPoint(at);
  return true;
}

function answerPoint(key) {
  const label = points[current]?.querySelector(`[data-point-key="${CSS.escape(key)}"]`);
  if (!label || isShut(label)) return false;
  label.control.click();
  return goToPoint(current + 1);
}

// What is typed next must go to the box, and not be taken for votes.
function openComment() {
  comment.closest("details").open = true;
  comment.focus();
  comment.setSelectionRange(comment.value.length, comment.value.length);
}

// The choices that the number may yet become are marked.
function setNumber(start) {
  clearTimeout(numberTimer);
  number = start;
  const open = start ? startingWith(start) : [];
  numbered.forEach((each) => each.classList.toggle("begun", open.includes(each)));
}

// Where 10 or 1.5 is a choice too, 1 waits to see what follows.
function typeNumber(start) {
  const open = startingWith(start);
  if (!open.length || isShut(open[0])) return false;
  setNumber(start);
  const whole = open.find((each) => each.dataset.number === start);
  if (whole && open.length === 1) whole.click();
  else if (whole) numberTimer = setTimeout(() => whole.click(), NEXT_DIGIT_MS);
  return true;
}

function press(key) {
  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!control || isShut(control)) return false;
  if (key === "enter" && firstOpenPoint() >= 0) return goToPoint(firstOpenPoint());
  if (control.closest(".comment")) {
    openComment();
  } else {
    control.click();
    if (control.matches("summary")) control.scrollIntoView({ block: "nearest" });
  }
  return true;
}

function shortcut(key, event) {
  // A key that is held down must not vote on the next item too.
  const isMeant = !event.repeat && event.timeStamp - lastTyped > TYPING_MS;
  const begun = number;
  if (key.length === 1) setNumber("");
  if (isMeant && typeNumber(begun + key.replace(",", "."))) return true;
  if (isMeant && !begun && (answerPoint(key) || press(key))) return true;
  if (key.length === 1) lastTyped = event.timeStamp;
  return false;
}

function handle(event) {
  const key = keyOf(event);
  const command = event.ctrlKey || event.metaKey;
  const step = { arrowup: -1, arrowdown: 1 }[key];
  if (key === "escape") {
    isWriting = false;
    setNumber("");
  }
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
  // Until Esc, a comment takes the letters, even after a click elsewhere or a reload.
  if (isWriting && comment.value && /^\S$/.test(key)) {
    openComment();
    return false;
  }
  return shortcut(key, event);
}

document.addEventListener("keydown", (event) => {
  if (event.key && !event.isComposing && !event.altKey && handle(event)) event.preventDefault();
});
document.addEventListener("click", () => setNumber(""));
points.forEach((point, at) => point.addEventListener("focusin", () => markPoint(at)));
markPoint(firstOpenPoint());
comment?.addEventListener("input", () => (isWriting = true));
document.querySelector(".comment summary")?.addEventListener("click", (event) => {
  if (comment.closest("details").open && !comment.value) return;
  event.preventDefault();
  openComment();
});
