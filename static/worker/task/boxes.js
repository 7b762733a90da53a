// The latitude and longitude boxes. Plain decimals are read here, as they are typed. The server
// reads all else: degrees and minutes, both numbers in one box, and map links.

import { $ } from "../page.js";
import { lookUp } from "../server.js";
import { say } from "../texts.js";

const DECIMAL = /^\s*[+-]?\d{1,3}([.,]\d*)?\s*$/;
const LONGEST = 4096;

const decimal = (text) => (DECIMAL.test(text) ? Number(text.replace(",", ".")) : NaN);

export class Boxes {
  #boxes = [$("lat"), $("lon")];
  #edits = 0;
  #isRead = true;

  constructor({ onType, onPaste }) {
    Object.assign(this, { onType, onPaste });
    for (const box of this.#boxes) {
      box.oninput = () => this.#readDecimals();
      box.onchange = () => {
        const complain = this.#texts().every(Boolean);
        if (complain || !DECIMAL.test(box.value)) this.#read({ complain });
      };
      box.onkeydown = ({ key }) => {
        if (key === "Enter") this.settled();
      };
      box.onpaste = (event) => this.#paste(box, event);
      box.onfocus = () => box.select();
    }
  }

  show(position) {
    this.#edits++;
    this.#isRead = true;
    this.#boxes.forEach((box, axis) => (box.value = position ? +position[axis].toFixed(6) : ""));
  }

  // Resolves once the marker agrees with the boxes, or the page has said that it cannot.
  settled() {
    return this.#read({ complain: true });
  }

  async #read({ complain }) {
    if (this.#isRead || !this.#texts().some(Boolean)) return;
    const [lat, lon] = this.#texts();
    const reply = await this.#ask({ lat, lon });
    if (complain && reply && !reply.position) {
      $("place-trouble").textContent = say(reply.failed ? "map.unreachable" : "map.unreadable");
    }
  }

  #texts() {
    return this.#boxes.map((box) => box.value.trim().slice(0, LONGEST));
  }

  #readDecimals() {
    const [lat, lon] = this.#texts().map(decimal);
    this.#edits++;
    this.#isRead = Math.abs(lat) <= 90 && Math.abs(lon) <= 180;
    this.onType(this.#isRead ? [lat, lon] : null);
  }

  // A whole position replaces both boxes, whatever they held and wherever the cursor was.
  async #paste(box, event) {
    const text = event.clipboardData.getData("text").trim().slice(0, LONGEST);
    if (DECIMAL.test(text)) return;
    event.preventDefault();
    box.value = text;
    this.#readDecimals();
    const reply = await this.#ask({ lat: text });
    if (reply && !reply.position && (text.includes("/") || this.#texts().every(Boolean))) {
      await this.settled();
    }
  }

  async #ask(query) {
    const edits = this.#edits;
    const reply = await lookUp("/map/position", query, () => edits === this.#edits);
    if (reply?.position) this.onPaste(reply.position);
    return reply;
  }
}
