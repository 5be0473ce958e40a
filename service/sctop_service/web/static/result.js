// The explorer on a result's page: redraws the plot as its controls change, and explains the cell that is chosen.

import { draw, watchFigures } from "./figures.js";
import { errorNotice, parse, request } from "./site.js";

const [axes, plot, picker, panel] = ["axes", "plot", "picker", "explanation"].map((id) => document.getElementById(id));
const address = (form) => `${form.getAttribute("action")}?${new URLSearchParams(new FormData(form))}`;

let latest;
async function explain(url) {
  latest = url;
  const content = await request(url)
    .then(async (response) => parse(await response.text()).body.childNodes)
    .catch((error) => [errorNotice(error)]);
  if (latest !== url) return;
  const focused = panel.contains(document.activeElement) && document.activeElement.name;
  panel.querySelectorAll(".js-plotly-plot").forEach((figure) => Plotly.purge(figure));
  panel.replaceChildren(...content);
  watchFigures(panel);
  panel.querySelector(`[name="${focused}"]`)?.focus();
}

async function explainAndShow(url) {
  await explain(url);
  panel.firstElementChild.scrollIntoView({ behavior: "smooth", block: "center" });
}

let listening = false;
async function redraw() {
  await draw(plot, address(axes));
  if (listening || !plot.on) return;
  listening = true;
  plot.on("plotly_click", ({ points: [{ customdata: row }] }) => {
    const url = `${picker.getAttribute("action")}?row=${row}`;
    if (row !== undefined && url !== latest) explainAndShow(url); // a 3D scene repeats a click while it lasts
  });
}

axes.addEventListener("change", ({ target }) => {
  if (target.name === "color") axes.elements.gene.value = "";
  // Two axes cannot show one type, so the other gives way.
  const selects = [...axes.elements.axis];
  const twin = selects.find((other) => target.name === "axis" && other !== target && other.value === target.value);
  const unused = (option) => selects.every(({ value }) => value !== option.value);
  if (twin) twin.value = [...twin.options].find(unused).value;
  redraw();
});
axes.addEventListener("submit", (event) => event.preventDefault());
picker.addEventListener("submit", (event) => {
  event.preventDefault();
  explainAndShow(address(picker));
});
panel.addEventListener("change", ({ target }) => explain(address(target.form)));
redraw();
