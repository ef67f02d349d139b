for (const button of document.querySelectorAll(".table [data-save]")) {
  const table = button.closest(".table").querySelector("table");
  const format = button.dataset.save.split(".").at(-1);
  button.addEventListener("click", () => {
    const lines = [...table.rows].filter((row) => !row.hidden).map((row) => row.dataset[format]);
    download(button, lines.join(""), table.dataset.filter);
  });
}

// A table that is too wide becomes a list of cards, in which every figure has its column's name.
function fit(box) {
  const table = box.querySelector("table");
  table.classList.remove("cards");
  table.classList.toggle("cards", table.offsetWidth > box.clientWidth);
}

const tableWidths = new WeakMap();
const tableResizes = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    // Fitting changes the height, which an observer must not do to what it observes.
    if (tableWidths.get(target) !== contentRect.width) requestAnimationFrame(() => fit(target));
    tableWidths.set(target, contentRect.width);
  }
});

for (const box of document.querySelectorAll(".table")) {
  const [header, ...rows] = box.querySelector("table").rows;
  for (const cell of rows.flatMap((row) => [...row.cells])) {
    cell.dataset.label = header.cells[cell.cellIndex].textContent;
  }
  fit(box);
  tableResizes.observe(box);
}
