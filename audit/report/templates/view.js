"use strict";
// The address holds the view, as in #review-list?review.kind=thin+fit&domains.target=sales.
//
// Before the ? stands the place on the page. Each key belongs to a part: an object with a `name`,
// and a `show(values)` that makes the page match. Controls and links only change the address.

const ownKeys = (part, values) => Object.entries(values).map(([key, value]) => [`${part.name}.${key}`, value ?? ""]);

/** A link to `place` that sets all of a part's values, and leaves the other parts as they are. */
const address = (place, part, values) => `#${place}?${new URLSearchParams(ownKeys(part, values))}`;

function parsed(hash) {
  const [place, ...query] = hash.slice(1).split("?");
  return { place, query: new URLSearchParams(query.join("?")) };
}

const view = {
  start(parts) {
    this.parts = parts;
    document.querySelectorAll("a[href^='#']").forEach((link, n) => (link.id ||= `link-${n}`));
    history.scrollRestoration = "manual";
    addEventListener("popstate", () => this.arrive());
    addEventListener("click", (event) => {
      const link = event.target.closest("a[href^='#']");
      if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.follow(link);
    });
    this.arrive();
  },

  /** Shows what the address says. Focus stays on an element that is made anew under its id. */
  show() {
    const focused = document.activeElement, query = [...parsed(location.hash).query];
    for (const part of this.parts) {
      const own = query.filter(([key]) => key.startsWith(`${part.name}.`));
      part.show(Object.fromEntries(own.map(([key, value]) => [key.slice(part.name.length + 1), value])));
    }
    byId("filtered").hidden = !this.parts.some((part) => part.filtered);
    if (!focused.isConnected) byId(focused.id)?.focus({ preventScroll: true });
  },

  /** After a jump, Back or a reload: where the reader left this view, or else at its place. */
  arrive() {
    this.lastChange = null;
    this.show();
    const place = byId(parsed(location.hash).place), left = history.state;
    if (place) place.tabIndex = -1;
    (byId(left?.focus) ?? place)?.focus({ preventScroll: true });
    if (left) scrollTo(0, left.scroll);
    else place?.scrollIntoView();
  },

  remember(focused) { history.replaceState({ focus: focused.id, scroll: scrollY }, ""); },

  write(how, place, query) {
    const kept = new URLSearchParams([...query].filter(([, value]) => value !== ""));
    history[how](null, "", `#${place}${kept.size ? "?" : ""}${kept}`);
  },

  follow(link) {
    const to = parsed(link.hash), partOf = (key) => key.split(".")[0];
    const replaced = new Set([...to.query.keys()].map(partOf));
    const others = [...parsed(location.hash).query].filter(([key]) => !replaced.has(partOf(key)));
    this.remember(link);
    this.write("pushState", to.place, [...others, ...to.query]);
    this.arrive();
  },

  /** For a control. Using the same one again, as in typing, adds no further step for Back. */
  change(part, values, place = part.name) {
    const { query } = parsed(location.hash), changed = ownKeys(part, values);
    const control = String(changed.map(([key]) => key)), again = control === this.lastChange;
    for (const [key, value] of changed) query.set(key, value);
    if (!again) this.remember(document.activeElement);
    this.write(again ? "replaceState" : "pushState", place, query);
    this.lastChange = control;
    this.show();
  },
};

/** Sets a menu, to its first option if it has none with that value. */
function choose(menu, value) {
  menu.value = value;
  if (menu.selectedIndex < 0) menu.selectedIndex = 0;
}

/** In the address, an order is a column's place from 0, after a minus if the largest comes first. */
const orderText = (place, sign) => `${sign < 0 ? "-" : ""}${place}`;
const orderOf = (text = "") => [Math.abs(text), text.startsWith("-") ? -1 : 1];

/** Says which filters are on. Unlike the controls, this is printed. */
function filterText(filters) {
  const on = Object.entries(filters).filter(([, value]) => value);
  return on.length ? `Filtered. ${on.map(([title, value]) => `${title}: ${value}`).join(" · ")}` : "";
}
