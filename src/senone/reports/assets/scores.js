// A sentence is [id, pairs]. A pair is a word if it is right, and otherwise [said, recognised].
const sentences = data("sentences").map(([id, pairs]) => ({
  id,
  pairs,
  errors: pairs.filter(Array.isArray).length,
}));

function sentenceText({ id, pairs }) {
  const said = pairs.map((pair) => (Array.isArray(pair) ? pair[0] : pair)).filter(Boolean);
  const errors = pairs.filter(Array.isArray).map(([a, b]) => `${a ?? "∅"}→${b ?? "∅"}`);
  return [id, ...said, ...errors].join(" ");
}

function pairCell(pair) {
  if (!Array.isArray(pair)) return element("span", "pair", [pair]);
  const kind = pair[0] === null ? "inserted" : pair[1] === null ? "deleted" : "substituted";
  const cell = element("span", `pair ${kind}`, pair.map((word) => element("span", "", [word ?? "∅"])));
  return Object.assign(cell, { title: kind });
}

function sentenceRow({ id, pairs, errors }) {
  const head = element("div", "note", [`${id} · ${errors} error${errors === 1 ? "" : "s"}`]);
  const words = Object.assign(element("div", "pairs", pairs.map(pairCell)), { dir: "auto" });
  return element("div", "sentence", [head, words]);
}

searchableList([[...sentences].sort((a, b) => b.errors - a.errors), sentences], sentenceText, sentenceRow);
