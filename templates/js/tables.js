// Sorting and filtering for every table on a page.

const collator = new Intl.Collator("en", { numeric: true });

function sortKey(cell) {
  const text = (cell.dataset.value ?? cell.textContent).trim();
  if (text === "" || text === "-") return null;
  const number = Number(text.replaceAll(",", ""));
  return Number.isNaN(number) ? text : number;
}

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const current = header.getAttribute("aria-sort");
  const ascending = current ? current === "descending" : header.classList.contains("text");
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const keyed = [...body.rows].map((row) => [sortKey(row.cells[header.cellIndex]), row]);
  keyed.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    const order = typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b);
    return ascending ? order : -order;
  });
  for (const [, row] of keyed) body.append(row);
}

function filterBy(input) {
  const words = input.value.toLowerCase().split(/\s+/);
  for (const row of input.parentElement.querySelector("tbody").rows) {
    const text = row.textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

export function enableTables() {
  for (const header of document.querySelectorAll(".sortable th")) {
    header.tabIndex = 0;
    header.addEventListener("click", () => sortBy(header));
    header.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(header));
  }
  for (const input of document.querySelectorAll(".filter")) {
    input.addEventListener("input", () => filterBy(input));
  }
}
