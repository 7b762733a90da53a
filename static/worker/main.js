// Takes a worker from stage to stage. The server decides which comes next.
//
// A screen is an async function of the state. It returns the [route, body] to post once the
// worker has done what it asks, or nothing to have the state read again.

import { keep, kept } from "./drafts.js";
import { setUpHeader } from "./header.js";
import { ignoreStrayClicks } from "./page.js";
import { background } from "./screens/background.js";
import { between } from "./screens/between.js";
import { comment } from "./screens/comment.js";
import { consent } from "./screens/consent.js";
import { tutorial } from "./screens/tutorial.js";
import { insist, notify, request } from "./server.js";
import { feedback } from "./task/feedback.js";
import { step } from "./task/step.js";
import { useTexts } from "./texts.js";

const SCREENS = { consent, background, tutorial, step, comment, ready: between, no_work: between };
const BEFORE_A_ROUND = ["consent", "ready", "no_work"];
const WORK = ["answer", "incident", "comment"];

const whereabouts = (state) => [state.stage, state.assignment, state.step?.number].join();

async function send([route, body] = ["state"]) {
  const main = document.querySelector("main");
  main.inert = true;
  if (WORK.includes(route)) keep("unsent", [route, body]);
  let { status, reply } = await insist(route, body);
  if (WORK.includes(route)) keep("unsent", null);
  if (status !== 200) {
    const conflict = route === "consent" ? "consent.changed" : "trouble.moved_on";
    ({ reply } = await insist("state"));
    notify(status === 409 ? conflict : "trouble.refused");
  }
  if (BEFORE_A_ROUND.includes(reply.stage)) useTexts((await insist("texts")).reply);
  main.inert = false;
  return reply;
}

// Resolves if the worker comes back to this tab after going further in another.
const overtaken = (state, signal) =>
  new Promise((resolve) => {
    if (!state.assignment) return;
    const check = async () => {
      if (document.hidden) return;
      const { status, reply } = await request("state").catch(() => ({}));
      if (signal.aborted || status !== 200 || whereabouts(reply) === whereabouts(state)) return;
      notify("trouble.moved_on");
      resolve();
    };
    for (const type of ["visibilitychange", "focus"]) addEventListener(type, check, { signal });
  });

useTexts();
setUpHeader();
ignoreStrayClicks();

let state = await send(kept("unsent") ?? undefined);
for (;;) {
  const shown = new AbortController();
  const wish = await Promise.race([
    SCREENS[state.stage](state, shown.signal),
    overtaken(state, shown.signal),
  ]);
  shown.abort();
  if (wish) notify(null);
  state = await send(wish);
  if (state.feedback) await feedback(state.feedback);
}
