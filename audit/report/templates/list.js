"use strict";
// A list of lists.py. DataTables sorts, searches and pages it, and the address keeps the result.

const LENGTHS = [15, 50, 200, -1];
const LONGEST_CODE = 24;

const valuesOf = (row, key) => [row[key] ?? []].flat();
const shortened = (code) => (code.length > LONGEST_CODE ? `${code.slice(0, LONGEST_CODE - 1)}…` : code);

class List {
  constructor(DataTable, name, { columns, filters, rows }, addressOf) {
    Object.assign(this, { name, filters, addressOf, place: `${name}-list`, size: columns.length });
    this.controls = Object.fromEntries(Object.keys(filters).map((key) => [key, this.menu(key, rows)]));
    this.controls.search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search this list" });
    for (const [key, control] of Object.entries(this.controls)) {
      control.id = `${name}-${key}`;
      control.oninput = () => view.change(this, { [key]: control.value, page: "" }, this.place);
    }
    const labelled = Object.entries(filters).map(([key, title]) => element("label", { hidden: this.controls[key].length < 2 }, `${title} `, this.controls[key]));
    const table = element("table");
    this.notice = element("p", { className: "filtered" });
    byId(this.place).append(element("div", { className: "controls screen" }, labelled, this.controls.search), this.notice, table);
    this.table = new DataTable(table, {
      data: rows,
      columns: columns.map((column) => this.column(column)),
      order: [],
      orderMulti: false,
      autoWidth: false,
      pageLength: LENGTHS[0],
      lengthMenu: LENGTHS,
      layout: { topStart: null, topEnd: null, bottomStart: "info", bottomEnd: rows.length > LENGTHS[0] ? ["pageLength", "paging"] : null },
      language: {
        info: "Rows _START_ to _END_ of _TOTAL_", infoEmpty: "No rows", infoFiltered: "(filtered from _MAX_)",
        lengthMenu: "_MENU_ rows a page", zeroRecords: "No row matches.",
      },
    });
    this.table.on("draw", () => this.showing || this.noteDraw());
  }

  /** The menu of domains has those above a row's own: its own is found by the search. */
  menu(key, rows) {
    const values = new Set(rows.flatMap((row) => valuesOf(row, key).slice(key === "within" && row.within[1] ? 1 : 0)));
    values.delete("all:all");
    return element("select", {}, new Option("all", ""), [...values].sort().map((value) => new Option(value, value)));
  }

  column({ key, title, look }) {
    const write = { number, rank: number, percent: (share) => percent(share, 2) }[look];
    const render = (_, purpose, row, { row: n }) => {
      const [value] = valuesOf(row, key);
      if (purpose === "display") return write ? write(value) : this.cell(look, value, row, `${this.name}-${n}-${key}`);
      if (purpose === "filter") return plain(write ? write(value) : valuesOf(row, key).join(" "));
      return value ?? (write ? -Infinity : "");
    };
    const orderSequence = write && look !== "rank" ? ["desc", "asc", ""] : ["asc", "desc", ""];
    return { title, data: null, render, orderSequence, type: write ? "num" : "string", className: write ? `n ${look}` : look };
  }

  cell(look, text, row, id) {
    if (text == null) return "–";
    if (look === "text") return element("span", { className: /\S{30}/.test(text) ? "long" : "" }, text);
    const label = text === "all:all" ? "all" : shortened(text);
    if (look === "code") return element("span", {}, label);
    const repeated = look === "domain" && row.id != null; // the record's link beside it goes to the same place
    return element("a", { id, href: this.addressOf(row), title: text, tabIndex: repeated ? -1 : 0 }, label);
  }

  /** The reader has sorted or paged. */
  noteDraw() {
    const [[place, direction] = []] = this.table.order(), { page, length } = this.table.page.info();
    const sort = direction ? orderText(place, direction === "desc" ? -1 : 1) : "";
    this.drawn = true;
    view.change(this, { sort, page: page ? page + 1 : "", rows: length === LENGTHS[0] ? "" : length }, this.place);
    this.drawn = false;
  }

  show(values) {
    const wanted = JSON.stringify(values), same = this.drawn || wanted === this.shown;
    this.shown = wanted;
    if (same) return;
    const { search = "", sort, page, rows } = values, [place, sign] = orderOf(sort);
    const chosen = Object.keys(this.filters).filter((key) => values[key]);
    for (const key of Object.keys(this.filters)) {
      const menu = this.controls[key], value = values[key] ?? "";
      if (![...menu.options].some((option) => option.value === value)) menu.add(new Option(value, value));
      menu.value = value;
    }
    this.controls.search.value = search;
    const said = filterText({ ...Object.fromEntries(chosen.map((key) => [this.filters[key], values[key]])), Search: search.trim() });
    this.filtered = Boolean(said);
    const clear = element("a", { href: address(this.place, this, { sort }), className: "screen" }, "Show all");
    this.notice.replaceChildren(...(said ? [said, " ", clear] : []));

    this.showing = true;
    this.table.search.fixed("menus", (_, row) => chosen.every((key) => valuesOf(row, key).includes(values[key])));
    this.table.search(search).order(sort && place < this.size ? [[place, sign < 0 ? "desc" : "asc"]] : []);
    this.table.page.len(LENGTHS.includes(Number(rows)) ? Number(rows) : LENGTHS[0]).draw();
    if (page > 1) this.table.page(Math.floor(page) - 1).draw("page");
    this.showing = false;
  }
}
