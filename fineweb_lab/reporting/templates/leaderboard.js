const UNITS = { k: 1e3, M: 1e6, B: 1e9, T: 1e12 };

function sortKey(cell, isFigure) {
  const text = cell.textContent;
  if (!isFigure) return text.toLowerCase();
  return parseFloat(text.replace(/[±,]/g, "")) * (UNITS[text.at(-1)] ?? 1);
}

function sortBy(table, column, direction) {
  const header = table.tHead.rows[0].cells[column];
  const isFigure = !header.classList.contains("text") || /^(rank|could be)$/.test(header.textContent);
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const keyed = [...table.tBodies[0].rows].map((row) => [sortKey(row.cells[column], isFigure), row]);
  // A row without a value stays last, either way.
  keyed.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || direction * ((a > b) - (a < b)));
  table.tBodies[0].append(...keyed.map(([, row]) => row));
  remember(table.id, [column, direction]);
}

const boards = [...document.querySelectorAll("table.board")];
for (const table of boards) {
  for (const header of table.tHead.rows[0].cells) {
    header.append(element("button", "", ...header.childNodes));
    header.addEventListener("click", () => {
      sortBy(table, header.cellIndex, header.getAttribute("aria-sort") === "ascending" ? -1 : 1);
    });
  }
  if (choices[table.id]) sortBy(table, ...choices[table.id]);
}

function filterBy(wanted) {
  const words = wanted.toLowerCase().split(/\s+/).filter(Boolean);
  const rows = boards.flatMap((table) => [...table.tBodies[0].rows]);
  for (const row of rows) {
    const text = [...row.querySelectorAll(".text")].map((cell) => cell.textContent).join(" ");
    row.hidden = !words.every((word) => text.toLowerCase().includes(word));
  }
  for (const table of boards) table.dataset.filter = words.join("-");
  for (const board of document.querySelectorAll("section")) {
    const own = [...board.querySelector("tbody").rows];
    const matching = own.filter((row) => !row.hidden).length;
    board.querySelector("output").value = words.length ? `${matching} of ${own.length} rows match.` : "";
  }
  remember("filter", wanted);
}

const filter = document.getElementById("filter");
filter.addEventListener("input", () => filterBy(filter.value));
filterBy((filter.value = choices.filter ?? ""));
