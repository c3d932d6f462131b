// What a rater has typed or ticked, and not yet sent, outlasts a reload and a look back.

function keepBallot(form) {
  const name = `${form.elements.key.value} ${form.elements.revision.value}`;
  const entries = () => JSON.stringify([...new FormData(form)]);
  const saved = entries();
  const tell = () => (document.getElementById("unsaved").hidden = entries() === saved);
  form.addEventListener("input", tell);
  for (const [field, value] of JSON.parse(sessionStorage.getItem(name) ?? saved)) {
    form.elements[field].value = value;
  }
  if (form.elements.comment.value) form.elements.comment.closest("details").open = true;
  form.addEventListener("input", () => sessionStorage.setItem(name, entries()));
  tell();
}

function keepPrompt(box) {
  const keep = () => sessionStorage.setItem("prompt", box.value);
  box.value = sessionStorage.getItem("prompt") || box.value;
  box.addEventListener("input", keep);
  keep();
}

// A prompt is forgotten only when the server shows that it has it.
function forgetPrompt(shown) {
  const isSent = sessionStorage.getItem("prompt")?.trim() === shown.textContent.trim();
  if (isSent) sessionStorage.removeItem("prompt");
}

const { ask, ballot } = document.forms;
const shown = document.querySelector(".prompt .text");
if (ask) keepPrompt(ask.elements.prompt);
if (ballot) keepBallot(ballot);
if (shown && !document.querySelector(".revealed")) forgetPrompt(shown);
