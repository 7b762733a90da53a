// Borders and towns from the study's own server, drawn under the tiles.

import { bordersLayer } from "./borders.js";
import { labelTowns } from "./towns.js";

const RETRY_MS = 5000;

async function drawBorders(map) {
  try {
    const countries = await (await fetch("/map/countries.json")).json();
    bordersLayer(countries, { pane: "borders", maxZoom: map.getMaxZoom() }).addTo(map);
  } catch {
    setTimeout(drawBorders, RETRY_MS, map);
  }
}

export function addBuiltInMap(map, findTowns) {
  for (const pane of ["borders", "towns"]) map.createPane(pane).setAttribute("aria-hidden", true);
  map.attributionControl.addAttribution("Natural Earth");
  drawBorders(map);
  labelTowns(map, findTowns);
}
