"use strict";
// The record that a jump leads to: its amounts, and its marks on a plot.

class BusinessRecord {
  /** A cell has a `value`. One that is not simply as reported has a `status`, and may have a `reported` or `likely` value. */
  constructor({ id, amounts, notes }, columns) {
    this.id = id;
    this.cells = new Map(columns.map((column, place) => [column, { value: amounts[place], ...notes[place] }]));
  }

  value(column) { return this.cells.get(column)?.value; }

  marks(target, predictor) {
    const x = this.cells.get(predictor), y = this.cells.get(target);
    if (x.value == null || y.value == null) return [];
    const at = (kind, name) => ({ kind, name, x: x[kind] ?? x.value, y: y[kind] ?? y.value });
    const others = [at("reported", `${this.id} as reported`), at("likely", `${this.id}, likely if wrong`)];
    return [at("own", `Record ${this.id}`), ...others.filter(({ kind }) => (x[kind] ?? y[kind]) != null)];
  }

  heading(target, predictor) {
    const lacking = [target, predictor].filter((column) => this.value(column) == null);
    return `Record ${this.id} ${lacking.length ? `is not on these plots, as it has no ${lacking.join(" or ")}` : "is marked"}. Its amounts are below the plots.`;
  }

  amounts() {
    return [...this.cells].map(([column, { value, status, reported, likely, probability, remark }]) => {
      const said = [
        status, reported != null && `was ${number(reported)}`, likely != null && `likely ${number(likely)}`,
        remark, probability != null && `probability ${percent(Math.min(probability, 0.99), 0)}`,
      ];
      const note = element("small", {}, said.filter(Boolean).join(", "));
      return element("div", {}, element("dt", {}, column), element("dd", {}, number(value), note));
    });
  }
}

/**
 * The target and predictor of the plot that concerns a row of a list. `predictors` has each target's.
 * A column that is no target is shown as a predictor. A record that has none of its target's
 * predictors is shown against its amount that is nearest in size.
 */
function plotFor(row, record, predictors) {
  const targets = [...predictors.keys()], has = (column) => !record || record.value(column) != null;
  if (!predictors.has(row.target)) {
    const fitting = targets.filter((target) => predictors.get(target).includes(row.target));
    const target = [...fitting, ...targets].find(has) ?? targets[0];
    return row.target ? { target, predictor: row.target } : plotFor({ target }, record, predictors);
  }
  const { target } = row, own = [row.predictor, ...predictors.get(target)].filter((x) => predictors.get(target).includes(x));
  if (!record) return { target, predictor: own[0] };
  const size = (column) => Math.asinh(Math.abs(record.value(column)));
  const distance = (column) => Math.abs(size(column) - size(target));
  const others = [...record.cells.keys()].filter((column) => column !== target && has(column)).sort((a, b) => distance(a) - distance(b));
  return { target, predictor: own.find((x) => record.value(x) > 0) ?? own.find(has) ?? others[0] };
}
