// Keeps the page current: its parts marked `data-live`, and the panels of background jobs.

import { ask, explain, pause } from "./server.js";

const JOB_SECONDS = 0.5;
const trouble = document.getElementById("connection");
const lastSent = new WeakMap();
let latestRefresh = 0;

async function fetchPage(address) {
  try {
    const html = await (await ask(address)).text();
    trouble.hidden = true;
    return new DOMParser().parseFromString(html, "text/html");
  } catch (error) {
    trouble.textContent = `This page is not being updated. ${explain(error)}`;
    trouble.hidden = false;
    return null;
  }
}

/** Leaves alone a part that has not changed, so that a selection or an open list stays. */
function replace(part, fresh) {
  if (!fresh || fresh.innerHTML === (lastSent.get(part) ?? part.innerHTML)) return;
  lastSent.set(part, fresh.innerHTML);
  const controls = () => [...part.querySelectorAll("a, button, input, summary, [tabindex]")];
  const focused = controls().indexOf(document.activeElement);
  const name = document.activeElement.textContent;
  part.replaceChildren(...fresh.childNodes);
  // Enter must never reach a different button from the one that the researcher had chosen.
  if (controls()[focused]?.textContent === name) controls()[focused].focus({ preventScroll: true });
}

export async function refresh(address = location.href) {
  const turn = ++latestRefresh;
  const page = await fetchPage(address);
  if (!page || turn !== latestRefresh) return;
  for (const part of document.querySelectorAll("[data-live]")) {
    replace(part, page.getElementById(part.id));
  }
}

export async function updatePanel(panel) {
  replace(panel, (await fetchPage(panel.dataset.job))?.body);
}

export async function followJobs() {
  for (;;) {
    await pause(JOB_SECONDS);
    for (const panel of document.querySelectorAll("[data-job]:has([data-active])")) {
      await updatePanel(panel);
      if (panel.querySelector("[data-active]")) continue;
      await refresh();
      document.dispatchEvent(new Event("job-ended"));
    }
  }
}

export async function refreshEvery(seconds) {
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  let took = 0;
  for (;;) {
    await pause(Math.max(seconds, Math.min(20 * took, 60))); // A busy server is asked less often.
    const start = performance.now();
    if (!document.hidden) await refresh();
    took = (performance.now() - start) / 1000;
  }
}
