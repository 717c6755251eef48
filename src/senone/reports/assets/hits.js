const { folder, hits } = data("index");
const player = $("audio");
let chosen;

async function play(hit, row) {
  chosen = hit;
  $("#rows .chosen")?.classList.remove("chosen");
  row.classList.add("chosen");
  try {
    const bytes = soundBytes(await fetchClip(folder, hit));
    if (hit !== chosen) return;
    const earlier = player.src;
    player.src = URL.createObjectURL(new Blob([bytes], { type: "audio/flac" }));
    setTimeout(() => URL.revokeObjectURL(earlier), 10000);
    player.play().catch(() => {}); // It fails only if another hit is chosen meanwhile.
    $("#chosen").textContent = `${hit.term}, in ${hit.recording} at ${hit.start.toFixed(2)} s`;
  } catch (reason) {
    $("#chosen").textContent = `This hit cannot be played. ${reason}`;
  }
}

function hitRow(hit) {
  const times = `${hit.start.toFixed(2)}–${hit.end.toFixed(2)} s`;
  const cells = [hit.term, times, `${Math.round(100 * hit.score)}%`, `${hit.recording} (${hit.speaker})`];
  const row = element("button", "clip", cells.map((text) => element("span", "", [text])));
  row.onclick = () => play(hit, row);
  return row;
}

searchableList(
  [hits, [...hits].sort((a, b) => b.score - a.score)],
  (hit) => `${hit.term} ${hit.recording} ${hit.speaker}`,
  hitRow,
);
