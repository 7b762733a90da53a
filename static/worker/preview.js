// Shows a researcher the steps of one item, round and round, and sends nothing.

import { setUpHeader } from "./header.js";
import { given, ignoreStrayClicks } from "./page.js";
import { step } from "./task/step.js";
import { useTexts } from "./texts.js";

useTexts();
setUpHeader();
ignoreStrayClicks();

for (;;) {
  let previous = null;
  for (const each of given.preview) {
    const shown = new AbortController();
    const [route, body] = await step({ kind: "main", step: { ...each, previous } }, shown.signal);
    shown.abort();
    if (route === "answer") previous = [body.lat, body.lon];
  }
}
