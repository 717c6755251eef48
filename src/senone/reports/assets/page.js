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

// A menu shows one of the children of the element that it names.
for (const menu of document.querySelectorAll("select[data-shows]")) {
  menu.onchange = () => {
    const panels = [...document.getElementById(menu.dataset.shows).children];
    panels.forEach((panel, n) => (panel.hidden = n !== menu.selectedIndex));
  };
}

const $ = (selector) => document.querySelector(selector);
const data = (name) => JSON.parse(document.getElementById(name).textContent);

// Strings among the children become text, never markup.
function element(name, className, children = []) {
  const made = Object.assign(document.createElement(name), { className });
  for (const child of children) made.append(child);
  return made;
}

// Fills `searchable` with the items that match its box, in the order chosen in its menu.
// Rows are made as the reader scrolls to them, so a long list opens as quickly as a short one.
function searchableList(orders, textOf, rowOf) {
  const list = { found: [], rows: $("#rows") };
  const plain = (text) => text.normalize().toLowerCase();
  list.grow = (least = 0) => {
    const made = list.rows.childElementCount;
    for (const item of list.found.slice(made, Math.max(made + 50, least))) list.rows.append(rowOf(item));
  };
  const update = () => {
    const items = orders[$("#order").selectedIndex];
    const wanted = plain($("#find").value);
    list.found = wanted ? items.filter((item) => plain(` ${textOf(item)} `).includes(wanted)) : items;
    $("#found").textContent = `${list.found.length.toLocaleString("en")} of ${items.length.toLocaleString("en")}`;
    list.rows.replaceChildren();
    list.rows.scrollTop = 0;
    list.grow();
  };
  $("#find").oninput = $("#order").onchange = update;
  list.rows.onscroll = () => {
    if (list.rows.scrollTop + 2 * list.rows.clientHeight > list.rows.scrollHeight) list.grow();
  };
  for (const link of document.querySelectorAll("a[data-find]")) {
    link.onclick = () => {
      $("#find").value = link.dataset.find;
      update();
    };
  }
  update();
  return list;
}
