// The map on which a worker places the marker. Positions are [latitude, longitude].

import { addBuiltInMap } from "./built-in.js";
import { wrapped } from "./positions.js";

const WORLD = [
  [-50, -165],
  [70, 180],
];
const SLOW_TILES_MS = 2000;
const CLOSEST_JUMP = 16;
const CLOSEST_JUMP_WITHOUT_TILES = 9; // Closer in, the built-in map shows too little to go by.
// Worded as the default tiles' credit is, which Leaflet then shows only once.
const ADDRESS_CREDIT = ["© OpenStreetMap contributors", "https://www.openstreetmap.org/copyright"];
const PLACE_CREDITS = [
  ["GeoNames", "https://www.geonames.org/"],
  ["CSC database (ODbL)", "https://github.com/dr5hn/countries-states-cities-database"],
];

const pin = (name) =>
  L.icon({
    iconUrl: `/static/worker/pictures/${name}.svg`,
    iconSize: [30, 42],
    iconAnchor: [15, 41],
  });

function credit([text, href]) {
  const link = { textContent: text, href, target: "_blank", rel: "noreferrer", tabIndex: -1 };
  return Object.assign(document.createElement(href ? "a" : "span"), link).outerHTML;
}

export class GuessMap {
  #map;
  #marker;
  #truth = L.layerGroup();
  #hasTiles = false;
  #isRevealed = false;

  constructor(container, { settings, label, findTowns, onPick }) {
    const map = L.map(container, { zoomControl: false, minZoom: 0, maxZoom: settings.max_zoom });
    this.#map = map.fitBounds(WORLD).addLayer(this.#truth);
    this.label = label;
    L.control.zoom({ zoomInTitle: label("zoom_in"), zoomOutTitle: label("zoom_out") }).addTo(map);
    L.control.scale({ imperial: false }).addTo(map);
    map.attributionControl.setPrefix(PLACE_CREDITS.map(credit).join(", "));
    if (settings.geocoder) map.attributionControl.addAttribution(credit(ADDRESS_CREDIT));
    this.#addTiles(settings, findTowns);

    const pick = ({ lat, lng }) => this.#isRevealed || onPick([+lat.toFixed(5), +lng.toFixed(5)]);
    const draggable = { icon: pin("marker"), alt: label("marker"), draggable: true, autoPan: true };
    this.#marker = L.marker([0, 0], { ...draggable, keyboard: false });
    this.#marker.on("dragend", () => pick(this.#marker.getLatLng()));
    map.on("click", (event) => pick(event.latlng));
    map.on("moveend", () => this.#followAroundTheWorld());
    container.addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
      if (key === "Enter" && target === container && !ctrlKey && !metaKey) pick(map.getCenter());
    });
    new ResizeObserver(() => container.offsetParent && map.invalidateSize()).observe(container);
  }

  reset() {
    this.#isRevealed = false;
    this.#truth.clearLayers();
    // Only this view lies between two zoom levels, so that the world fills the frame.
    this.#map.options.zoomSnap = 0;
    this.#map.stop().invalidateSize().fitBounds(WORLD, { animate: false });
    this.#map.options.zoomSnap = 1;
  }

  // Puts the marker there, and brings it into view. Null takes it away.
  mark(position) {
    if (!position) return this.#marker.remove();
    const shown = this.#nearby(position);
    this.#marker.setLatLng(shown).addTo(this.#map).dragging.enable();
    if (!this.#map.getBounds().contains(shown)) this.#map.panTo(shown, { animate: false });
  }

  goTo(position, radiusKm) {
    const around = L.latLng(position).toBounds(2400 * radiusKm);
    const zoom = Math.min(this.#map.getBoundsZoom(around), this.#closestJump());
    this.#map.setView(position, zoom, { animate: false });
  }

  // Joins the marker to the true position. It then stays put until `reset`.
  reveal(position) {
    const guess = this.#marker.getLatLng();
    const truth = wrapped(position, guess.lng);
    const fixed = {
      icon: pin("truth"),
      alt: this.label("truth"),
      keyboard: false,
      interactive: false,
    };
    this.#isRevealed = true;
    this.#marker.dragging.disable();
    this.#truth.addLayer(L.polyline([guess, truth], { className: "miss", interactive: false }));
    this.#truth.addLayer(L.marker(truth, fixed));
    const fitting = { padding: [50, 50], maxZoom: this.#closestJump(), animate: false };
    this.#map.invalidateSize().fitBounds([guess, truth], fitting);
  }

  #closestJump() {
    return this.#hasTiles ? CLOSEST_JUMP : CLOSEST_JUMP_WITHOUT_TILES;
  }

  #nearby(position) {
    return wrapped(position, this.#map.getCenter().lng);
  }

  #followAroundTheWorld() {
    const at = this.#marker.getLatLng();
    if (this.#isRevealed || this.#map.getBounds().contains(at)) return;
    this.#marker.setLatLng(this.#nearby([at.lat, at.lng]));
  }

  // The built-in map costs a download, so it is drawn only once tiles have failed or been slow.
  #addTiles({ tiles, tiles_credit, tiles_credit_link, max_zoom }, findTowns) {
    let isAdded = false;
    const addBuiltIn = () => {
      if (!isAdded) addBuiltInMap(this.#map, findTowns);
      isAdded = true;
    };
    if (!tiles) return addBuiltIn();
    let patience;
    L.tileLayer(tiles, {
      maxZoom: max_zoom,
      attribution: credit([tiles_credit, tiles_credit_link]),
    })
      .on("loading", () => (patience = setTimeout(addBuiltIn, SLOW_TILES_MS)))
      .on("load", () => clearTimeout(patience))
      .on("tileload tileerror", ({ type }) => (this.#hasTiles = type === "tileload"))
      .on("tileerror", addBuiltIn)
      .addTo(this.#map);
  }
}
