// Marks are kept in the browser under a digest of each clip, so they last while it is the same.
// Where storage is refused, they last as long as the page.
function stored(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

function countMarks() {
  const count = (verdict) => clips.filter((clip) => clip.mark === verdict).length;
  $("#marked").textContent = `${count("right")} right, ${count("wrong")} wrong, ${count("")} not marked`;
}

function mark(verdict) {
  if (!chosen) return;
  chosen.row.dataset.mark = chosen.mark = verdict;
  const key = `senone-${chosen.key}`;
  stored((storage) => (verdict ? storage.setItem(key, verdict) : storage.removeItem(key)));
  countMarks();
  if (verdict) step(1, true);
}

function saveMarks() {
  const lines = (verdict) => inOrder.filter((clip) => clip.mark === verdict).map((clip) => clip.line);
  const text = [
    "# Marked wrong. Give this file to senone as --exclude.",
    ...lines("wrong"),
    "# Marked right:",
    ...lines("right").map((line) => `# ${line}`),
  ];
  const href = URL.createObjectURL(new Blob([text.join("\n"), "\n"], { type: "text/plain" }));
  Object.assign(element("a", ""), { href, download: listName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

const actions = {
  r: () => mark("right"),
  w: () => mark("wrong"),
  u: () => mark(""),
  s: saveMarks,
  j: () => step(1, true),
  k: () => step(-1, true),
  " ": () => (player.paused ? play() : player.pause()),
};

for (const button of document.querySelectorAll("[data-key]")) button.onclick = actions[button.dataset.key];

document.onkeydown = (event) => {
  const isTaken = event.target.matches("input[type=search], select, summary") || (event.target === player && event.key === " ");
  if (isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
  // On a keyboard of another script, a key counts by its place.
  const key = (/^[ -~]$/.test(event.key) ? event.key : event.code.replace(/^Key/, "")).toLowerCase();
  if (!Object.hasOwn(actions, key)) return;
  event.preventDefault();
  if (!event.repeat || "jk".includes(key)) actions[key]();
};

for (const clip of clips) {
  clip.mark = stored((storage) => storage.getItem(`senone-${clip.key}`)) ?? "";
  if (clip.row) clip.row.dataset.mark = clip.mark;
}
countMarks();
