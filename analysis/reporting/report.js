"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);

function setUpNavigation() {
  const links = all("nav a[href^='#']");
  const mark = () => {
    const line = document.querySelector("nav").offsetHeight + innerHeight / 4;
    const isPassed = (link) => byId(link.hash.slice(1)).getBoundingClientRect().top < line;
    const current = links.findLast(isPassed);
    for (const link of links) link.ariaCurrent = link === current ? "true" : null;
  };
  addEventListener("scroll", mark, { passive: true });
  mark();
}

// Whatever belongs to some strata lists their numbers in data-strata.
function setUpFilter() {
  const filter = byId("filter");
  if (!filter) return;
  const apply = () => {
    const chosen = filter.selectedOptions[0];
    const wanted = new Set(filter.value.split(" "));
    for (const item of all("[data-strata]")) {
      const isWanted = item.dataset.strata.split(" ").some((number) => wanted.has(number));
      item.hidden = Boolean(filter.value) && !isWanted;
    }
    byId("filtered").hidden = !filter.value;
    byId("filtered").textContent = `Showing only what has: ${chosen.text}.`;
  };
  filter.addEventListener("change", apply);
  apply();
}

function setUpCurves() {
  const choices = all("input[name=curve]");
  const apply = () => {
    for (const choice of choices) byId(choice.value).classList.toggle("unchosen", !choice.checked);
  };
  for (const choice of choices) choice.addEventListener("change", apply);
  apply();
}

function sortBy(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const words = new Intl.Collator("en", { numeric: true });
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, text: cell.textContent, number: Number(cell.dataset.value) };
  });
  // Numbers come before words, and empty cells last, whichever way the order runs.
  const rank = ({ text, number }) => (Number.isNaN(number) ? (text ? 1 : 2) : 0);
  const order = (a, b) => (rank(a) ? words.compare(a.text, b.text) : a.number - b.number);
  rows.sort((a, b) => rank(a) - rank(b) || sign * order(a, b));
  body.append(...rows.map(({ row }) => row));
}

function setUpTables() {
  for (const heading of all("table.sortable thead th")) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(heading));
    heading.append(button);
  }
}

function setUpGraph() {
  const svg = byId("graph-view");
  if (!svg) return;
  const view = svg.viewBox.baseVal;
  const whole = { x: view.x, y: view.y, width: view.width, height: view.height };
  const pixelsAPoint = () => svg.getScreenCTM().a;
  const middle = () => ({ x: view.x + view.width / 2, y: view.y + view.height / 2 });
  const pan = (right, down) => {
    const scale = pixelsAPoint();
    view.x -= right / scale;
    view.y -= down / scale;
  };
  const zoom = (factor, about = middle()) => {
    const bounded = Math.max(view.width / whole.width / 2, Math.min(factor, 8 / pixelsAPoint()));
    view.x = about.x + (view.x - about.x) / bounded;
    view.y = about.y + (view.y - about.y) / bounded;
    view.width /= bounded;
    view.height /= bounded;
  };
  const select = (number) => {
    for (const node of all(".node", svg)) {
      node.classList.toggle("chosen", node.dataset.community === number);
    }
    for (const edge of all(".edge", svg)) {
      edge.classList.toggle("chosen", [edge.dataset.source, edge.dataset.target].includes(number));
    }
    for (const card of all(".community")) {
      card.classList.toggle("chosen", card.id === `community-${number}`);
    }
  };
  const goTo = (number) => {
    const box = svg.querySelector(`[data-community="${number}"]`).getBBox();
    zoom(Math.max(1, 1.3 / pixelsAPoint()));
    view.x = box.x + (box.width - view.width) / 2;
    view.y = box.y + (box.height - view.height) / 2;
    svg.scrollIntoView({ block: "nearest" });
  };

  const fit = () => Object.assign(view, whole);
  byId("zoom-in").addEventListener("click", () => zoom(1.5));
  byId("zoom-out").addEventListener("click", () => zoom(1 / 1.5));
  byId("zoom-fit").addEventListener("click", fit);
  addEventListener("beforeprint", fit);
  svg.addEventListener("wheel", (event) => {
    // A plain turn scrolls the page, until the reader has clicked in the graph.
    if (!event.ctrlKey && !event.metaKey && !svg.matches(":focus-within")) return;
    event.preventDefault();
    const point = new DOMPoint(event.clientX, event.clientY);
    const turn = event.deltaMode ? 30 * event.deltaY : event.deltaY;
    zoom(Math.exp(-turn / 400), point.matrixTransform(svg.getScreenCTM().inverse()));
  }, { passive: false });
  svg.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };
    if (!(event.key in step)) return;
    event.preventDefault();
    pan(...step[event.key]);
  });

  let held = null;
  svg.addEventListener("dragstart", (event) => event.preventDefault());
  svg.addEventListener("pointerdown", (event) => (held = event));
  svg.addEventListener("lostpointercapture", () => (held = null));
  svg.addEventListener("pointermove", (event) => {
    if (!event.buttons) held = null;
    if (event.pointerId !== held?.pointerId) return;
    const [right, down] = [event.clientX - held.clientX, event.clientY - held.clientY];
    // Capturing keeps the click from the community, so a shaky click must not start a drag.
    if (!svg.hasPointerCapture(event.pointerId) && Math.hypot(right, down) < 4) return;
    svg.setPointerCapture(event.pointerId);
    pan(right, down);
    held = event;
  });

  byId("graph").addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#community-']");
    if (!link) return;
    event.preventDefault();
    const number = link.getAttribute("href").replace("#community-", "");
    select(number);
    if (!svg.contains(link)) goTo(number);
  });
  select("0");
}

document.documentElement.classList.add("scripted");
setUpTables();
setUpFilter();
setUpCurves();
setUpGraph();
setUpNavigation();
