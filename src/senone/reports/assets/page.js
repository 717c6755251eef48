"use strict";

// A click on the head of a column sorts the table by it, and a second click turns the order.
for (const head of document.querySelectorAll(".table th")) {
  head.onclick = () => {
    const body = head.closest("table").tBodies[0];
    const sign = head.ariaSort === "ascending" ? -1 : 1;
    const text = (row) => row.cells[head.cellIndex].textContent;
    const number = (row) => parseFloat(text(row).replaceAll(",", "").replace("−", "-"));
    const order = head.classList.contains("figure")
      ? (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b))
      : (a, b) => sign * text(a).localeCompare(text(b));
    for (const other of head.parentNode.cells) other.ariaSort = null;
    head.ariaSort = sign > 0 ? "ascending" : "descending";
    for (const row of [...body.rows].sort(order)) body.append(row);
  };
}
