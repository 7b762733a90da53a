// "It won't play" and "I'd rather not watch this". Neither can be undone, so each asks first.

import { $ } from "../page.js";
import { say } from "../texts.js";

// Resolves with the kind of incident once the worker has confirmed one.
export const incident = (isTest, signal) =>
  new Promise((resolve) => {
    signal.addEventListener("abort", () => $("skip").close());
    for (const button of document.querySelectorAll(".incidents button")) {
      button.onclick = () => {
        if (button.value === "declined") $("medium").querySelector("audio, video")?.pause();
        $("skip-question").textContent = say(`incident.${button.value}_question`);
        $("skip-terms").textContent = say(isTest ? "incident.qualification" : "incident.main");
        $("confirm-skip").onclick = () => resolve(button.value);
        $("skip").showModal();
      };
    }
  });
