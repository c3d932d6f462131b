// Small helps to the mouse and to scrolling.

// A slow double click may end after the next page's buttons have opened.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});

document.addEventListener("focusin", (event) => {
  if (event.target.matches(".link")) event.target.select();
});

// Space and Page Down move by what can be seen above the buttons.
const ballot = document.querySelector(".ballot");
if (ballot) {
  new ResizeObserver(() => {
    const covered = getComputedStyle(ballot).position === "sticky" ? ballot.offsetHeight : 0;
    document.documentElement.style.scrollPaddingBottom = `${covered}px`;
  }).observe(ballot);
}
