"use strict";
// The table of domains: a tree that can be searched, sorted, or cut at one level.

const PAGE = 300;

function rowsOf(columns) {
  const keys = Object.keys(columns);
  return (columns[keys[0]] ?? []).map((_, n) => {
    const row = {};
    for (const key of keys) row[key] = columns[key][n];
    return row;
  });
}

const due = (cell) => cell.reported + cell.imputed + cell.corrected + cell.unfilled;

/** A column sorts by `value`, and shows it through `show`. */
function countColumns() {
  return [
    { title: "Businesses", value: due },
    { title: "Reported", value: (cell) => cell.reported },
    { title: "Imputed", value: (cell) => cell.imputed },
    { title: "Unfilled", value: (cell) => cell.unfilled },
    { title: "Imputed, by count", value: (cell) => (due(cell) ? cell.imputed / due(cell) : null), show: (rate) => percent(rate), meter: true },
  ];
}

class Tree {
  constructor(tables, columns, onChoice = () => {}) {
    this.domains = rowsOf(tables.domains);
    for (const domain of this.domains) {
      domain.parent = this.domains[domain.parent]; // a parent comes before its children
      Object.assign(domain, { label: `${domain.level}:${domain.code}`, children: [], cells: new Map() });
      domain.parent?.children.push(domain);
    }
    for (const cell of rowsOf(tables.cells)) this.domains[cell.place].cells.set(cell.target, cell);
    this.columns = [{ title: "Domain" }, ...columns];
    this.onChoice = onChoice;
    this.chosen = this.domains[0];
    this.open = new Set([this.chosen]);
    this.order = { column: this.columns[0], sign: 1 };
    this.most = PAGE;

    byId("target").append(...tables.targets.map(({ name }) => new Option(name, name)));
    const levels = new Set(this.domains.slice(1).map((domain) => domain.level));
    byId("level").append(...[...levels].map((level) => new Option(`all of level ${level}`, level)));
    byId("target").onchange = () => this.choose(this.chosen);
    byId("level").onchange = byId("search").oninput = () => this.restart();
    this.render();
  }

  get target() { return byId("target").value; }

  get flat() { return Boolean(byId("level").value || byId("search").value.trim()); }

  cell(domain) { return domain.cells.get(this.target); }

  sorted(domains) {
    const { column, sign } = this.order;
    const key = (domain) => (column.value ? column.value(this.cell(domain), domain) : domain.code);
    const keyed = domains.filter((domain) => this.cell(domain)).map((domain) => [key(domain), domain]);
    keyed.sort(([a], [b]) => (a == null) - (b == null) || sign * ((a > b) - (a < b)));
    return keyed.map(([, domain]) => domain);
  }

  /** Each visible domain, with its depth. */
  visible() {
    if (!this.flat) {
      const under = (domain, depth) => [
        [domain, depth],
        ...(this.open.has(domain) ? this.sorted(domain.children).flatMap((child) => under(child, depth + 1)) : []),
      ];
      return under(this.domains[0], 0);
    }
    const level = byId("level").value;
    const sought = byId("search").value.trim().toLowerCase();
    const matches = (domain) =>
      (!level || domain.level === level) &&
      [sought.includes(":") ? domain.label : domain.code, domain.name, this.cell(domain)?.status]
        .some((text) => text?.toLowerCase().includes(sought));
    return this.sorted(this.domains.filter(matches)).map((domain) => [domain, 0]);
  }

  heading(column) {
    const current = this.order.column === column;
    const onclick = () => {
      this.order = { column, sign: current ? -this.order.sign : column.value ? -1 : 1 };
      this.restart();
      byId("tree").querySelector("[aria-sort] button").focus();
    };
    const ariaSort = current ? (this.order.sign > 0 ? "ascending" : "descending") : null;
    return element("th", { className: column.value ? "n" : "", ariaSort }, element("button", { onclick }, column.title));
  }

  row(domain, depth) {
    const cell = this.cell(domain);
    const folds = !this.flat && domain.children.some((child) => this.cell(child));
    const name = element(
      "button", { className: "domain", ariaExpanded: folds ? String(this.open.has(domain)) : null },
      ...(domain.parent
        ? [element("span", { className: "level" }, `${domain.level}:`), element("b", {}, domain.code), " ", domain.name]
        : [element("b", {}, "All businesses")]),
      " ", cell.status && cell.status !== "complete" && element("span", { className: `tag ${cell.status}` }, cell.status),
    );
    const figures = this.columns.slice(1).map(({ value, show = number, meter }) => {
      const figure = value(cell, domain);
      const look = meter ? { className: "n meter", style: `--part: ${100 * (figure ?? 0)}%` } : { className: "n" };
      return element("td", look, show(figure, cell, domain));
    });
    const onclick = () => {
      if (folds && !(domain === this.chosen && this.open.delete(domain))) this.open.add(domain);
      this.choose(domain);
      byId("tree").querySelector(".chosen button").focus({ preventScroll: true });
    };
    const first = element("td", { style: `padding-left: ${0.4 + 1.1 * depth}rem` }, name);
    return element("tr", { className: domain === this.chosen ? "chosen" : "", onclick }, first, figures);
  }

  restart() {
    this.most = PAGE;
    this.render();
    byId("tree").parentNode.scrollTop = 0;
  }

  render() {
    const table = byId("tree"), visible = this.visible();
    table.caption.textContent = this.target;
    table.tHead.replaceChildren(element("tr", {}, this.columns.map((column) => this.heading(column))));
    table.tBodies[0].replaceChildren(...visible.slice(0, this.most).map((entry) => this.row(...entry)));
    const more = () => { this.most += PAGE; this.render(); };
    const note = visible.length > this.most
      ? [`The first ${number(this.most)} of ${number(visible.length)} domains. `, element("button", { className: "screen", onclick: more }, "Show more")]
      : [visible.length ? "" : "No domain matches."];
    byId("tree-note").replaceChildren(...note);
  }

  choose(domain) {
    this.chosen = domain;
    for (let above = domain.parent; above; above = above.parent) this.open.add(above);
    this.render();
    this.onChoice(domain);
  }

  /** Choose a domain from outside the table, and bring its row into view. */
  reveal(domain) {
    byId("level").value = byId("search").value = "";
    this.choose(domain);
    const row = byId("tree").querySelector(".chosen"), box = byId("tree").parentNode;
    if (row) box.scrollTop = row.offsetTop - box.clientHeight / 2;
  }
}
