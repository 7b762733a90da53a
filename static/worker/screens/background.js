// The sound check and the optional questions.

import { $, given, showScreen, submitted } from "../page.js";
import { say } from "../texts.js";

// Returns a function that tells whether the worker has counted the beeps correctly.
function startSoundCheck() {
  let count;
  let passed = false;
  const report = (key) => {
    $("sound-result").textContent = say(`background.${key}`);
    $("sound-result").className = passed ? "good" : "warning";
  };
  const chooseBeeps = () => {
    count = 2 + Math.floor(3 * Math.random());
    $("beep-counts").disabled = true;
  };

  chooseBeeps();
  $("play-beeps").onclick = () => {
    $("beeps").src = `/sound-check/${count}.m4a`;
    $("beeps")
      .play()
      .catch((error) => error.name === "AbortError" || report("unplayable"));
  };
  $("beeps").onplaying = () => ($("beep-counts").disabled = false);
  for (const button of $("beep-counts").querySelectorAll("button")) {
    button.onclick = () => {
      const heard = Number(button.value);
      passed ||= heard === count;
      report(passed ? "right" : heard ? "wrong" : "silent");
      if (passed) return;
      $("beeps").pause();
      $("play-beeps").focus();
      chooseBeeps();
    };
  }
  return () => {
    if (!passed) {
      report("needed");
      $("play-beeps").focus();
    }
    return passed;
  };
}

export async function background() {
  $("sound-check").hidden = !given.sound;
  showScreen("background");
  await submitted($("background"), given.sound ? startSoundCheck() : undefined);
  $("beeps").pause();
  return ["background", Object.fromEntries(new FormData($("background")))];
}
