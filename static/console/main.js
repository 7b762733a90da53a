// What every page of the console does. Listeners are on the document, since parts get replaced.

import { submit } from "./forms.js";
import { followJobs, refresh, refreshEvery } from "./live.js";
import { ask, pause } from "./server.js";
import { acceptDrops } from "./upload.js";

const BUTTONS = {
  async "data-copy"(button) {
    const text = button.previousElementSibling;
    getSelection().selectAllChildren(text); // Without HTTPS there is no clipboard, only Ctrl+C.
    await navigator.clipboard?.writeText(text.textContent);
    button.textContent = navigator.clipboard ? "Copied" : "Selected";
    await pause(2);
    button.textContent = "Copy";
  },
  "data-select-all"(button) {
    const boxes = [...button.form.querySelectorAll("[type=checkbox]")];
    const checked = boxes.some((box) => !box.checked);
    for (const box of boxes) box.checked = checked;
  },
  "data-stop": (button) => ask(button.dataset.stop, { method: "POST" }),
};

document.addEventListener("submit", submit);
document.addEventListener("click", ({ target }) => {
  for (const [name, act] of Object.entries(BUTTONS)) if (target.hasAttribute(name)) act(target);
});
document.addEventListener("change", ({ target: { form } }) => {
  if (form?.hasAttribute("data-submit-on-change")) form.requestSubmit();
  if (form?.classList.contains("tries")) {
    const keys = new FormData(form).getAll("key").map((key) => ["key", key]);
    refresh(`?${new URLSearchParams([["trying", "yes"], ...keys])}`);
  }
});
// A page that comes back from the browser's memory would show old figures and busy buttons.
addEventListener("pageshow", (event) => event.persisted && location.reload());

document.querySelectorAll("[data-upload]").forEach(acceptDrops);
followJobs();
const seconds = Number(document.querySelector("main").dataset.refresh);
if (seconds) refreshEvery(seconds);
