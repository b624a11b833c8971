"use strict";
// What every page shares: figures, elements and charts. Text only ever enters as text nodes.

const COLOURS = {
  ink: "#1b2733", muted: "#5b6875", grid: "#e8ecf0", navy: "#17406b", blue: "#5b8fc2",
  orange: "#d9730d", red: "#b3261e", green: "#1e7a55", purple: "#8250a8", grey: "#8b96a1",
};

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

function number(value) {
  if (value == null) return "–";
  return (Math.abs(value) >= 1000 ? WHOLE : DIGITS).format(value + 0).replace("-", "−");
}

const RATIO = new Intl.NumberFormat("en", { minimumSignificantDigits: 4, maximumSignificantDigits: 4 });
const ratioText = (ratio) => (ratio ? RATIO.format(ratio).replace("-", "−") : number(ratio));

function percent(share, decimals = 1) {
  if (share == null) return "–";
  const step = 10 ** -decimals;
  if (share > 0 && 100 * share < step / 2) return `<${step}%`;
  if (share < 1 && 100 * share >= 100 - step / 2) return `>${100 - step}%`;
  return `${(100 * share).toFixed(decimals)}%`;
}

const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const sentences = (...said) => said.filter(Boolean).join(" ");

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child != null && child !== false));
  return made;
}

function bytesOf(base64) {
  const binary = atob(base64), bytes = new Uint8Array(binary.length);
  for (let n = 0; n < binary.length; n++) bytes[n] = binary.charCodeAt(n);
  return bytes;
}

/** The text that packing.py put into this element. */
function unzipped(id) {
  const stream = new Blob([bytesOf(byId(id).textContent)]).stream();
  return new Response(stream.pipeThrough(new DecompressionStream("gzip"))).text();
}

/** Plotly reads tags in its labels, and DataTables in the text that it searches. */
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function draw(place, traces, layout) {
  const axis = { gridcolor: COLOURS.grid, linecolor: COLOURS.grey, zeroline: false, automargin: true };
  const look = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: COLOURS.ink },
    colorway: ["navy", "orange", "green", "purple", "blue", "red", "grey"].map((name) => COLOURS[name]),
    margin: { l: 10, r: 12, t: 10, b: 10 },
    hovermode: "closest",
    xaxis: axis,
    yaxis: axis,
  };
  const options = { displayModeBar: false, responsive: true };
  return Plotly.react(place, traces, { template: { layout: look }, ...layout }, options);
}

for (const place of document.querySelectorAll("[data-figure]")) {
  draw(place, ...JSON.parse(place.dataset.figure));
}

// Paper is narrower than the window, and has nothing to unfold.
matchMedia("print").addEventListener("change", () => {
  for (const place of document.querySelectorAll(".js-plotly-plot")) {
    if (place.offsetWidth) Plotly.relayout(place, { autosize: true });
  }
});
addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("details:not([open])")];
  for (const part of folded) part.open = true;
  addEventListener("afterprint", () => folded.forEach((part) => (part.open = false)), { once: true });
});
