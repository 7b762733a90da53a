// The optional one-click reasons for an answer.

import { $, element } from "../page.js";
import { say } from "../texts.js";

export function offerCues(cues, chosen) {
  const chip = (value) => {
    const box = element("input", { type: "checkbox", value, checked: chosen.includes(value) });
    return element("label", { className: "chip" }, box, say(`cues.${value}`));
  };
  $("cue-chips").replaceChildren(...cues.map(chip));
}

export const chosenCues = () => [...$("cues").querySelectorAll(":checked")].map((box) => box.value);
