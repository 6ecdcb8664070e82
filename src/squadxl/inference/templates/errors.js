"use strict";
// Users' text enters the page only as text nodes. Offsets count code points, as Python's do.
const PAGE = 25, LONG_PASSAGE = 2500, MARGIN = 250, UNFOLDED = 2000;
const ERRORS = "all errors", ALL = "everything", ANY_WORD = "any question word";
const byId = (id) => document.getElementById(id);
const { kinds, contexts, questions } = JSON.parse(byId("data").textContent);
const fold = (text) => text.normalize("NFC").toLowerCase();
const foldedContexts = contexts.map(fold);
for (const q of questions) {
  q.folded = fold([q.id, q.question, q.best?.[0], ...q.golds.map(([text]) => text)].join("\n"));
}
let kind = ERRORS, matching = [];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children) made.append(child);
  return made;
}

const isOfKind = (q, name) => name === ALL || (name === ERRORS ? q.kind !== "correct" : q.kind === name);
const hasWord = (q, word) => word === ANY_WORD || q.word === word;
const count = (list, test) => list.filter(test).length.toLocaleString("en");

// Each count is what choosing that filter would show, with the others left as they are.
function update() {
  const text = fold(byId("text").value.trim()), word = byId("word").value;
  const inPassage = foldedContexts.map((each) => byId("passages").checked && each.includes(text));
  const found = questions.filter((q) => q.folded.includes(text) || inPassage[q.context]);
  for (const button of byId("kinds").children) {
    const name = button.value;
    button.textContent = `${name} ${count(found, (q) => hasWord(q, word) && isOfKind(q, name))}`;
    button.setAttribute("aria-pressed", name === kind);
  }
  const ofKind = found.filter((q) => isOfKind(q, kind));
  for (const option of byId("word").options) {
    option.textContent = `${option.value} (${count(ofKind, (q) => hasWord(q, option.value))})`;
  }
  matching = ofKind.filter((q) => hasWord(q, word));
  if (byId("order").value === "confidence") matching.sort((a, b) => b.confidence - a.confidence);
  byId("count").textContent = `${matching.length.toLocaleString("en")} found`;
  byId("questions").replaceChildren();
  showMore();
}

function showMore() {
  const shown = byId("questions").children.length;
  byId("questions").append(...matching.slice(shown, shown + PAGE).map(article));
  byId("more").hidden = shown + PAGE >= matching.length;
}

function article(q) {
  const golds = [...new Set(q.golds.map(([text]) => text))];
  const quiet = (text) => element("span", { className: "quiet" }, text);
  const own = (text) => element("bdi", { lang: document.body.dataset.language }, text);
  const nothing = () => element("i", {}, "no answer");
  const label = { className: q.kind === "correct" ? "kind correct" : "kind", title: kinds[q.kind] };
  return element("article", {},
    element("h2", {}, own(q.question)),
    element("p", {},
      element("span", label, q.kind),
      quiet(" · gold "), golds.length ? own(golds.join(" | ")) : nothing(),
      quiet(" · predicted "), q.abstains ? nothing() : own(q.best[0]),
      quiet(` · F1 ${q.f1.toFixed(2)} · probability ${q.confidence.toFixed(2)} · no-answer probability ${q.noAnswer.toFixed(2)} · ${q.id}`)),
    passage(q));
}

function passage(q) {
  const characters = Array.from(contexts[q.context]), length = characters.length;
  const spanOf = ([text, start]) => [start, start + Array.from(text).length];
  const golds = q.golds.filter(([, start]) => start !== null).map(spanOf);
  const best = q.best ? [spanOf(q.best)] : [];
  const edges = [...golds, ...best, ...q.shading].flatMap(([start, end]) => [start, end]);

  function marked(from, to) {
    const inside = edges.filter((edge) => from < edge && edge < to);
    const cuts = [...new Set([from, to, ...inside])].sort((a, b) => a - b);
    return cuts.slice(1).map((end, index) => {
      const start = cuts[index], holds = ([first, last]) => first <= start && end <= last;
      const piece = element("span", {}, characters.slice(start, end).join(""));
      if (golds.some(holds)) piece.classList.add("gold");
      if (best.some(holds)) piece.classList.add(q.abstains ? "withheld" : "predicted");
      const token = q.shading.find(holds);
      if (token) shade(piece, token[2], token[3]);
      return piece;
    });
  }

  // The text between answers: a margin beside each, and a button that shows more of the rest.
  function folded(from, to, margin) {
    const start = from > 0 ? from + margin : 0, end = to < length ? to - margin : length;
    if (length <= LONG_PASSAGE || end - start < MARGIN) return marked(from, to);
    const onclick = (event) => event.target.replaceWith(...folded(start, end, UNFOLDED));
    const button = element("button", { onclick }, `${(end - start).toLocaleString("en")} characters`);
    return [...marked(from, start), button, ...marked(end, to)];
  }

  const made = element("p", { className: "passage", dir: "auto", lang: document.body.dataset.language });
  const answers = [...golds, ...best].sort(([a], [b]) => a - b);
  let shown = 0;
  for (const [start, end] of answers.length ? answers : [[0, Math.min(length, 1)]]) {
    if (shown < start) made.append(...folded(shown, start, MARGIN));
    if (shown < end) made.append(...marked(Math.max(shown, start), end));
    shown = Math.max(shown, end);
  }
  made.append(...folded(shown, length, MARGIN));
  return made;
}

function shade(piece, start, end) {
  piece.classList.add("shaded");
  piece.title = `start ${start}%, end ${end}%`;
  // Square roots, so that a second choice still shows.
  piece.style.setProperty("--start", 0.08 * Math.sqrt(start));
  piece.style.setProperty("--end", 0.08 * Math.sqrt(end));
}

const usedKinds = Object.keys(kinds).filter((name) => questions.some((q) => q.kind === name));
for (const name of [ERRORS, ...usedKinds, ALL]) {
  const onclick = () => { kind = name; update(); scrollTo(0, 0); };
  byId("kinds").append(element("button", { type: "button", value: name, title: kinds[name] ?? "", onclick }));
}
for (const value of [ANY_WORD, ...[...new Set(questions.map((q) => q.word))].sort()]) {
  byId("word").append(element("option", { value }));
}
byId("filters").oninput = () => { update(); scrollTo(0, 0); };
byId("filters").onsubmit = (event) => event.preventDefault();
byId("more").onclick = showMore;
update();
