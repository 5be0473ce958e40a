// Draws each `data-figure` element from the address that it names, once it is near the screen.

import { errorNotice, request } from "./site.js";

// Plotly's bundle is large, so it is asked for only here and never holds up the text of a page.
let plotly;
function loadPlotly() {
  return (plotly ??= new Promise((onload, onerror) => {
    const src = "/static/plotly.min.js";
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  }));
}

export async function draw(element, url) {
  element.dataset.figure = url;
  element.ariaBusy = "true";
  const fetching = Promise.all([request(url).then((response) => response.json()), loadPlotly()]);
  const outcome = await fetching.catch((error) => error);
  if (element.dataset.figure !== url) return; // a later choice has overtaken this one
  element.parentElement.querySelector("[role=alert]")?.remove();
  if (Array.isArray(outcome)) await Plotly.react(element, { ...outcome[0].figure, config: outcome[0].config });
  else element.before(errorNotice(outcome));
  element.ariaBusy = null;
}

const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearScreen.unobserve(target);
      draw(target, target.dataset.figure);
    }
  },
  { rootMargin: "600px" },
);

export function watchFigures(root) {
  for (const element of root.querySelectorAll("[data-figure]")) nearScreen.observe(element);
}

watchFigures(document);
