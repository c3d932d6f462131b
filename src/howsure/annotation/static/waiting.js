// Ask until the answers are in. The page stays as it is, so that Give up can always be pressed.

async function isWaiting() {
  try {
    const reply = await fetch(location.href);
    return reply.headers.has("Retry-After") || reply.status >= 500;
  } catch {
    return true; // the server may be starting again
  }
}

// The answers must not arrive under one who is still typing, whose letters would vote.
let lastTyped = -Infinity;
document.addEventListener("keydown", (event) => (lastTyped = event.timeStamp));

do {
  await new Promise((resume) => setTimeout(resume, 200));
} while ((await isWaiting()) || performance.now() - lastTyped < 2000);
location.reload();
