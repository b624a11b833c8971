"use strict";
// The panel about the chosen domain, and the start of the page.

const MOST_RELATIVES = 20;

const bytesOf = (text) => {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let n = 0; n < binary.length; n++) bytes[n] = binary.charCodeAt(n);
  return bytes;
};

function unpack(id) {
  const stream = new Blob([bytesOf(byId(id).textContent)]).stream();
  return new Response(stream.pipeThrough(new DecompressionStream("gzip"))).json();
}

const sentences = (...said) => said.filter(Boolean).join(" ");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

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

  points({ place, target, predictor }) {
    const plot = this.plots.find((each) => each.target === target && each.predictor === predictor);
    const roles = (plot.bytes ??= bytesOf(plot.roles));
    return Array.from({ length: this.size(place) }, (_, n) => this.starts[place] + n)
      .filter((n) => roles[n])
      .map((n) => ({ role: roles[n], x: this.amount(predictor, n), y: this.amount(target, n), id: this.ids[n] }));
  }
}

function domainFacts(cell) {
  const error = cell.standard_error ? `, with a standard error from imputing of ${number(cell.standard_error)}` : "";
  return [
    `${cell.target}: ${number(cell.reported)} reported, ${number(cell.imputed)} imputed${cell.corrected ? `, ${number(cell.corrected)} corrected` : ""}`,
    cell.borrowed ? ` (${number(cell.borrowed)} with a coarser domain's fit)` : "",
    `, ${number(cell.unfilled)} unfilled`,
    cell.not_applicable ? `, ${number(cell.not_applicable)} not applicable` : "",
    `. The total is ${number(cell.total)}${cell.unfilled ? " and incomplete" : ""}; ${number(cell.imputed_total)} of it is imputed${error}. `,
  ].join("");
}

function fitFacts(fit) {
  const usable = isUsable(fit);
  const facts = {
    "Ratio": usable ? fit.ratio : null,
    [`Ratio up to ${number(fit.small_x)}`]: usable ? fit.small_ratio : null,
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
    `The ${number(points.length)} that are donors for ${fit.predictor}, or were imputed from it, are drawn.`,
    points.some((point) => point.y <= 0) && "The logarithmic scale is linear near 0, to show zeros and negatives.",
    family.some((member) => !isUsable(member.fit)) && "A hollow mark among the ratios has too few donors to be used.",
  );
}

class Panel {
  constructor(tables, sample) {
    this.sample = sample;
    this.predictors = new Map(tables.targets.map(({ name, predictors }) => [name, predictors]));
    const columns = [
      ...countColumns(),
      { title: "Imputed, share of total", value: (cell) => cell.share, show: (share) => percent(share, 1), meter: true },
      {
        title: "Total", value: (cell) => cell.total,
        show: (total, cell) => [number(total), element("span", { className: "mark", title: cell.unfilled ? "incomplete" : "" }, cell.unfilled ? "*" : "")],
      },
      { title: "Ratio", value: (_, domain) => this.usedRatio(domain), show: ratioText },
    ];
    this.fits = new Map();
    for (const fit of rowsOf(tables.fits)) this.fits.set(JSON.stringify([fit.place, fit.target, fit.predictor]), fit);
    this.tree = new Tree(tables, columns, (domain) => this.show(domain));
    byId("predictor").onchange = () => this.showFit(this.tree.chosen);
    this.show(this.tree.chosen);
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
    const onclick = (event) => { event.preventDefault(); this.tree.reveal(domain); };
    return element("a", { href: "#domain", onclick }, domain.parent ? domain.label : "All businesses");
  }

  show(domain) {
    const cell = this.tree.cell(domain), predictors = this.predictors.get(cell.target), menu = byId("predictor");
    if (this.target !== cell.target) menu.replaceChildren(...predictors.map((name) => new Option(name, name)));
    this.target = cell.target;
    byId("tree-key").textContent = sentences(
      predictors.length && `The ratio is that of ${cell.target} to ${predictors[0]}.`,
      this.tree.cell(this.tree.domains[0]).unfilled && "A total marked * is incomplete: it lacks the unfilled values.",
    );
    const trail = [];
    for (let above = domain.parent; above; above = above.parent) trail.unshift(this.link(above), " › ");
    byId("trail").replaceChildren(...trail);
    byId("domain-title").textContent = domain.parent ? `${domain.label} ${domain.name ?? ""}` : "All businesses";
    byId("domain-facts").replaceChildren(domainFacts(cell), reviewLink(domain.label));
    byId("domain-error").textContent = cell.error ? `This domain failed. ${cell.error}` : "";
    byId("domain").hidden = false;
    byId("fit").hidden = menu.parentNode.hidden = !predictors.length;
    if (predictors.length) this.showFit(domain);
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

  showFit(domain) {
    const predictor = byId("predictor").value, fit = this.fit(domain, predictor);
    const points = this.sample.points(fit), parent = this.fit(domain.parent, predictor);
    byId("fit-facts").replaceChildren(...fitFacts(fit));
    byId("fit-remarks").textContent = fitRemarks(fit, domain);
    const lines = plotFit(fit, isUsable(parent) ? parent : null, points);
    const family = this.family(domain, predictor);
    plotRatios(family);
    byId("legend").replaceChildren(...legend(points, lines, this.sample.low_weight));
    byId("plot-note").textContent = plotNote(this.sample, fit, domain, points, family);
  }

  /** Links elsewhere on the page name a domain. One that the page does not hold is plain text. */
  adopt(links) {
    const byLabel = new Map(this.tree.domains.map((domain) => [domain.label, domain]));
    for (const link of links) {
      const { domain, target, predictor } = link.dataset;
      if (!byLabel.has(domain)) link.removeAttribute("href");
      else link.onclick = () => {
        if (this.predictors.has(target)) byId("target").value = target;
        this.tree.reveal(byLabel.get(domain));
        if (!predictor) return;
        byId("predictor").value = predictor;
        this.showFit(this.tree.chosen);
      };
    }
  }
}

Promise.all([unpack("tables"), unpack("points")]).then(([tables, points]) => {
  new Panel(tables, new Sample(points)).adopt(document.querySelectorAll("[data-domain]"));
});
