// The maps of items. They draw the built-in borders, so no tile server learns where items are.

import { ask } from "./server.js";

const element = document.querySelector(".map");
const colour = (name) => getComputedStyle(element).getPropertyValue(`--${name}`);
const map = L.map(element, {
  preferCanvas: true,
  attributionControl: false,
  zoomSnap: 0.25,
  maxZoom: 16,
  maxBounds: [[-100, -220], [100, 220]],
});

async function drawLand() {
  const countries = await (await fetch("/map/countries.json")).json();
  map.createPane("land").style.zIndex = 200;
  const style = { color: "#b9c2cc", weight: 0.6, fillColor: "#fbfbf8", fillOpacity: 1 };
  L.geoJSON(countries, { pane: "land", interactive: false, style }).addTo(map);
}

function dot(position, radius, fillColor, text) {
  const label = document.createElement("span");
  label.textContent = text; // Leaflet would take a string for HTML.
  const style = { radius, fillColor, fillOpacity: 0.85, color: "white", weight: 1 };
  return L.circleMarker(position, style).bindTooltip(label);
}

/** The server sends only what is in view, with items that lie close together as one point. */
function showItems(address) {
  const layer = L.layerGroup().addTo(map);
  let latest = 0;

  async function load() {
    const turn = ++latest;
    const view = map.getBounds();
    const [south, west] = [view.getSouth(), view.getWest()];
    const bounds = new URLSearchParams({ south, west, north: view.getNorth(), east: view.getEast() });
    const points = await (await ask(`${address}&${bounds}`)).json();
    if (turn !== latest) return;
    layer.clearLayers();
    points.sort((a, b) => (b.role === "training") - (a.role === "training") || b.count - a.count);
    for (const { lat, lon, role, count, key, id } of points) {
      const text = count > 1 ? `${count.toLocaleString("en")} ${role} items` : id;
      const isLast = count === 1 || map.getZoom() === map.getMaxZoom();
      dot([lat, lon], 3.5 + Math.log10(count), colour(role), text)
        .on("click", () => (isLast ? location.assign(key) : map.setView([lat, lon], map.getZoom() + 3)))
        .addTo(layer);
    }
    element.dataset.shown = points.length;
  }

  map.on("moveend", load).fitBounds([[-50, -165], [72, 178]]);
  document.addEventListener("job-ended", load);
}

function showItem(truth, guesses) {
  map.fitBounds([truth, ...guesses.map(([lat, lon]) => [lat, lon])], { maxZoom: 4, padding: [25, 25] });
  for (const [lat, lon, text] of guesses) dot([lat, lon], 5, colour("main"), text).addTo(map);
  const icon = L.divIcon({ className: "truth", iconSize: [20, 20] });
  const marker = L.marker(truth, { icon, draggable: true, keyboard: false }).addTo(map);
  marker.on("dragend", () => {
    const { lat, lng } = marker.getLatLng().wrap();
    document.querySelector("[name=position]").value = `${lat.toFixed(5)}, ${lng.toFixed(5)}`;
  });
}

const { points, truth, guesses } = element.dataset;
if (points) showItems(points);
else showItem(JSON.parse(truth), JSON.parse(guesses));
new ResizeObserver(() => map.invalidateSize()).observe(element);
drawLand();
