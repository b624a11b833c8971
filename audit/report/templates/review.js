"use strict";
// Filtering and ranking of the review list, whose rows are already on the page.

const REVIEW_PAGE = 15;
const reviewRows = [...document.querySelectorAll("#review-list tbody tr")];
const labelOf = (row) => row.querySelector("a").dataset.domain;

function showReview(most = REVIEW_PAGE) {
  const kind = byId("review-kind").value, order = byId("review-order").value;
  const sought = byId("review-search").value.trim().toLowerCase();
  const isLabel = reviewRows.some((row) => labelOf(row).toLowerCase() === sought);
  const has = (row) => isLabel
    ? labelOf(row).toLowerCase() === sought
    : [2, 3, 4].some((n) => row.cells[n].textContent.toLowerCase().includes(sought));
  const found = reviewRows.filter((row) => (!kind || row.cells[1].textContent === kind) && has(row));
  const shown = found.sort((a, b) => a.dataset[order] - b.dataset[order]).slice(0, most);
  for (const row of reviewRows) row.hidden = true;
  for (const row of shown) row.hidden = false;
  byId("review-list").tBodies[0].prepend(...shown);
  byId("review-note").textContent = found.length > most ? `The first ${number(most)} of ${number(found.length)}.` : found.length ? "" : "No item matches.";
  byId("review-more").hidden = found.length <= most;
  byId("review-more").onclick = () => showReview(most + 50);
}

/** A link to a domain's items, if it has any. */
function reviewLink(label) {
  if (!reviewRows.some((row) => labelOf(row) === label)) return "";
  const onclick = () => {
    byId("review-kind").value = "";
    byId("review-search").value = label;
    showReview();
  };
  return element("a", { href: "#review", className: "screen", onclick }, "See its review items.");
}

if (reviewRows.length) {
  for (const id of ["review-kind", "review-order", "review-search"]) byId(id).oninput = () => showReview();
  showReview();
}
