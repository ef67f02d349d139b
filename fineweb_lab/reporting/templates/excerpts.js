const BRIEF = 420; // Characters of a document that are shown unasked.
const AROUND = 70; // Those of a mark's own line on either side of it.
const LINE_COST = 35; // Short lines take more room than their characters.
const LONG_WORD = 20; // A shorter one is never cut.

// Return the stretches to show at first: around the first marks, or else the beginning.
function briefStretches(characters, marks) {
  const stretches = [];
  let left = BRIEF;
  for (const [from, to] of marks.length ? marks : [[0, characters.length]]) {
    const shown = stretches.at(-1)?.[1] ?? 0;
    if (left <= 0) break;
    if (stretches.length && to <= shown) continue;
    let start = Math.max(from, shown);
    while (start > Math.max(from - AROUND, shown) && characters[start - 1] !== "\n") start--;
    let end = Math.max(from, shown);
    while (start > shown && start < end && /\S/.test(characters[start - 1])) start++;
    left -= end - start;
    const isWanted = () => end < to || (end < to + AROUND && characters[end] !== "\n");
    while (end < characters.length && isWanted() && (left > 0 || end < Math.min(to, from + AROUND))) {
      left -= characters[end++] === "\n" ? LINE_COST : 1;
    }
    end += Math.max(characters.slice(end, end + LONG_WORD).findIndex((one) => /\s/.test(one)), 0);
    left -= LINE_COST;
    if (stretches.length && start <= shown + 1) stretches.at(-1)[1] = end;
    else stretches.push([start, end]);
  }
  return stretches;
}

function markedText(characters, marks, stretches) {
  const nodes = [];
  const text = (start, end) => characters.slice(start, end).join("");
  for (const [start, end] of stretches) {
    if (start > 0) nodes.push(nodes.length ? "\n… " : "… ");
    let done = start;
    for (const [from, to] of marks.filter(([from, to]) => to > start && from < end)) {
      const marked = text(Math.max(from, start), Math.min(to, end));
      nodes.push(text(done, Math.max(from, start)), element("mark", "", marked));
      done = Math.min(to, end);
    }
    nodes.push(text(done, end));
  }
  return stretches.at(-1)[1] < characters.length ? [...nodes, " …"] : nodes;
}

// Turn an excerpt that holds a whole document into a short one, which opens on request.
function shorten(excerpt, marks, isWhole) {
  const body = excerpt.lastElementChild;
  const characters = [...body.textContent]; // Marks count as Python does, in code points.
  const brief = briefStretches(characters, marks);
  const label = isWhole ? "Show the whole text" : `Show ${characters.length.toLocaleString("en")} characters of it`;
  const button = element("button", "more");
  const show = (isOpen) => {
    body.replaceChildren(...markedText(characters, marks, isOpen ? [[0, characters.length]] : brief));
    body.tabIndex = isOpen ? 0 : -1;
    button.textContent = isOpen ? "Show less" : label;
    button.ariaExpanded = isOpen;
  };
  show(false);
  button.addEventListener("click", () => show(button.ariaExpanded === "false"));
  if (brief[0][0] > 0 || brief[0][1] < characters.length) excerpt.append(button);
  return excerpt;
}

for (const excerpt of document.querySelectorAll(".excerpt")) {
  shorten(excerpt, JSON.parse(excerpt.dataset.marks), !("cut" in excerpt.dataset));
}
