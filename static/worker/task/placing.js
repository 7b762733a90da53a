// Keeps the marker, the boxes, the search and the links in step with one another.

import { GuessMap } from "../../map/guess-map.js";
import { wrapped } from "../../map/positions.js";
import { $, given } from "../page.js";
import { lookUp } from "../server.js";
import { say } from "../texts.js";
import { Boxes } from "./boxes.js";
import { Search } from "./search.js";

const ADDRESS_RADIUS_KM = 0.3;
const TOWN_RADIUS_KM = 15;

class Placing {
  #position = null;
  #sameAsBefore = false;
  #boxes = new Boxes({
    onType: (position) => this.#place(position, { typed: true }),
    onPaste: (position) => this.#jumpTo(position, ADDRESS_RADIUS_KM),
  });
  #search = new Search(({ lat, lon, radius_km }) =>
    this.#jumpTo([lat, lon], Math.max(radius_km ?? 0, ADDRESS_RADIUS_KM)),
  );

  begin(previous, draft) {
    // Made here, since a map must be on the screen to know its size.
    this.map ??= new GuessMap($("map"), {
      settings: given.map,
      label: (name) => say(`map.${name}`),
      findTowns: (box, isWanted) => lookUp("/map/towns", box, isWanted),
      onPick: (position) => this.#place(position),
    });
    this.map.reset();
    this.#search.reset(draft.searches ?? []);
    this.#place(null);
    if ("lat" in draft) this.#jumpTo([draft.lat, draft.lon], TOWN_RADIUS_KM);
    this.#sameAsBefore = draft.same_as_before ?? false;

    $("same-as-before").hidden = !previous;
    $("same-as-before").onclick = () => {
      this.#jumpTo(previous, TOWN_RADIUS_KM);
      this.#sameAsBefore = true;
    };
  }

  searchFor(text) {
    this.#search.enter(text);
  }

  // Whether there is a position to send. If not, the page says what is missing.
  async isComplete() {
    await this.#boxes.settled();
    if (!this.#position) $("place-trouble").textContent ||= say("task.place_first");
    return Boolean(this.#position);
  }

  answer() {
    const position = this.#position && { lat: this.#position[0], lon: this.#position[1] };
    return { ...position, same_as_before: this.#sameAsBefore, searches: this.#search.made() };
  }

  #jumpTo(position, radiusKm) {
    this.map.goTo(position, radiusKm);
    this.#place(position);
  }

  #place(position, { typed = false } = {}) {
    this.#position = position && wrapped(position);
    this.#sameAsBefore = false;
    this.map.mark(this.#position);
    if (!typed) this.#boxes.show(this.#position);
    $("step").classList.toggle("placed", Boolean(position));
    $("place-trouble").textContent = "";
    for (const view of ["satellite", "street"]) {
      const pattern = given.map[`${view}_link`];
      const [lat, lon] = this.#position ?? [];
      $(view).hidden = !pattern;
      $(view).href = position ? pattern.replaceAll("{lat}", lat).replaceAll("{lon}", lon) : "";
    }
  }
}

export const placing = new Placing();
