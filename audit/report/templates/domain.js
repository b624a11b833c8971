"use strict";
// The panel about the chosen domain.

const MOST_RELATIVES = 20;

/** The sampled records, as samples.py packed them. */
class Sample {
  constructor(packed) {
    Object.assign(this, packed);
    this.amounts = new Map(packed.amounts.map(([column, text]) => [column, bytesOf(text)]));
  }

  amount(column, n) {
    const bytes = this.amounts.get(column), float = new DataView(new ArrayBuffer(4));
    float.setUint16(0, (bytes[n] << 8) | bytes[n + bytes.length / 2]);
    return float.getFloat32(0);
  }

  size(place) { return this.starts[place + 1] - this.starts[place]; }

  /** A plot without a fit tells only reported values from imputed ones. */
  points({ place, target, predictor, status }) {
    const plot = this.plots.find((each) => each.target === target && each.predictor === (status ? predictor : null));
    const roles = (plot.bytes ??= bytesOf(plot.roles));
    return Array.from({ length: this.size(place) }, (_, n) => this.starts[place] + n)
      .filter((n) => roles[n])
      .map((n) => ({ role: roles[n], x: this.amount(predictor, n), y: this.amount(target, n), id: this.ids[n] }))
      .filter(({ x, y }) => x > 0 && !Number.isNaN(y));
  }
}

function errorFacts({ standard_error: imputing, sampling_error: sampling }, weighted) {
  if (sampling != null) return `Its standard error is ${number(sampling)} from sampling, and ${number(imputing ?? 0)} from imputing. `;
  if (!imputing) return "";
  return `Its standard error from imputing is ${number(imputing)}${weighted ? "; that from sampling is not estimated, and may be far larger" : ""}. `;
}

function domainFacts(cell) {
  return [
    `${cell.target}: ${number(cell.reported)} reported, ${number(cell.imputed)} imputed${cell.corrected ? `, ${number(cell.corrected)} corrected` : ""}`,
    cell.borrowed ? ` (${number(cell.borrowed)} with a coarser domain's fit)` : "",
    `, ${number(cell.unfilled)} unfilled`,
    cell.not_applicable ? `, ${number(cell.not_applicable)} not applicable` : "",
    `. The total is ${number(cell.total)}${cell.unfilled ? " and incomplete" : ""}; ${number(cell.imputed_total)} of it is imputed. `,
  ].join("");
}

function fitFacts(fit) {
  const usable = isUsable(fit);
  const facts = {
    "Ratio": usable ? fit.ratio : null,
    ...(usable && fit.small_x != null && { [`Ratio up to ${number(fit.small_x)}`]: fit.small_ratio }),
    "Ratio above the fence": usable ? fit.large_ratio : null,
    "Donors": fit.donors,
    "Excluded": fit.excluded,
    "Of them gross errors": fit.gross_errors,
    [`Fence on ${fit.predictor}`]: fit.fence_x,
    [`Fence on ${fit.target}`]: fit.fence_y,
    "Gaps filled by this fit": fit.gaps,
  };
  return Object.entries(facts).map(([term, value]) => element("div", {}, element("dt", {}, term), element("dd", {}, number(value))));
}

function fitRemarks(fit, domain) {
  const remarks = {
    "too few donors": `Too few donors: ${number(fit.donors - fit.excluded)} are left, and a fit needs ${fit.min_donors}. Gaps take a coarser domain's ratio, or the next predictor.`,
    "fixed": "The configuration fixes this ratio.",
    "failed": "This fit failed.",
    "ok": `Fitted by the method “${fit.method}” on ${counted(fit.donors - fit.excluded, "donor")}.`,
  };
  const ok = fit.status === "ok";
  return sentences(
    remarks[fit.status],
    ok && !fit.converged && "The fit did not converge.",
    ok && fit.nonzero_share < 1 && `The ratio allows for true zeros: it is that of the other donors, times their ${percent(fit.nonzero_share)} share of ${fit.predictor}.`,
    ok && domain.children.length && "A gap uses this fit only where no finer domain has one.",
    fit.kept_from && `The fit is kept from run ${fit.kept_from}; the points are this extract's.`,
  );
}

function plotNote(sample, fit, domain, points, family) {
  const size = sample.size(fit.place);
  if (!size) return "This domain's points are left out, to keep the file small.";
  return sentences(
    size < domain.records
      ? `A sample: ${number(size)} of the domain's ${number(domain.records)} records, drawn at random but for a few added from the review list.`
      : `All of the domain's ${counted(domain.records, "record")}.`,
    fit.status
      ? `The ${number(points.length)} that are donors for ${fit.predictor}, or were imputed from it, are drawn.`
      : `The ${number(points.length)} that have both amounts, with ${fit.predictor} above 0, are drawn.`,
    points.some((point) => point.y <= 0) && "The logarithmic scale is linear near 0, to show zeros and negatives.",
    family.some((member) => !isUsable(member.fit)) && "A hollow mark among the ratios has too few donors to be used.",
  );
}

class Panel {
  name = "domains";

  constructor(tables, sample, listed) {
    Object.assign(this, { sample, listed, weighted: tables.weighted });
    this.predictors = new Map(tables.targets.map(({ name, predictors }) => [name, predictors]));
    const columns = [
      ...countColumns(tables.cells),
      { title: "Imputed, share of total", value: (cell) => cell.share, show: (share) => percent(share, 1), meter: true },
      {
        title: "Total", value: (cell) => cell.total,
        show: (total, cell) => [number(total), element("span", { className: "mark", title: cell.unfilled ? "incomplete" : "" }, cell.unfilled ? "*" : "")],
      },
      { title: "Ratio", value: (_, domain) => this.usedRatio(domain), show: ratioText },
    ];
    this.fits = new Map();
    for (const fit of rowsOf(tables.fits)) this.fits.set(JSON.stringify([fit.place, fit.target, fit.predictor]), fit);
    this.tree = new Tree(tables, columns);
    byId("predictor").onchange = () => view.change(this, { predictor: byId("predictor").value }, "domain");
  }

  fit(domain, predictor) {
    const target = byId("target").value;
    return domain && this.fits.get(JSON.stringify([domain.cells.get(target).place, target, predictor]));
  }

  usedRatio(domain) {
    const fit = this.fit(domain, this.predictors.get(byId("target").value)[0]);
    return isUsable(fit) ? fit.ratio : null;
  }

  link(domain) {
    const href = address("domain", this, { domain: domain.label, target: this.tree.target });
    return element("a", { id: `trail-${domain.place}`, href }, domain.parent ? domain.label : "All businesses");
  }

  /** Where a row of a list leads: its finest domain that the page holds, and the plot that concerns it. */
  addressOf(row) {
    const domain = row.within.find((label) => this.tree.byLabel.has(label));
    const plot = plotFor(row, this.record(row.row), this.predictors);
    return address("domain", this, { domain, ...plot, record: row.row });
  }

  record(row) {
    const found = this.listed.records[row];
    return found && new BusinessRecord(found, this.listed.columns);
  }

  reviewLink({ label, parent }, target) {
    const items = this.listed.lists.review?.rows ?? [];
    if (!items.some((item) => item.target === target && (!parent || item.within.includes(label)))) return "";
    const href = address("review-list", { name: "review" }, { within: parent && label, target });
    return element("a", { id: "its-items", href, className: "screen" }, "See its review items.");
  }

  /** The target's predictors, and then the other amounts, against which nothing is fitted. */
  fillMenu(target) {
    const predictors = this.predictors.get(target), option = (name) => new Option(name, name);
    const others = this.listed.columns.filter((name) => name !== target && !predictors.includes(name));
    byId("predictor").replaceChildren(...predictors.map(option), element("optgroup", { label: "without a fit" }, others.map(option)));
  }

  show({ predictor = "", record }) {
    const domain = this.tree.chosen, cell = this.tree.cell(domain), predictors = this.predictors.get(cell.target);
    const wanted = JSON.stringify([domain.label, cell.target, predictor, record]);
    if (wanted === this.drawn) return;
    this.drawn = wanted;
    this.fillMenu(cell.target);
    choose(byId("predictor"), predictor);
    byId("tree-key").textContent = sentences(
      predictors.length && `The ratio is that of ${cell.target} to ${predictors[0]}.`,
      this.tree.cell(this.tree.domains[0]).unfilled && "A total marked * is incomplete: it lacks the unfilled values.",
    );
    const trail = [];
    for (let above = domain.parent; above; above = above.parent) trail.unshift(this.link(above), " › ");
    byId("trail").replaceChildren(...trail);
    byId("domain-title").textContent = domain.parent ? `${domain.label} ${domain.name ?? ""}` : "All businesses";
    const expected = cell.expected_error ? `Wrong values are expected to move it by ${number(cell.expected_error)}. ` : "";
    byId("domain-facts").replaceChildren(domainFacts(cell), errorFacts(cell, this.weighted), expected, this.reviewLink(domain, cell.target));
    byId("domain-error").textContent = cell.error ? `This domain failed. ${cell.error}` : "";
    byId("domain").hidden = false;
    byId("fit").hidden = !byId("predictor").value;
    const found = this.record(record);
    byId("record").hidden = !record;
    byId("record").textContent = found?.heading(cell.target, byId("predictor").value)
      ?? "This record's amounts are left out, to keep the file small. `ratioflow explain` has them.";
    byId("record-amounts").hidden = !found;
    byId("record-amounts").replaceChildren(...(found?.amounts() ?? []));
    if (byId("predictor").value) this.showFit(domain, found);
  }

  /** The parent and its largest children, this domain among them. */
  family(domain, predictor) {
    const head = domain.parent ?? domain;
    const largest = head.children.toSorted((a, b) => (b === domain) - (a === domain) || b.records - a.records).slice(0, MOST_RELATIVES);
    const whose = domain.parent ? "parent and siblings" : "the domains below";
    byId("ratios-title").textContent = `Ratios of ${whose}${largest.length < head.children.length ? ` (${MOST_RELATIVES} largest)` : ""}`;
    return [head, ...largest.sort((a, b) => (a.code > b.code ? 1 : -1))]
      .map((member) => ({ domain: member, fit: this.fit(member, predictor), own: member === domain, head: member === head }))
      .filter(({ fit }) => fit.ratio != null);
  }

  showFit(domain, record) {
    const predictor = byId("predictor").value, target = this.tree.target;
    const fit = this.fit(domain, predictor) ?? { place: domain.place, target, predictor };
    const points = this.sample.points(fit), parent = this.fit(domain.parent, predictor);
    const marks = record?.marks(target, predictor) ?? [];
    byId("fit").classList.toggle("unfitted", !fit.status);
    byId("fit-facts").replaceChildren(...fitFacts(fit));
    byId("fit-remarks").textContent = fit.status ? fitRemarks(fit, domain) : `No ratio of ${target} to ${predictor} is fitted.`;
    byId("inside-title").textContent = fit.fence_x == null ? "On linear scales" : "Around the fences, on linear scales";
    const lines = plotFit(fit, isUsable(parent) ? parent : null, points, marks);
    const family = fit.status ? this.family(domain, predictor) : [];
    if (fit.status) plotRatios(family);
    byId("legend").replaceChildren(...legend(points, marks, lines, this.sample.low_weight));
    byId("plot-note").textContent = plotNote(this.sample, fit, domain, points, family);
  }
}
