"use strict";
// Starts the whole report.

(async () => {
  const [library, ...data] = await Promise.all(["table-library", "tables", "points", "listed"].map(unzipped));
  const { default: DataTable } = await import(URL.createObjectURL(new Blob([library], { type: "text/javascript" })));
  const [tables, points, listed] = data.map((text) => JSON.parse(text));
  const panel = new Panel(tables, new Sample(points), listed);
  const lists = Object.entries(listed.lists).map(([name, list]) => new List(DataTable, name, list, (row) => panel.addressOf(row)));
  view.start([panel.tree, panel, ...lists]);
})();
