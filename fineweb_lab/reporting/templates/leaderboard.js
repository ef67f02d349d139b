
const UNITS = { k: 1e3, M: 1e6, B: 1e9, T: 1e12 };

function sortKey(cell, isFigure) {
  const text = cell.textContent;
  if (!isFigure) return text.toLowerCase();
  return parseFloat(text.replace("±", "")) * (UNITS[text.at(-1)] ?? 1);
}

function sortBy(table, header) {
  const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const isFigure = !header.classList.contains("text") || /^(rank|could be)$/.test(header.textContent);
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const keyed = [...table.tBodies[0].rows].map((row) => [
    sortKey(row.cells[header.cellIndex], isFigure),
    row,
  ]);
  // A row without a value stays last, either way.
  keyed.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || direction * ((a > b) - (a < b)));
  table.tBodies[0].append(...keyed.map(([, row]) => row));
}

for (const table of document.querySelectorAll("table.board")) {
  for (const header of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    header.addEventListener("click", () => sortBy(table, header));
  }
}

document.getElementById("filter").addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  for (const row of document.querySelectorAll("table.board tbody tr")) {
    const text = [...row.querySelectorAll(".text")].map((cell) => cell.textContent).join(" ");
    row.hidden = !words.every((word) => text.toLowerCase().includes(word));
  }
});
