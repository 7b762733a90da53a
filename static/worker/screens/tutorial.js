// Shows the lessons one at a time.

import { keep, kept } from "../drafts.js";
import { $, clicked, element, showScreen } from "../page.js";
import { say } from "../texts.js";

function readLessons() {
  const lessons = [];
  for (const part of element("div", { innerHTML: say("tutorial.lessons") }).children) {
    if (part.tagName === "H2" || !lessons.length) lessons.push([]);
    lessons.at(-1).push(part);
  }
  return lessons;
}

export async function tutorial() {
  const lessons = readLessons();
  const count = lessons.length;
  let index = Math.min(kept("lesson") ?? 0, Math.max(count - 1, 0));
  while (index < count) {
    keep("lesson", index);
    $("lesson").replaceChildren(...lessons[index]);
    $("lesson-number").textContent = say("tutorial.lesson", { number: index + 1, count });
    $("previous-lesson").hidden = index === 0;
    $("next-lesson").textContent = say(index + 1 < count ? "tutorial.next" : "tutorial.finish");
    showScreen("tutorial");
    index += await Promise.race([
      clicked($("next-lesson")).then(() => 1),
      clicked($("previous-lesson")).then(() => -1),
    ]);
  }
  return ["tutorial", {}];
}
