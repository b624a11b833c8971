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
function countColumns({ corrected }) {
  return [
    { title: "Businesses", value: due },
    { title: "Reported", value: (cell) => cell.reported },
    { title: "Imputed", value: (cell) => cell.imputed },
    ...(corrected.some(Boolean) ? [{ title: "Corrected", value: (cell) => cell.corrected }] : []),
    { title: "Unfilled", value: (cell) => cell.unfilled },
    { title: "Imputed, by count", value: (cell) => (due(cell) ? cell.imputed / due(cell) : null), show: (rate) => percent(rate), meter: true },
  ];
}

class Tree {
  name = "domains";

  constructor(tables, columns) {
    this.domains = rowsOf(tables.domains);
    for (const [place, domain] of this.domains.entries()) {
      domain.parent = this.domains[domain.parent]; // a parent comes before its children
      Object.assign(domain, { place, label: `${domain.level}:${domain.code}`, children: [], cells: new Map() });
      domain.parent?.children.push(domain);
    }
    for (const cell of rowsOf(tables.cells)) this.domains[cell.place].cells.set(cell.target, cell);
    this.byLabel = new Map(this.domains.map((domain) => [domain.label, domain]));
    this.columns = [{ title: "Domain" }, ...columns];
    this.open = new Set([this.domains[0]]);

    byId("target").append(...tables.targets.map(({ name }) => new Option(name, name)));
    const levels = new Set(this.domains.slice(1).map((domain) => domain.level));
    byId("level").append(...[...levels].map((level) => new Option(`all of level ${level}`, level)));
    byId("target").onchange = () => view.change(this, { target: this.target, predictor: "" });
    for (const key of ["level", "search"]) byId(key).oninput = () => this.restart({ [key]: byId(key).value });
    byId("tree-more").onclick = () => {
      const next = this.most;
      view.change(this, { rows: next + PAGE });
      byId("tree").tBodies[0].rows[next].querySelector("button").focus();
    };
  }

  get target() { return byId("target").value; }

  get filtered() { return Boolean(byId("level").value || byId("search").value.trim()); }

  cell(domain) { return domain.cells.get(this.target); }

  show({ target = "", level = "", search = "", domain, sort, rows }) {
    choose(byId("target"), target);
    choose(byId("level"), level);
    byId("search").value = search;
    const [place, sign] = orderOf(sort);
    this.order = { column: this.columns[place] ?? this.columns[0], sign };
    this.most = Math.max(Number(rows) || 0, PAGE);
    const before = this.chosen;
    this.chosen = this.byLabel.get(domain) ?? this.domains[0];
    for (let above = this.chosen.parent; above; above = above.parent) this.open.add(above);
    this.render();
    if (this.chosen !== before) this.revealChosen();
  }

  sorted(domains) {
    const { column, sign } = this.order;
    const key = (domain) => (column.value ? column.value(this.cell(domain), domain) : domain.code);
    const keyed = domains.filter((domain) => this.cell(domain)).map((domain) => [key(domain), domain]);
    keyed.sort(([a], [b]) => (a == null) - (b == null) || sign * ((a > b) - (a < b)));
    return keyed.map(([, domain]) => domain);
  }

  /** Each visible domain, with its depth. */
  visible() {
    if (!this.filtered) {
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

  heading(column, place) {
    const current = this.order.column === column;
    const onclick = () => {
      this.restart({ sort: orderText(place, current ? -this.order.sign : column.value ? -1 : 1) });
    };
    const ariaSort = current ? (this.order.sign > 0 ? "ascending" : "descending") : null;
    return element("th", { className: column.value ? "n" : "", ariaSort }, element("button", { id: `tree-head-${place}`, onclick }, column.title));
  }

  row(domain, depth) {
    const cell = this.cell(domain);
    const folds = !this.filtered && domain.children.some((child) => this.cell(child));
    const name = element(
      "button", { id: `tree-row-${domain.place}`, className: "domain", ariaExpanded: folds ? String(this.open.has(domain)) : null },
      ...(domain.parent
        ? [element("span", { className: "level" }, `${domain.level}:`), element("wbr"), element("b", {}, domain.code), " ", domain.name]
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
      this.render();
      byId(name.id).focus({ preventScroll: true });
      view.change(this, { domain: domain.label, record: "" });
    };
    const first = element("td", { style: `padding-left: ${0.4 + 1.1 * depth}rem` }, name);
    return element("tr", { className: domain === this.chosen ? "chosen" : "", onclick }, first, figures);
  }

  restart(values) {
    view.change(this, { ...values, rows: "" });
    byId("tree").parentNode.scrollTop = 0;
  }

  render() {
    const table = byId("tree"), visible = this.visible(), more = visible.length > this.most;
    table.caption.textContent = this.target;
    table.tHead.replaceChildren(element("tr", {}, this.columns.map((column, place) => this.heading(column, place))));
    table.tBodies[0].replaceChildren(...visible.slice(0, this.most).map((entry) => this.row(...entry)));
    byId("tree-filter").textContent = filterText({ Level: byId("level").value, Search: byId("search").value.trim() });
    byId("tree-note").textContent = more
      ? `The first ${number(this.most)} of ${number(visible.length)} domains.`
      : visible.length ? "" : "No domain matches.";
    byId("tree-more").hidden = !more;
  }

  revealChosen() {
    const row = byId("tree").querySelector(".chosen"), box = byId("tree").parentNode;
    const top = row?.offsetTop - box.scrollTop;
    if (top < byId("tree").tHead.offsetHeight || top > box.clientHeight - row?.offsetHeight) {
      box.scrollTop = row.offsetTop - box.clientHeight / 2;
    }
  }
}
