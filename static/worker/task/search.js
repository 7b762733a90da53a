// The place search. The study's own gazetteer completes as one types. An online geocoder is asked
// only when the worker chooses it, since its policy forbids completion.

import { $, element, given, pause } from "../page.js";
import { lookUp } from "../server.js";
import { say } from "../texts.js";

const TYPING_PAUSE_MS = 80;
const SLOW_MS = 400;
const MOST_RECORDED = 100;
const LONGEST_RECORDED = 200;
const LONGEST = 4096;
const NAMED_KINDS = ["country", "region", "sight"];
const HAS_GEOCODER = given.map.geocoder && !given.preview; // It takes a worker's token.
const ONLINE = { online: true };

const input = $("search");
const list = $("suggestions");
const typed = () => input.value.trim().slice(0, LONGEST);

function optionFor(place) {
  const kind = NAMED_KINDS.includes(place.kind) && say(`search.${place.kind}`);
  const note = [place.also, kind].filter(Boolean).join(" · ");
  const label = place.online ? say("search.online") : place.label;
  return element(
    "li",
    { className: place.online ? "online" : "" },
    label,
    " ",
    element("small", {}, note),
  );
}

export class Search {
  #made = [];
  #places = [];
  #active = 0;
  #turn = 0; // Rises whenever the replies still to come are no longer wanted.
  #pending = null;

  constructor(onChoose) {
    this.onChoose = onChoose;
    input.placeholder = say("search.example");
    input.oninput = () => (this.#pending = this.#suggest("/map/search"));
    input.onkeydown = (event) => this.#onKey(event);
    input.onfocus = () => input.select();
    input.onblur = () => {
      this.#record();
      this.#close();
    };
    list.onmousedown = (event) => event.preventDefault(); // The focus stays in the box.
  }

  reset(made) {
    input.value = "";
    this.#made = made;
    this.#close();
  }

  made() {
    return this.#made;
  }

  enter(text) {
    input.value = text;
    input.focus();
    input.oninput();
  }

  #record() {
    const text = [...typed()].slice(0, LONGEST_RECORDED).join("");
    const isNew = text && text !== this.#made.at(-1);
    if (isNew && this.#made.length < MOST_RECORDED) this.#made.push(text);
  }

  async #suggest(address) {
    if (!typed()) return this.#close();
    const turn = ++this.#turn;
    await pause(TYPING_PAUSE_MS);
    const slow = setTimeout(() => turn === this.#turn && this.#show([], "search.waiting"), SLOW_MS);
    const reply = await lookUp(address, { q: typed() }, () => turn === this.#turn);
    clearTimeout(slow);
    if (!reply) return;
    const { places, failed } = reply;
    if (failed) this.#pending = null; // Enter tries again.
    const further = HAS_GEOCODER && address !== "geocode" ? [ONLINE] : [];
    this.#show(
      [...places, ...further],
      !places.length && (failed ? "search.failed" : "search.nothing"),
    );
  }

  #show(places, status) {
    this.#places = places;
    const options = places.map((place, index) => {
      const option = optionFor(place);
      option.setAttribute("role", "option");
      return Object.assign(option, {
        id: `suggestion-${index}`,
        onclick: () => this.#choose(place),
      });
    });
    list.replaceChildren(...options);
    list.hidden = !places.length;
    input.setAttribute("aria-expanded", !list.hidden);
    $("search-status").textContent = status ? say(status) : "";
    this.#activate(0);
  }

  #close() {
    this.#turn++;
    this.#pending = null;
    this.#show([]);
  }

  #activate(index) {
    const options = [...list.children];
    this.#active = (index + options.length) % options.length;
    options.forEach((option, n) => option.setAttribute("aria-selected", n === this.#active));
    if (options.length) input.setAttribute("aria-activedescendant", options[this.#active].id);
    else input.removeAttribute("aria-activedescendant");
  }

  #choose(place) {
    this.#record();
    this.#close();
    if (place.online) {
      this.#pending = this.#suggest("geocode");
    } else {
      this.onChoose(place);
      if (matchMedia("(pointer: coarse)").matches) input.blur(); // The keyboard hides the map.
    }
  }

  async #onKey(event) {
    if (event.isComposing) return;
    if (event.key === "Escape") {
      this.#close();
    } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      if (list.hidden) input.oninput();
      else this.#activate(this.#active + (event.key === "ArrowDown" ? 1 : -1));
    } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      this.#record();
    } else if (event.key === "Enter") {
      // A quick typist presses Enter before the suggestions for the last letter have come.
      this.#pending ??= this.#suggest("/map/search");
      const turn = this.#turn;
      this.#record();
      await this.#pending;
      if (turn === this.#turn && this.#places.length) this.#choose(this.#places[this.#active]);
    }
  }
}
