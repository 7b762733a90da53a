// One step: play the clip, place the marker, and send the answer.

import { keep, kept } from "../drafts.js";
import { $, clicked, showScreen } from "../page.js";
import { say } from "../texts.js";
import { chosenCues, offerCues } from "./cues.js";
import { incident } from "./incident.js";
import { placing } from "./placing.js";
import { Player } from "./player.js";
import { showUploaderText } from "./uploader-text.js";

const DRAFT_EVERY_MS = 1000;

function showProgress(step) {
  const item = { number: step.item_number, count: step.item_count };
  $("item-number").textContent = say(step.practice ? "task.practice" : "task.clip", item);
  $("step-number").textContent = say("task.step", { number: step.number + 1, count: step.count });
  $("prompt").textContent = say(`task.${step.condition}`);
  Object.assign($("progress"), { max: step.count, value: step.number });
  $("step").dataset.number = step.number;
}

function listenForKeys(signal) {
  const onKey = (event) => {
    if (document.querySelector("dialog[open]") || event.repeat) return;
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      $("submit").click();
    } else if (event.key === "/" && event.target.tagName !== "INPUT") {
      $("search").focus();
    } else {
      return;
    }
    event.preventDefault();
  };
  addEventListener("keydown", onKey, { signal });
}

async function placedAndSubmitted() {
  do await clicked($("submit"));
  while (!(await placing.isComplete()));
}

export async function step({ kind, assignment, step }, signal) {
  const which = { assignment, step: step.number };
  const stored = kept("step");
  const draft = stored?.assignment === assignment && stored?.step === step.number ? stored : {};
  const shownAt = performance.now();
  const seconds = () => (draft.seconds ?? 0) + (performance.now() - shownAt) / 1000;

  showProgress(step);
  showUploaderText(step, (tag) => placing.searchFor(tag));
  offerCues(step.cues, draft.cues ?? []);
  showScreen("step");
  placing.begin(step.previous, draft);
  const player = new Player(step, draft.spans ?? [], signal);
  listenForKeys(signal);

  const soFar = () => ({ ...which, ...placing.answer(), cues: chosenCues(), seconds: seconds() });
  const keepDraft = () => keep("step", { ...soFar(), spans: player.spans() });
  $("submit").addEventListener("click", keepDraft, { signal });
  const timer = setInterval(() => document.hidden || keepDraft(), DRAFT_EVERY_MS);
  for (const type of ["beforeunload", "visibilitychange"]) {
    addEventListener(type, keepDraft, { signal });
  }
  signal.addEventListener("abort", () => clearInterval(timer));

  const isTest = kind === "qualification" && !step.practice;
  return Promise.race([
    placedAndSubmitted().then(() => ["answer", { ...soFar(), played: player.sharePlayed() }]),
    incident(isTest, signal).then((kind) => ["incident", { ...which, kind }]),
  ]);
}
