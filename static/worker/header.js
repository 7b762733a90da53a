// The instructions, and the dialogs that can be opened at any time.

import { $, given } from "./page.js";
import { say } from "./texts.js";

function showInstructions(shown) {
  $("instructions").hidden = !shown;
  $("open-tutorial").hidden = !say("tutorial.lessons");
  $("toggle-instructions").setAttribute("aria-expanded", shown);
  $("toggle-instructions").textContent = say(shown ? "instructions.hide" : "instructions.show");
}

export function setUpHeader() {
  showInstructions(false);
  $("toggle-instructions").onclick = () => showInstructions($("instructions").hidden);
  $("open-tutorial").onclick = () => $("lessons").showModal();
  if (given.participant) $("open-rights").onclick = () => $("rights").showModal();
}
