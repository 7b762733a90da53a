// Names as many of the largest towns in view as there is room for.

import { wrapped } from "./positions.js";

const LETTER_PIXELS = 7;
const GAP_PIXELS = 12;
const SETTLING_MS = 100; // A jump is several moves.

function labelsThatFit(map, towns) {
  const taken = [];
  const labels = [];
  for (const { name, lat, lon } of towns) {
    const position = wrapped([lat, lon], map.getCenter().lng);
    const { x, y } = map.latLngToContainerPoint(position);
    const right = x + LETTER_PIXELS * name.length + GAP_PIXELS;
    const room = L.bounds([x - GAP_PIXELS, y - GAP_PIXELS], [right, y + GAP_PIXELS]);
    if (taken.some((other) => other.intersects(room))) continue;
    taken.push(room);
    const html = Object.assign(document.createElement("span"), { textContent: name });
    const icon = L.divIcon({ html, className: "town", iconSize: [6, 6] });
    labels.push(L.marker(position, { icon, pane: "towns", interactive: false, keyboard: false }));
  }
  return labels;
}

export function labelTowns(map, findTowns) {
  let shown = L.layerGroup();
  let moves = 0;
  const update = async () => {
    const move = ++moves;
    await new Promise((resume) => setTimeout(resume, SETTLING_MS));
    const view = map.getBounds();
    const [south, west, north, east] = [
      view.getSouth(),
      view.getWest(),
      view.getNorth(),
      view.getEast(),
    ];
    const reply = await findTowns({ south, west, north, east }, () => move === moves);
    if (!reply || reply.failed) return;
    shown.remove();
    shown = L.layerGroup(labelsThatFit(map, reply.places)).addTo(map);
  };
  map.on("moveend", update);
  update();
}
