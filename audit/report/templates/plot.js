"use strict";
// A fit's three plots.

/** In the order of `Role` in samples.py. */
const ROLES = [
  null,
  { name: "Donor", sign: "●", marker: { color: COLOURS.blue, size: 5.5, opacity: 0.65 } },
  { name: "Down-weighted", sign: "▲", marker: { color: COLOURS.purple, size: 7, symbol: "triangle-up" } },
  { name: "Excluded: above a fence", sign: "○", marker: { color: COLOURS.muted, size: 5.5, symbol: "circle-open" } },
  { name: "Excluded: gross error", sign: "✖", marker: { color: COLOURS.red, size: 7, symbol: "x" } },
  { name: "Excluded: edited or barred", sign: "□", marker: { color: COLOURS.ink, size: 7, symbol: "square-open" } },
  { name: "Imputed", sign: "◆", marker: { color: COLOURS.orange, size: 6, symbol: "diamond" } },
  { name: "Reported", sign: "●", marker: { color: COLOURS.blue, size: 5.5, opacity: 0.65 } },
  { name: "Probably wrong", sign: "▼", marker: { color: COLOURS.red, size: 9, symbol: "triangle-down" } },
  { name: "Corrected", sign: "■", marker: { color: COLOURS.green, size: 7, symbol: "square" } },
];

/** The chosen record: where it stands, and where it stood as reported or is likely to belong. */
const MARKS = {
  own: { sign: "◉", marker: { color: COLOURS.ink, size: 17, symbol: "circle-open-dot", line: { width: 2.5 } } },
  reported: { sign: "✕", marker: { color: COLOURS.red, size: 13, symbol: "x-thin-open", line: { width: 2.5 } } },
  likely: { sign: "★", marker: { color: COLOURS.green, size: 14, symbol: "star" } },
};

const LINES = {
  ratio: { name: "Ratio", line: { color: COLOURS.navy, width: 1.6 } },
  large: { name: "Ratio above the fence", line: { color: COLOURS.green, width: 1.6 } },
  parent: { name: "Parent's ratio", line: { color: COLOURS.grey, width: 1.4, dash: "dot" } },
  fence: { name: "Fences", line: { color: COLOURS.muted, width: 1, dash: "dash" } },
};

const isUsable = (fit) => ["ok", "fixed"].includes(fit?.status);

const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const short = (value) => (value && Math.abs(value) < 1e-3 ? value.toExponential(0) : SHORT.format(value)).replace("-", "−").replace("K", "k");

function padded(values, part = 0.05) {
  const low = Math.min(...values), high = Math.max(...values), pad = part * (high - low || Math.abs(high) || 1);
  return [low - pad, high + pad];
}

/** Logarithmic. With zeros or negatives it is asinh: linear near 0, and logarithmic on both sides. */
function logScale(values) {
  const sizes = values.filter(Boolean).map(Math.abs).sort((a, b) => a - b);
  const signed = values.some((value) => value <= 0);
  const least = Math.floor(Math.log10(sizes[signed ? Math.floor(sizes.length / 50) : 0] ?? 1));
  const to = signed ? (value) => Math.asinh(5 * value / 10 ** least) / Math.LN10 : Math.log10;
  const range = padded(values.map(to), 0.06);
  const span = range[1] - range[0], ticks = signed ? [0] : [];
  const step = Math.ceil(span / 7), multiples = span < 2.6 ? [1, 2, 5] : [1];
  for (let power = least + (signed ? step - 1 : 0); power <= Math.log10(sizes.at(-1) ?? 1) + 1; power += step) {
    for (const multiple of multiples) ticks.push(...(signed ? [1, -1] : [1]).map((sign) => sign * multiple * 10 ** power));
  }
  return { to, signed, axis: { range, tickvals: ticks.map(to), ticktext: ticks.map(short) } };
}

function linearScale(low, high) {
  return { to: (value) => value, axis: { range: padded([low, high], 0.03), nticks: 6, exponentformat: "B" } };
}

/** The lines of a fit between two values of x, each as a list of [x, y]. */
function linesOf(fit, parent, [least, most]) {
  const along = (ratio, from, to) => Array.from({ length: 41 }, (_, n) => from * (to / from) ** (n / 40)).map((x) => [x, ratio * x]);
  const bend = fit.large_ratio == null ? most : Math.min(fit.fence_x, most);
  const usable = isUsable(fit);
  return {
    parent: parent?.ratio != null && along(parent.ratio, least, most),
    ratio: usable && along(fit.ratio, least, bend).map(([x, y]) => [x, x <= fit.small_x ? fit.small_ratio * x : y]),
    large: usable && bend < most && along(fit.large_ratio, bend, most),
  };
}

function scatter(place, fit, points, marks, lines, x, y) {
  const traces = ROLES.flatMap((role, n) => {
    const own = points.filter((point) => point.role === n);
    const text = own.map(({ id, x, y }) =>
      [id != null && `<b>${plain(id)}</b>`, role.name, `${plain(fit.predictor)} ≈ ${short(x)}`, `${plain(fit.target)} ≈ ${short(y)}`]
        .filter(Boolean).join("<br>"));
    const at = { x: own.map((point) => x.to(point.x)), y: own.map((point) => y.to(point.y)) };
    return own.length ? [{ ...at, name: role.name, mode: "markers", marker: role.marker, text, hoverinfo: "text" }] : [];
  });
  for (const [key, line] of Object.entries(lines)) {
    if (line) traces.push({ ...LINES[key], mode: "lines", hoverinfo: "skip", x: line.map(([a]) => x.to(a)), y: line.map(([, b]) => y.to(b)) });
  }
  const at = (some) => ({ x: some.map((mark) => x.to(mark.x)), y: some.map((mark) => y.to(mark.y)) });
  if (marks[1]) traces.push({ ...at(marks), mode: "lines", hoverinfo: "skip", line: { color: COLOURS.ink, width: 1 } });
  for (const mark of marks) {
    const hovertext = `<b>${plain(mark.name)}</b><br>${plain(fit.predictor)} ${number(mark.x)}<br>${plain(fit.target)} ${number(mark.y)}`;
    traces.push({ ...at([mark]), name: plain(mark.name), meta: mark.kind, mode: "markers", marker: MARKS[mark.kind].marker, hovertext, hoverinfo: "text" });
  }
  const fence = { type: "line", line: LINES.fence.line, x0: 0, x1: 1, y0: 0, y1: 1 };
  const heights = fit.fence_y == null ? [] : [fit.fence_y, -fit.fence_y].map(y.to).filter(Number.isFinite);
  const shapes = heights.map((at) => ({ ...fence, xref: "paper", y0: at, y1: at }));
  if (fit.fence_x != null) shapes.push({ ...fence, yref: "paper", x0: x.to(fit.fence_x), x1: x.to(fit.fence_x) });
  const titled = (scale, text) => ({ ...scale.axis, showline: true, title: { text: plain(text), standoff: 6 } });
  return draw(place, traces, { showlegend: false, shapes, xaxis: titled(x, fit.predictor), yaxis: titled(y, fit.target) });
}

/** Draws y against x twice, and gives the lines that it drew. */
function plotFit(fit, parent, points, marks) {
  const all = [...points, ...marks];
  const edge = fit.fence_x ?? Math.max(...all.map((point) => point.x), 0);
  const xs = all.length ? all.map((point) => point.x) : [(edge || 1) / 100, 3 * (edge || 1)];
  if (edge) xs.push(edge);
  const positive = xs.filter((x) => x > 0);
  const lines = linesOf(fit, parent, [Math.min(...positive), Math.max(...positive)]);
  const ys = all.length ? all.map((point) => point.y) : xs.map((x) => x * (fit.ratio ?? parent?.ratio ?? 1));
  ys.push(fit.fence_y ?? ys[0]);
  scatter(byId("plot-all"), fit, points, marks, lines, logScale(xs), logScale(ys));

  const right = fit.fence_x == null ? Math.max(...xs) : 1.25 * fit.fence_x;
  const near = all.filter((point) => point.x <= right && Math.abs(point.y) <= 1.25 * (fit.fence_y ?? Infinity));
  const heights = [0, ...near.map((point) => point.y), 1.15 * (fit.fence_y ?? 0), (fit.ratio ?? 0) * right];
  const y = linearScale(Math.min(...heights), Math.max(...heights));
  scatter(byId("plot-inside"), fit, points, marks, linesOf(fit, parent, [right / 1e4, right]), linearScale(0, right), y);
  return { ...lines, fence: fit.fence_x != null || fit.fence_y != null };
}

function legend(points, marks, lines, lowWeight) {
  const roles = ROLES.filter((_, n) => points.some((point) => point.role === n)).map(({ name, sign, marker }) =>
    element("span", {}, element("i", { style: `color: ${marker.color}` }, sign), name, name === "Down-weighted" && ` (below ${lowWeight})`));
  const styles = { dot: "dotted", dash: "dashed" };
  const drawn = Object.entries(LINES).filter(([key]) => lines[key]).map(([, { name, line }]) =>
    element("span", {}, element("i", { className: "line", style: `border-top: 2px ${styles[line.dash] ?? "solid"} ${line.color}` }), name));
  const marked = marks.map(({ kind, name }) =>
    element("b", {}, element("i", { style: `color: ${MARKS[kind].marker.color}` }, MARKS[kind].sign), name));
  return [...marked, ...roles, ...drawn];
}

/** `family` has { domain, fit, own, head }; the head's ratio is drawn as a line too. */
function plotRatios(family) {
  const head = family.find((member) => member.head);
  const trace = {
    x: family.map(({ fit }) => fit.ratio), y: family.map((_, n) => n), mode: "markers", hoverinfo: "text", cliponaxis: false,
    text: family.map(({ domain, fit }) => `${plain(domain.label)}: ${number(fit.ratio)}<br>${number(fit.donors - fit.excluded)} donors used`),
    marker: {
      opacity: 1,
      size: family.map(({ own }) => (own ? 12 : 8)),
      color: family.map(({ own, head }) => (own ? COLOURS.navy : head ? COLOURS.muted : COLOURS.blue)),
      symbol: family.map((member) => (member.head ? "square" : "circle") + (isUsable(member.fit) ? "" : "-open")),
    },
  };
  const ticktext = family.map(({ domain, own }) => {
    const code = plain(domain.code.length > 14 ? `${domain.code.slice(0, 13)}…` : domain.code);
    return own ? `<b>${code}</b>` : code;
  });
  const line = head && { type: "line", layer: "below", line: LINES.parent.line, x0: head.fit.ratio, x1: head.fit.ratio, yref: "paper", y0: 0, y1: 1 };
  // A range of at least ±10 % keeps trifling differences from looking large.
  const reach = [...trace.x, ...(family.length ? [0.9 * trace.x[0], 1.1 * trace.x[0]] : [0])];
  return draw(byId("plot-ratios"), [trace], {
    shapes: line ? [line] : [],
    xaxis: { range: padded(reach, 0.08), nticks: 5, showline: true, fixedrange: true, title: { text: "ratio", standoff: 6 } },
    yaxis: { tickvals: trace.y, ticktext, range: [Math.max(family.length, 5) - 0.4, -0.6], fixedrange: true, tickfont: { size: 11 } },
  });
}
