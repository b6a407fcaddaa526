"use strict";
let sorting = null;

function sortTrials() {
  const table = document.getElementById("trials");
  if (!table || !sorting) return;
  const { column, sign } = sorting;
  const compare = (a, b) => {
    const [first, second] = [a, b].map((row) => row.cells[column]);
    const [x, y] = [first, second].map((cell) => Number(cell.dataset.key));
    // Cells without a number go last in either direction.
    if (isNaN(x) !== isNaN(y)) return isNaN(x) ? 1 : -1;
    return sign * (isNaN(x) ? first.textContent.localeCompare(second.textContent) : x - y);
  };
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compare));
  for (const heading of table.tHead.rows[0].cells) {
    heading.ariaSort = heading.cellIndex !== column ? null : sign > 0 ? "ascending" : "descending";
  }
}

document.addEventListener("click", async ({ target }) => {
  const heading = target.closest("#trials th");
  if (heading) {
    sorting = { column: heading.cellIndex, sign: heading.ariaSort === "ascending" ? -1 : 1 };
    sortTrials();
  } else if (target.matches(".copy")) {
    const text = target.nextElementSibling;
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(text.textContent);
      target.textContent = "Copied";
    } catch {
      target.textContent = "Selected";
    }
  }
});

// The dashboard's server sends a page only when it differs from the one shown.
async function follow(version) {
  const badge = document.getElementById("live");
  try {
    const reply = await fetch(`${location.search}&shown=${version}`);
    if (!reply.ok) throw new Error(reply.statusText);
    if (reply.status === 200) version = show(await reply.text());
    [badge.textContent, badge.className] = ["live", "tag good"];
  } catch {
    [badge.textContent, badge.className] = ["not updating", "tag"];
  }
  setTimeout(follow, 2000, version);
}

function show(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const { id } of document.querySelectorAll("details[open]")) {
    page.getElementById(id)?.setAttribute("open", "");
  }
  const table = () => document.getElementById("trials")?.parentElement;
  const place = [table()?.scrollLeft, table()?.scrollTop];
  for (const part of ["#state", "main"]) {
    document.querySelector(part).replaceWith(page.querySelector(part));
  }
  sortTrials();
  table()?.scrollTo(...place);
  return page.querySelector("script").dataset.version;
}

if (document.currentScript.dataset.version) follow(document.currentScript.dataset.version);
